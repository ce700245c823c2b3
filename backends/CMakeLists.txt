opdiff_library(opdiff_local_backends SOURCES local.cc DEPS opdiff_ops)
add_subdirectory(highway)
