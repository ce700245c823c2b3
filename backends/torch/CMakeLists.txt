# Torch's own CMake package adds flags and libraries that ATen on the CPU does not need.
find_library(TORCH_CPU torch_cpu REQUIRED)
find_library(TORCH_C10 c10 REQUIRED)
find_package(re2 CONFIG REQUIRED)

opdiff_sources(sources *.cc)
list(FILTER sources EXCLUDE REGEX "aten\\.cc$")
add_library(opdiff_torch_worker OBJECT ${sources} worker_main.cc)
target_link_libraries(opdiff_torch_worker PUBLIC opdiff_backends opdiff_serving re2::re2)

add_executable(opdiff-torch aten.cc $<TARGET_OBJECTS:opdiff_torch_worker>)
target_link_libraries(opdiff-torch PRIVATE opdiff_backends opdiff_serving re2::re2 ${TORCH_CPU}
                                           ${TORCH_C10})
# The wheel's opdiff-torch, which runs the user's own PyTorch.
add_executable(opdiff-python-torch python_aten.cc $<TARGET_OBJECTS:opdiff_torch_worker>)
target_link_libraries(opdiff-python-torch PRIVATE opdiff_backends opdiff_serving re2::re2
                                                  nlohmann_json::nlohmann_json)
# The time is spent inside ATen.
foreach(target opdiff_torch_worker opdiff-torch opdiff-python-torch)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

opdiff_test(torch_test DEPS opdiff_backends opdiff_highway opdiff_ops_testing PROGRAMS opdiff-torch)
