opdiff_library(opdiff_local_backends SOURCES local.cc DEPS opdiff_ops)
opdiff_library(opdiff_backend_messages SOURCES messages.cc weight_file.cc serving/process_ending.cc
               DEPS opdiff_wire)
opdiff_library(opdiff_serving
               SOURCES serving/crash_stack.cc serving/fork_server.cc serving/worker.cc
               DEPS opdiff_backend_messages absl::symbolize ${CMAKE_DL_LIBS})
# A program that links this also links opdiff_highway or opdiff_highway_sanitized.
opdiff_library(opdiff_backends
               SOURCES client/*.cc registry.cc serving/backend_service.cc
               DEPS opdiff_local_backends opdiff_backend_messages absl::synchronization absl::time)
opdiff_library(opdiff_kit SOURCES kit.cc serving/coverage.cc
               DEPS opdiff_backends opdiff_serving ${CMAKE_DL_LIBS})
add_subdirectory(highway)
add_subdirectory(ort)
add_subdirectory(python)
add_subdirectory(torch)

foreach(kind faulty unruly)
  add_executable(opdiff-${kind}-worker EXCLUDE_FROM_ALL testing/${kind}_worker_main.cc)
  target_compile_options(opdiff-${kind}-worker PRIVATE -O0)
  target_link_libraries(opdiff-${kind}-worker PRIVATE opdiff_serving opdiff_backends)
endforeach()
add_executable(opdiff-kit-worker EXCLUDE_FROM_ALL testing/kit_worker_main.cc
                                                  testing/covered_kernels.cc)
target_compile_options(opdiff-kit-worker PRIVATE -O0)
set_source_files_properties(testing/covered_kernels.cc
                            PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=inline-8bit-counters)
target_link_libraries(opdiff-kit-worker PRIVATE opdiff_kit)
opdiff_test(backends_test SOURCES *_test.cc client/*_test.cc serving/*_test.cc
            DEPS opdiff_backends opdiff_highway opdiff_ops_testing
            PROGRAMS opdiff-ort opdiff-torch opdiff-faulty-worker opdiff-unruly-worker
                     opdiff-kit-worker)
