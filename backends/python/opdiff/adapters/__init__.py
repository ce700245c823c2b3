"""Backends for real runtimes. Each is run as `python -m opdiff.adapters.NAME`."""
