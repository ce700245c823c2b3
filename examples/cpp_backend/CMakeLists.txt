# A project of its own, which needs only an installed opdiff.
cmake_minimum_required(VERSION 3.22)
project(toy_backend LANGUAGES C CXX)

find_package(opdiff 0.1 REQUIRED)

add_executable(toy-backend toy_backend.cc toy_kernels.cc)
target_link_libraries(toy-backend PRIVATE opdiff::kit)

# The kit reports the edges that each case reaches in the kernels, and they guide the campaign.
set_source_files_properties(toy_kernels.cc PROPERTIES COMPILE_OPTIONS
  -fsanitize-coverage=$<IF:$<CXX_COMPILER_ID:GNU>,trace-pc,inline-8bit-counters>)
