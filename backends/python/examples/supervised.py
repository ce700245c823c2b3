"""opdiff fuzz --backends 'npu=exec:python supervised.py' --ops Abs,Relu"""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import opdiff


def run(model: onnx.ModelProto, inputs: dict[str, opdiff.Array]) -> list[opdiff.Array]:
    outputs = ReferenceEvaluator(model).run(None, inputs)  # Call your runtime here.
    return [np.minimum(output, 6) for output in outputs]  # A fault for opdiff to find.


opdiff.serve(run, name="npu", version="1.0", operators=["Abs", "Relu"], dtypes=["float32"])
