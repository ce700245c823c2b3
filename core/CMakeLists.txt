opdiff_library(opdiff_core DEPS absl::check absl::log absl::status absl::statusor absl::strings
               absl::str_format absl::flat_hash_map absl::flat_hash_set absl::status_builder)
opdiff_test(core_test DEPS opdiff_core)
