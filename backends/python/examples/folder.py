"""python folder.py DIR runs the cases that `opdiff generate --out DIR` wrote."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

for test in Path(sys.argv[1]).glob("case_*"):
    data = test / "test_data_set_0"
    tensors = [onnx.load_tensor(path) for path in data.glob("input_*.pb")]
    inputs = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    outputs = ReferenceEvaluator(onnx.load(test / "model.onnx")).run(None, inputs)  # Your device.
    for i, output in enumerate(outputs):
        np.save(data / f"output_{i}.npy", np.minimum(output, 6))  # A fault for opdiff to find.
