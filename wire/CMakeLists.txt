opdiff_library(opdiff_wire DEPS opdiff_ops opdiff_proto utf8_range::utf8_validity)
opdiff_test(wire_test DEPS opdiff_wire opdiff_ops_testing)
