# EMU128 is portable C++; the others are three vector widths, without and with masks and FMA.
add_library(opdiff_highway_targets INTERFACE)
target_link_libraries(opdiff_highway_targets INTERFACE hwy::hwy)
target_compile_definitions(opdiff_highway_targets INTERFACE HWY_COMPILE_ALL_ATTAINABLE
  "HWY_DISABLED_TARGETS=(HWY_SSE2|HWY_SSSE3|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")

opdiff_library(opdiff_kernels DEPS opdiff_core opdiff_highway_targets)
opdiff_library(opdiff_kernels_sanitized DEPS opdiff_core opdiff_highway_targets)
opdiff_sanitize(opdiff_kernels_sanitized)
opdiff_test(kernels_test DEPS opdiff_kernels)
