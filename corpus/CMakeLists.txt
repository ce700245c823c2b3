find_package(flatbuffers CONFIG REQUIRED)

opdiff_library(opdiff_corpus DEPS opdiff_wire nlohmann_json::nlohmann_json flatbuffers::flatbuffers
               re2::re2)
opdiff_test(corpus_test DEPS opdiff_corpus opdiff_ops_testing)
