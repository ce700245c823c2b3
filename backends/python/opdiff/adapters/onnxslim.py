"""onnxslim, with its default settings."""

import onnx
import onnxslim
from onnxslim.core import OptimizationSettings
from onnxslim.core.pattern.registry import DEFAULT_FUSION_PATTERNS

from opdiff.adapters.rewriters import serve

# Graph fusion is its patterns, which say more.
STAGES = [name for name in OptimizationSettings.keys() if name != "graph_fusion"]  # noqa: SIM118
PATTERNS = list(DEFAULT_FUSION_PATTERNS)


def rewrite(model: onnx.ModelProto, passes: list[str]) -> onnx.ModelProto:
    slimmed: onnx.ModelProto = onnxslim.slim(
        model,
        skip_optimizations=[name for name in STAGES if name not in passes],
        skip_fusion_patterns=[name for name in PATTERNS if name not in passes],
    )
    return slimmed


if __name__ == "__main__":
    serve(rewrite, "onnxslim", STAGES + PATTERNS)
