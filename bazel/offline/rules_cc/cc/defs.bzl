"""Stands in for rules_cc, which Bazel's own tools load only for the rules built into Bazel."""

cc_binary = native.cc_binary
cc_library = native.cc_library
cc_toolchain = native.cc_toolchain
cc_toolchain_suite = native.cc_toolchain_suite
