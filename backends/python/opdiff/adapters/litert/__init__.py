"""LiteRT, formerly TensorFlow Lite: its builtin CPU kernels, with no delegate."""

import onnx

from opdiff import Array
from opdiff.adapters.litert.rules import RULES
from opdiff.adapters.litert.target import LiteRt
from opdiff.adapters.translation.graph import run_graph


def run(model: onnx.ModelProto, inputs: dict[str, Array]) -> list[Array]:
    return run_graph(LiteRt(), RULES, model, inputs)
