"""opdiff backends --backends 'npu=exec:python load_once.py'"""

from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

import opdiff


def load(model: onnx.ModelProto) -> opdiff.RunFeed:
    session: Any = ReferenceEvaluator(model)  # Compile the model for your runtime here.
    kernels = [node.op_type for node in model.graph.node]  # Name the kernels that it chose.
    return lambda inputs: opdiff.Result(session.run(None, inputs), features=kernels)


opdiff.serve(
    load=load,
    name="npu",
    version="1.0",
    operators=["Relu", "Reshape"],
    constant_inputs={"Reshape": [1]},
)
