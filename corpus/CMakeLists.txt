find_package(flatbuffers CONFIG REQUIRED)
set(parsers nlohmann_json::nlohmann_json flatbuffers::flatbuffers re2::re2)

# A dialect may have a folder of its own. seeds/ holds no code.
opdiff_library(opdiff_corpus SOURCES *.cc */*.cc DEPS opdiff_wire ${parsers})
opdiff_test(corpus_test SOURCES *_test.cc */*_test.cc DEPS opdiff_corpus opdiff_ops_testing)

# The readers, and what they stand on, under ASan and UBSan. Only benchmarks/fuzz_readers.py needs it.
opdiff_sources(readers *.cc */*.cc ../wire/*.cc ../core/*.cc)
add_executable(opdiff-fuzz-reader EXCLUDE_FROM_ALL reader_fuzz_main.cc ${readers})
target_link_libraries(opdiff-fuzz-reader PRIVATE opdiff_ops opdiff_proto utf8_range::utf8_validity
                                                 ${parsers})
opdiff_sanitize(opdiff-fuzz-reader)
target_compile_options(opdiff-fuzz-reader PRIVATE -fsanitize-coverage=trace-cmp)
target_link_options(opdiff-fuzz-reader PRIVATE -fsanitize=fuzzer)
