# A project of its own, which needs only an installed opdiff.
cmake_minimum_required(VERSION 3.22)
project(toy_backend LANGUAGES C CXX)

find_package(opdiff 0.1 REQUIRED)

add_executable(toy-backend toy_backend.cc)
target_link_libraries(toy-backend PRIVATE opdiff::kit)
