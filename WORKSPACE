# For --noenable_bzlmod, which needs no registry. MODULE.bazel says the same.
workspace(name = "opdiff")

load("//bazel:environment.bzl", "opdiff_environment")

opdiff_environment()
