"""The evaluator in the onnx package, `onnx.reference`."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import opdiff
from opdiff import Array

# Many gaps are a RuntimeError or a failed assertion that says so.
_GAP = re.compile(r"no implementation|not (yet )?(implement|support)", re.IGNORECASE)


@contextmanager
def _explained_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The evaluator wraps the error that names the cause in one that lists the argument types.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(error, NotImplementedError) or _GAP.search(str(cause)):
            raise opdiff.Unsupported(str(cause)) from error
        raise opdiff.Rejected(f"{type(cause).__name__}: {cause}") from error


def load(model: onnx.ModelProto) -> opdiff.RunFeed:
    with _explained_errors():
        evaluator = ReferenceEvaluator(model)

    def run(inputs: dict[str, Array]) -> list[Array]:
        with _explained_errors():
            return list(evaluator.run(None, inputs))

    return run


def main() -> None:
    # Overflow and NaN are the point of many cases.
    np.seterr(all="ignore")
    warnings.simplefilter("ignore")
    opdiff.serve(
        load=load,
        name="onnx.reference",
        version=onnx.__version__,
        dtypes=opdiff.DTYPES,
        newest_opset=onnx.defs.onnx_opset_version(),
        newest_ir_version=onnx.IR_VERSION,
    )


if __name__ == "__main__":
    main()
