# Each folder here is a project of its own. These targets give clang-tidy their flags.
add_executable(toy-backend EXCLUDE_FROM_ALL cpp_backend/toy_backend.cc cpp_backend/toy_kernels.cc)
target_link_libraries(toy-backend PRIVATE opdiff_kit)
add_executable(judge_kernel EXCLUDE_FROM_ALL bazel_workspace/judge_kernel.cc)
target_link_libraries(judge_kernel PRIVATE opdiff_checker opdiff_kernels opdiff_wire)
