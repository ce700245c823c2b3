# A user's Python for deploy/wheel_test.py: another version than the project's, with its own PyTorch.
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
