opdiff_library(opdiff_generate SOURCES generate/*.cc DEPS opdiff_backends opdiff_checker opdiff_wire)
opdiff_library(opdiff_harness_parts SOURCES harness/*.cc DEPS opdiff_triage)
opdiff_test(fuzzers_test SOURCES */*_test.cc
            DEPS opdiff_harness_parts opdiff_corpus opdiff_highway opdiff_ops_testing)

# One harness, linked to the plain kernels and to those with ASan, UBSan and coverage.
add_library(opdiff_harness OBJECT EXCLUDE_FROM_ALL harness/harness_main.cc)
target_link_libraries(opdiff_harness PUBLIC opdiff_harness_parts absl::flags_parse)
target_link_options(opdiff_harness INTERFACE -fsanitize=fuzzer)
add_executable(opdiff-fuzz)
target_link_libraries(opdiff-fuzz PRIVATE opdiff_harness opdiff_highway)
add_executable(opdiff-fuzz-sanitized)
target_link_libraries(opdiff-fuzz-sanitized PRIVATE opdiff_harness opdiff_highway_sanitized)
