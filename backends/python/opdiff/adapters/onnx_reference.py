"""The evaluator in the onnx package, `onnx.reference`."""

import warnings

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import opdiff
from opdiff import Array
from opdiff.adapters.errors import explained_errors


def load(model: onnx.ModelProto) -> opdiff.RunFeed:
    with explained_errors():
        evaluator = ReferenceEvaluator(model)

    def run(inputs: dict[str, Array]) -> list[Array]:
        with explained_errors():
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
