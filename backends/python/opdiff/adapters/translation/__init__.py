"""Translates ONNX graphs for runtimes that have a format of their own.

A runtime is a `Target` with a few primitives. The rules here spell ONNX operators in those, and an
adapter adds rules for what only its runtime has.
"""

from collections.abc import Iterable

import opdiff
from opdiff.adapters.translation import arithmetic, movement, windows
from opdiff.adapters.translation.graph import Rule
from opdiff.adapters.translation.target import Target

RULES: dict[str, Rule[Target]] = arithmetic.RULES | movement.RULES | windows.RULES

# The operands that the rules read as they translate. Indices are left out, since they stay inputs.
_CONSTANT_INPUTS = {
    **{op: [1] for op in ["CumSum", "Expand", "Reshape", "Split", "Squeeze", "Tile", "TopK"]},
    **{f"Reduce{op}": [1] for op in ["L1", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]},
    "Pad": [1, 3],
    "Resize": [2, 3],
    "Slice": [1, 2, 3, 4],
    "Unsqueeze": [1],
    "tosa.TABLE": [1],
}


def serve(run: opdiff.Run, operators: Iterable[str], *, name: str, version: str) -> None:
    parts = [operator.rpartition(".") for operator in sorted(operators)]
    opdiff.serve(
        run,
        name=name,
        version=version,
        operators=[opdiff.Operator(op, domain) for domain, _, op in parts],
        constant_inputs=_CONSTANT_INPUTS,
        # Before 7 broadcasting is not NumPy's. The rules know of no change after the newest.
        oldest_opset=7,
        newest_opset=25,
        accepts_untyped_outputs=True,
    )
