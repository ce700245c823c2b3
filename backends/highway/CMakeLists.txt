opdiff_library(opdiff_highway REGISTERS DEPS opdiff_local_backends opdiff_kernels)
opdiff_library(opdiff_highway_sanitized REGISTERS
               DEPS opdiff_local_backends opdiff_kernels_sanitized)
opdiff_sanitize(opdiff_highway_sanitized_objects)
opdiff_test(highway_test DEPS opdiff_highway opdiff_ops_testing)
