// Enables Highway's targets with dot-product instructions for one source file, which includes this
// before any header of Highway's. The other kernels gain nothing from those targets, and would take
// far longer to compile.
#pragma once

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSE2 | HWY_SSSE3 | HWY_AVX10_2)
