opdiff_library(opdiff_checker SOURCES *.cc estimate/*.cc rewrites/*.cc
               DEPS opdiff_local_backends)
opdiff_test(checker_test SOURCES *_test.cc estimate/*_test.cc rewrites/*_test.cc
            DEPS opdiff_checker opdiff_ops_testing)
