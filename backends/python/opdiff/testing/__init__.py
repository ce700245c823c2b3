"""Assertions for tests of kernels, with no tolerance to choose and no server to start."""

from opdiff.testing.assertions import DisputedWarning, Unjudged, assert_model, assert_op
from opdiff.testing.generated import Case, cases

__all__ = ["Case", "DisputedWarning", "Unjudged", "assert_model", "assert_op", "cases"]
