# The tools of `./dev package`.
channels: [conda-forge]
dependencies:
  - rattler-build=0.63
  - patchelf
