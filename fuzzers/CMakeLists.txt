opdiff_library(opdiff_fuzzers SOURCES *.cc triage/*.cc DEPS opdiff_backends opdiff_checker opdiff_wire re2::re2)
opdiff_test(fuzzers_test SOURCES *_test.cc triage/*_test.cc
            DEPS opdiff_fuzzers opdiff_highway opdiff_ops_testing)

# One harness, linked to the plain kernels and to those with ASan, UBSan and coverage.
add_library(opdiff_harness OBJECT EXCLUDE_FROM_ALL harness_main.cc)
target_link_libraries(opdiff_harness PUBLIC opdiff_fuzzers opdiff_backends absl::flags_parse)
target_link_options(opdiff_harness INTERFACE -fsanitize=fuzzer)
add_executable(opdiff-fuzz)
target_link_libraries(opdiff-fuzz PRIVATE opdiff_harness opdiff_highway)
add_executable(opdiff-fuzz-sanitized)
target_link_libraries(opdiff-fuzz-sanitized PRIVATE opdiff_harness opdiff_highway_sanitized)
add_executable(opdiff-merge merge_main.cc)
target_link_libraries(opdiff-merge PRIVATE opdiff_fuzzers)
target_link_options(opdiff-merge PRIVATE -fsanitize=fuzzer)

opdiff_library(opdiff_planted REGISTERS SOURCES planted/*.cc DEPS opdiff_highway)
add_executable(opdiff-planted EXCLUDE_FROM_ALL planted/planted_main.cc)
target_link_libraries(opdiff-planted PRIVATE opdiff_planted opdiff_backends opdiff_worker)
add_dependencies(opdiff_tests opdiff-planted)

add_subdirectory(legal)
