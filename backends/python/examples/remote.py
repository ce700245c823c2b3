"""python remote.py 127.0.0.1:50061, then opdiff fuzz --backends npu=grpc://127.0.0.1:50061"""

import sys

import onnx
from onnx.reference import ReferenceEvaluator

import opdiff


def run(model: onnx.ModelProto, inputs: dict[str, opdiff.Array]) -> list[opdiff.Array]:
    if any(array.ndim > 4 for array in inputs.values()):
        raise opdiff.Unsupported("more than four axes")
    return list(ReferenceEvaluator(model).run(None, inputs))  # Call your runtime here.


opdiff.serve(run, address=sys.argv[1], name="npu", version="1.0", operators=["Add", "Relu"])
