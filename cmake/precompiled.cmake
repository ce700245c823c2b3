# Parsing Abseil, protobuf and gRPC takes longer than compiling most files, and clang-tidy repeats
# it. So every target shares one of a few precompiled headers. They hold only third-party code.

set(OPDIFF_BASE_HEADERS
  <algorithm> <cmath> <filesystem> <functional> <map> <memory> <numeric> <optional> <set> <string>
  <variant> <vector> <absl/algorithm/container.h> <absl/container/flat_hash_map.h>
  <absl/container/flat_hash_set.h> <absl/functional/function_ref.h> <absl/log/check.h>
  <absl/status/status_macros.h> <absl/status/statusor.h> <absl/strings/str_format.h>
  <absl/strings/str_join.h> <absl/strings/str_split.h> <absl/time/clock.h>)
set(OPDIFF_RPC_HEADERS
  <google/protobuf/generated_message_bases.h> <google/protobuf/map_entry.h>
  <google/protobuf/map_field.h> <google/protobuf/wire_format.h> <grpcpp/grpcpp.h>
  <grpcpp/generic/async_generic_service.h> <grpcpp/impl/proto_utils.h>
  <grpcpp/support/async_unary_call.h> <grpcpp/support/method_handler.h> <re2/re2.h>)

function(opdiff_precompile name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/${name}.cc)
  target_precompile_headers(${name} PRIVATE ${ARGN})
  target_compile_definitions(${name} PRIVATE PROTOBUF_USE_DLLS)
  target_include_directories(${name} SYSTEM PRIVATE
                             $<TARGET_PROPERTY:absl::base,INTERFACE_INCLUDE_DIRECTORIES>)
  # The compiled header holds its own path, so ccache must not share it between checkouts. It
  # hashes the .sum file in its place, and so does share the objects.
  set_target_properties(${name} PROPERTIES CXX_COMPILER_LAUNCHER "" EXPORT_COMPILE_COMMANDS OFF)
  file(CONFIGURE OUTPUT CMakeFiles/${name}.dir/cmake_pch.hxx.pch.sum
       CONTENT "${CMAKE_PREFIX_PATH} ${ARGN}")
endfunction()

opdiff_precompile(opdiff_pch_base ${OPDIFF_BASE_HEADERS})
opdiff_precompile(opdiff_pch_rpc ${OPDIFF_BASE_HEADERS} ${OPDIFF_RPC_HEADERS})
opdiff_precompile(opdiff_pch_unoptimized ${OPDIFF_BASE_HEADERS} ${OPDIFF_RPC_HEADERS} <gmock/gmock.h>)
target_compile_options(opdiff_pch_unoptimized PRIVATE -O0)
opdiff_precompile(opdiff_pch_sanitized <cmake/prebuilt_abseil.h> ${OPDIFF_BASE_HEADERS})
opdiff_sanitize(opdiff_pch_sanitized)
add_dependencies(opdiff_generated opdiff_pch_base opdiff_pch_rpc opdiff_pch_unoptimized)

# Gives each target in a folder and below it the header that was compiled with its flags.
function(opdiff_use_precompiled directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    get_target_property(options ${target} COMPILE_OPTIONS)
    if(type MATCHES "INTERFACE|UTILITY")
      continue()
    elseif(options MATCHES "-fsanitize=address")
      set(header sanitized)
    elseif(options MATCHES "-O0")
      set(header unoptimized)
    elseif(directory MATCHES "/(core|ops|kernels|checker|highway)$")
      set(header base)
    else()
      set(header rpc)
    endif()
    target_precompile_headers(${target} REUSE_FROM opdiff_pch_${header})
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child ${children})
    opdiff_use_precompiled(${child})
  endforeach()
endfunction()
