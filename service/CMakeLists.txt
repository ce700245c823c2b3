find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
opdiff_library(opdiff_service DEPS opdiff_fuzzers opdiff_backends opdiff_corpus SQLite3::SQLite3
               gRPC::grpc++_reflection absl::crc32c absl::random_random OpenSSL::Crypto)
opdiff_embeds(export_script.cc)
opdiff_test(service_test DEPS opdiff_service opdiff_highway opdiff_ops_testing)
