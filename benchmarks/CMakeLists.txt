find_package(onnxruntime CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)

opdiff_sources(sources speed/*.cc)
add_executable(opdiff-bench EXCLUDE_FROM_ALL ${sources} speed/bench_main.cc
               ../backends/torch/aten.cc ../backends/torch/errors.cc)
target_include_directories(opdiff-bench SYSTEM PRIVATE ${ORT_INCLUDE})
target_link_libraries(opdiff-bench PRIVATE opdiff_checker opdiff_corpus opdiff_highway absl::flags_parse
                      re2::re2 $<TARGET_FILE:onnxruntime::onnxruntime> ${TORCH_CPU} ${TORCH_C10})
add_dependencies(opdiff_tests opdiff-bench)
opdiff_python_test(${CMAKE_CURRENT_SOURCE_DIR}/speed/bench_test.py)

add_executable(opdiff-bare-ort EXCLUDE_FROM_ALL speed/bare_ort_main.cc)
target_include_directories(opdiff-bare-ort SYSTEM PRIVATE ${ORT_INCLUDE})
target_link_libraries(opdiff-bare-ort PRIVATE opdiff_proto $<TARGET_FILE:onnxruntime::onnxruntime>)

add_executable(opdiff-bench-server EXCLUDE_FROM_ALL speed/server_main.cc)
target_link_libraries(opdiff-bench-server PRIVATE opdiff_service opdiff_highway)

# The kernels built again with a tool's flags, and what it takes to run them as `highway`.
function(opdiff_instrumented_kernels name)
  opdiff_library(${name} SOURCES ../kernels/*.cc DEPS opdiff_core opdiff_highway_targets)
  target_compile_options(${name} PRIVATE -O1 -gline-tables-only ${ARGN})
  target_link_options(${name} INTERFACE ${ARGV1})
  target_sources(${name} INTERFACE $<TARGET_OBJECTS:opdiff_highway_objects>)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF DISABLE_PRECOMPILE_HEADERS ON)
endfunction()

opdiff_instrumented_kernels(opdiff_kernels_covered -fprofile-instr-generate -fcoverage-mapping
                            -fprofile-continuous)
add_executable(opdiff-fuzz-covered EXCLUDE_FROM_ALL)
target_link_libraries(opdiff-fuzz-covered PRIVATE opdiff_harness opdiff_kernels_covered)

opdiff_instrumented_kernels(opdiff_kernels_threaded -fsanitize=thread)
add_executable(highway_thread_test EXCLUDE_FROM_ALL ../backends/highway/backend_test.cc)
target_compile_options(highway_thread_test PRIVATE -O0)
target_link_libraries(highway_thread_test PRIVATE opdiff_kernels_threaded opdiff_local_backends
                      opdiff_ops_testing GTest::gmock_main)
set_target_properties(highway_thread_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
