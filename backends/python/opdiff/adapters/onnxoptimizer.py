"""onnxoptimizer, with the passes that it runs by default."""

import onnx
import onnxoptimizer

from opdiff.adapters.rewriters import serve

PASSES = [name for name in onnxoptimizer.get_fuse_and_elimination_passes() if name != "nop"]


def rewrite(model: onnx.ModelProto, passes: list[str]) -> onnx.ModelProto:
    optimized: onnx.ModelProto = onnxoptimizer.optimize(model, passes)
    return optimized


if __name__ == "__main__":
    serve(rewrite, "onnxoptimizer", PASSES)
