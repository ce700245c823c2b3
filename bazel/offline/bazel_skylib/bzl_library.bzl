"""Stands in for Skylib, which Bazel's Java toolchains load only to list their Starlark files."""

def bzl_library(name, srcs = [], **_):
    native.filegroup(name = name, srcs = srcs)
