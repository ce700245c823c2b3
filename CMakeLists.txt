cmake_minimum_required(VERSION 3.29)
file(STRINGS core/version.h version REGEX kVersion)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(opdiff VERSION ${version} LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LINKER_TYPE LLD)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The oracle's bounds rest on plain IEEE arithmetic, so the compiler may not fuse operations.
add_compile_options(-O2 -ffp-contract=off -Wall -Wextra -Werror -Wno-sign-compare
                    -Wno-missing-field-initializers -Wno-nullability-completeness)
# The prebuilt libraries are release builds, and their headers must agree with them.
add_compile_definitions(NDEBUG)
add_link_options(-Wl,--as-needed)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)

find_package(Protobuf CONFIG REQUIRED)
foreach(package absl gRPC hwy ONNX GTest nlohmann_json)
  find_package(${package} CONFIG REQUIRED)
endforeach()

enable_testing()
include(cmake/targets.cmake)
include(cmake/precompiled.cmake)

file(GLOB components CONFIGURE_DEPENDS */CMakeLists.txt)
# Bazel leaves a link to the project's own files.
list(FILTER components EXCLUDE REGEX "/bazel-[^/]*/CMakeLists.txt$")
foreach(component ${components})
  cmake_path(GET component PARENT_PATH directory)
  add_subdirectory(${directory})
  opdiff_use_precompiled(${directory})
endforeach()
include(cmake/install.cmake)
include(cmake/wheel.cmake)
