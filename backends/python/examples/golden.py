"""python golden.py HOST:PORT prints the server's own answers for a model."""

import os
import sys

import numpy as np
import onnx

import opdiff

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 21]>
    softmax (float[3] x) => (float[3] y) { y = Softmax(x) }
""")
x = np.log(np.array([1, 2, 5], np.float32))

with opdiff.Client(sys.argv[1], token=os.environ.get("OPDIFF_TOKEN")) as client:
    for backend in ("reference", "highway"):
        (y,) = client.run(model, {"x": x}, backend)
        print(backend, y.round(4))
