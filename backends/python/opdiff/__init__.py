"""Serve a function as an opdiff backend, and call an opdiff server."""

from opdiff import v1
from opdiff.backend import Load, Rejected, Result, Run, RunFeed, Unsupported
from opdiff.client import Client, Judgement
from opdiff.description import Description, Operator, Precision, describe
from opdiff.server import serve
from opdiff.tensors import DTYPES, Array, from_tensor, to_tensor

__all__ = [
    "DTYPES",
    "Array",
    "Client",
    "Description",
    "Judgement",
    "Load",
    "Operator",
    "Precision",
    "Rejected",
    "Result",
    "Run",
    "RunFeed",
    "Unsupported",
    "describe",
    "from_tensor",
    "serve",
    "to_tensor",
    "v1",
]
