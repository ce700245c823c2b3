"""What the adapters of graph rewriters share."""

import logging
import warnings
from collections.abc import Callable, Iterable
from importlib.metadata import version

import numpy as np
import onnx

import opdiff
from opdiff.adapters.errors import explained_errors


def serve(
    rewrite: Callable[[onnx.ModelProto, list[str]], onnx.ModelProto],
    package: str,
    passes: Iterable[str],
) -> None:
    # Overflow and NaN are the point of many cases, and each rewriter remarks on what it skips.
    np.seterr(all="ignore")
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    opdiff.serve_rewriter(
        explained_errors()(rewrite),
        name=package,
        version=version(package),
        passes=passes,
        forks=True,
        dtypes=opdiff.DTYPES,
        newest_opset=onnx.defs.onnx_opset_version(),
        newest_ir_version=onnx.IR_VERSION,
    )
