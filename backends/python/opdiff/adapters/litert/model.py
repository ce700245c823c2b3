"""Writes a TFLite flatbuffer, and runs it on LiteRT's interpreter."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from opdiff import Array
from opdiff.adapters.translation.target import Value, need

DTYPES = ("float32", "int8", "int16", "int32", "int64", "uint8", "bool")


def tensor_type(dtype: np.dtype[Any]) -> int:
    need(dtype.name in DTYPES, f"the type {dtype.name}")
    return int(getattr(schema.TensorType, dtype.name.upper()))


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The schema puts data on 16 bytes, which its Python code leaves out."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(16, self.data.size)
        return int(super().Pack(builder))


class Model:
    """One subgraph of builtin operators."""

    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        # Buffer 0 stands for no data.
        self._buffers = [schema.BufferT()]
        self._codes: list[Any] = []
        self._indices: dict[Value, int] = {}

    def add(
        self, op: str, inputs: Sequence[Value], outputs: Sequence[Value], options: Any = None
    ) -> None:
        """Appends a builtin. `options` is a table of the schema, such as a GatherOptionsT."""
        operator = schema.OperatorT(
            opcodeIndex=len(self._codes),
            inputs=[self._index(x) for x in inputs],
            outputs=[self._index(y) for y in outputs],
        )
        if options is not None:
            table = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = options
        self._codes.append(schema.OperatorCodeT(builtinCode=getattr(schema.BuiltinOperator, op)))
        self._graph.operators.append(operator)

    def run(self, outputs: Sequence[Value]) -> list[Array]:
        self._graph.outputs = [self._index(y) for y in outputs]
        root = schema.ModelT(
            version=3, operatorCodes=self._codes, subgraphs=[self._graph], buffers=self._buffers
        )
        builder = flatbuffers.Builder()
        builder.Finish(root.Pack(builder), b"TFL3")
        interpreter = Interpreter(
            model_content=bytes(builder.Output()),
            num_threads=1,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
        for x, index in self._indices.items():
            if x.fed:
                interpreter.set_tensor(index, x.data)
        interpreter.invoke()
        return [np.asarray(interpreter.get_tensor(index)) for index in self._graph.outputs]

    def _index(self, x: Value) -> int:
        """Declares a tensor at its first use."""
        if x in self._indices:
            return self._indices[x]
        need(all(x.shape), "an empty tensor")
        index = self._indices[x] = len(self._indices)
        tensor = schema.TensorT(name=f"t{index}", shape=x.shape, type=tensor_type(x.dtype))
        if x.fed:
            self._graph.inputs.append(index)
        elif x.data is not None:
            tensor.buffer = len(self._buffers)
            self._buffers.append(_AlignedBuffer(data=np.frombuffer(x.data.tobytes(), np.uint8)))
        self._graph.tensors.append(tensor)
        return index
