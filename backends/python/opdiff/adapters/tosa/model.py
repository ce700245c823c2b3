"""Writes a TOSA flatbuffer, and runs it on Arm's reference model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tosa_tools import tosa_reference_model as reference
from tosa_tools import tosa_serializer as ts

from opdiff import Array
from opdiff.adapters.translation.target import Value, need

# TOSA's integers have no sign of their own: RESCALE says where one is unsigned.
_TYPES = {
    "bool": ts.DType.BOOL,
    "int8": ts.DType.INT8,
    "uint8": ts.DType.INT8,
    "int16": ts.DType.INT16,
    "uint16": ts.DType.INT16,
    "int32": ts.DType.INT32,
    "int64": ts.DType.INT48,
    "float16": ts.DType.FP16,
    "bfloat16": ts.DType.BF16,
    "float32": ts.DType.FP32,
}

# An operand of an operator: a tensor, or the values of a shape.
Operand = Value | Sequence[int]


class Model:
    """One basic block."""

    def __init__(self) -> None:
        self._serializer = ts.TosaSerializer("")
        self._block = self._serializer.currRegion.currBasicBlock
        self._names: dict[Value, str] = {}
        self._inputs: list[Array] = []

    def add(self, name: str, operands: Sequence[Operand], y: Value, *attributes: Any) -> None:
        """Appends an operator, with its attributes in the order of the schema."""
        op, table = getattr(ts.Op, name), ts.TosaSerializerAttribute()
        table.setAttribute(op, *attributes)
        inputs = [self._name(x) if isinstance(x, Value) else self._shape(x) for x in operands]
        self._serializer.addOperator(op, inputs, [self._name(y)], table)

    def run(self, outputs: Sequence[Value]) -> list[Array]:
        for y in outputs:
            need(y.dtype != np.int64, "an int48 result, which the Python binding cannot return")
            self._block.addOutput(self._names[y])
        results, status = reference.run(self._serializer.serialize(), self._inputs)
        need(status != reference.GraphStatus.TOSA_UNPREDICTABLE, "a result that is unpredictable")
        if status != reference.GraphStatus.TOSA_VALID:
            raise RuntimeError(f"the reference model answered {status.name}")
        pairs = zip(outputs, results, strict=True)
        return [result.view(y.dtype) for y, result in pairs]

    def _shape(self, values: Sequence[int]) -> str:
        data = np.array(values, np.int64)
        return str(self._serializer.addConst([len(values)], ts.DType.SHAPE, data).name)

    def _name(self, x: Value) -> str:
        """Declares a tensor at its first use."""
        if x in self._names:
            return self._names[x]
        need(all(x.shape), "an empty tensor")
        name = self._names[x] = f"t{len(self._names)}"
        dtype = _TYPES[x.dtype.name]
        if dtype == ts.DType.INT48 and x.data is not None:
            need(np.all((x.data >= -(2**47)) & (x.data < 2**47)), "an integer of more than 48 bits")
        # The Python binding takes no int48 input.
        if x.data is not None and (not x.fed or dtype == ts.DType.INT48):
            data = x.data.view(f"i{x.dtype.itemsize}") if x.dtype.kind == "u" else x.data
            self._serializer.addConst(x.shape, dtype, data.flatten(), name)
            return name
        self._block.addTensor(name, x.shape, dtype)
        if x.data is not None:
            self._block.addInput(name)
            self._inputs.append(np.frombuffer(x.data.tobytes(), np.uint8))
        return name
