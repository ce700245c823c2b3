find_package(flatbuffers CONFIG REQUIRED)

# A dialect may have a folder of its own. seeds/ holds no code.
opdiff_library(opdiff_corpus SOURCES *.cc */*.cc
               DEPS opdiff_wire nlohmann_json::nlohmann_json flatbuffers::flatbuffers re2::re2)
opdiff_test(corpus_test SOURCES *_test.cc */*_test.cc DEPS opdiff_corpus opdiff_ops_testing)
