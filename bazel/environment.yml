# Bazel brings a JDK and libraries of its own, so it lives apart from the main environment.
channels: [conda-forge]
dependencies:
  - bazel=7.7.1
  - buildifier
