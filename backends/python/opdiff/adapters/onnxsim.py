"""onnxsim: onnxoptimizer's passes and its own, with constant folding, to a fixed point."""

import onnx
import onnxsim
from onnxsim.onnxsim_cpp2py_export import _list_optimizers

from opdiff.adapters.rewriters import serve

OPTIMIZERS = [name for name in _list_optimizers() if name != "nop"]
PASSES = ["constant_folding", *OPTIMIZERS]


def rewrite(model: onnx.ModelProto, passes: list[str]) -> onnx.ModelProto:
    simplified: onnx.ModelProto = onnxsim.simplify(
        model,
        skip_constant_folding="constant_folding" not in passes,
        skipped_optimizers=[name for name in OPTIMIZERS if name not in passes],
    )[0]
    return simplified


if __name__ == "__main__":
    serve(rewrite, "onnxsim", PASSES)
