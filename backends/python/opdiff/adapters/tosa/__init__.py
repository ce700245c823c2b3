"""Arm's TOSA reference model."""

import onnx

from opdiff import Array
from opdiff.adapters.tosa.rules import RULES
from opdiff.adapters.tosa.target import Tosa
from opdiff.adapters.translation.graph import run_graph


def run(model: onnx.ModelProto, inputs: dict[str, Array]) -> list[Array]:
    return run_graph(Tosa(), RULES, model, inputs)
