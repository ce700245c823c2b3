"""python device.py HOST:PORT tests a device that the server cannot dial."""

import os
import sys

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import opdiff


def run(model: onnx.ModelProto, inputs: dict[str, opdiff.Array]) -> list[opdiff.Array]:
    outputs = ReferenceEvaluator(model).run(None, inputs)  # Call your device here.
    return [np.minimum(output, 6) for output in outputs]  # A fault for opdiff to find.


with opdiff.Client(sys.argv[1], token=os.environ.get("OPDIFF_TOKEN")) as client:
    judgements = client.test_device(
        run, count=100, name="npu", version="1.0", operators=["Abs"], dtypes=["float32"]
    )
for finding, title in {each.finding: each.title for each in judgements if each.finding}.items():
    print(finding, title)
