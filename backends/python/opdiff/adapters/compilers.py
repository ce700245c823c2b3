"""What the adapters of runtimes share that compile a model for fixed shapes."""

import onnx

# The types that numpy has by itself, in which these runtimes take and give their arrays.
NUMPY_DTYPES = [
    *("bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]

_REDUCTIONS = [op.name for op in onnx.defs.get_all_schemas() if op.name.startswith("Reduce")]

# The operands that decide the shape of a result, or along which axis it is computed.
CONSTANT_INPUTS = {
    **dict.fromkeys(_REDUCTIONS, [1]),
    **dict.fromkeys(("CumSum", "Expand", "OneHot", "Reshape", "Split", "Squeeze"), [1]),
    **dict.fromkeys(("Tile", "TopK", "Unsqueeze", "Upsample"), [1]),
    **dict.fromkeys(("BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow"), [0]),
    "AffineGrid": [1],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "DFT": [1, 2],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1, 2, 3, 4],
    "Pad": [1, 2, 3],
    "Range": [0, 1, 2],
    "Resize": [1, 2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
}


def input_names(model: onnx.ModelProto) -> list[str]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in constants]
