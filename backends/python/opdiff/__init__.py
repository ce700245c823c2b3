"""Test kernels, serve a function as an opdiff backend, and call an opdiff server."""

from opdiff import testing, v1
from opdiff.backend import Load, Rejected, Result, Run, RunFeed, Unsupported
from opdiff.client import Client, Judgement
from opdiff.description import Description, Operator, Precision, describe
from opdiff.rewriter import serve_rewriter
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
    "serve_rewriter",
    "testing",
    "to_tensor",
    "v1",
]
