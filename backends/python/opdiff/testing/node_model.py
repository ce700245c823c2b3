"""Writes one operator with its attributes as an ONNX model."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper

from opdiff import oracle
from opdiff.tensors import Array, dtype_number
from opdiff.testing.arrays import is_tensor, is_torch, numpy_dtype, to_array


def schema_of(op_type: str, opset: int) -> onnx.defs.OpSchema | None:
    return onnx.defs.get_schema(op_type, opset) if onnx.defs.has(op_type, opset) else None


@functools.cache
def fitting_opset(op_type: str, attributes: frozenset[str], inputs: int | None) -> int:
    """The newest one at which the operator has these attributes and that many inputs."""
    for opset in reversed(oracle.opsets()):
        schema = schema_of(op_type, opset)
        if schema is None or schema.deprecated or not attributes <= schema.attributes.keys():
            continue
        if inputs is None or schema.min_input <= inputs <= schema.max_input:
            return opset
    return oracle.opsets()[-1]  # The oracle says what is wrong.


@functools.cache
def _attribute_types(op_type: str, opset: int) -> dict[str, int]:
    schema = schema_of(op_type, opset)
    attributes: dict[str, Any] = dict(schema.attributes) if schema else {}
    return {name: int(each.type) for name, each in attributes.items()}


def _attribute(name: str, value: Any, kind: int | None) -> AttributeProto:
    if kind == AttributeProto.TENSOR:
        tensor = onnx.numpy_helper.from_array(to_array(value, name))
        return helper.make_attribute(name, tensor)
    named_type = kind == AttributeProto.INT and isinstance(value, str)
    if named_type or isinstance(value, np.dtype | type) or is_torch(value, "dtype"):
        value = dtype_number(value if named_type else numpy_dtype(value))
    elif is_tensor(value):
        value = to_array(value, name).tolist()
    is_list = isinstance(value, list | tuple | range)
    if kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
        value = [float(each) for each in value] if is_list else float(value)
    if is_list and not value:
        return AttributeProto(name=name, type=kind or AttributeProto.INTS)  # type: ignore[arg-type]
    return helper.make_attribute(name, list(value) if is_list else value)


def node_model(
    qualified: str,
    inputs: Sequence[Array | None],
    outputs: Sequence[Array | None],
    attributes: Mapping[str, Any],
    opset: int | None,
) -> onnx.ModelProto:
    """The inputs are named x0, x1… and the outputs y0, y1…, by position. None omits one."""
    domain, _, op_type = qualified.rpartition(".")
    attributes = {name: value for name, value in attributes.items() if value is not None}
    given = max((i + 1 for i, x in enumerate(inputs) if x is not None), default=0)
    opset = opset or (1 if domain else fitting_opset(op_type, frozenset(attributes), given))
    kinds = {} if domain else _attribute_types(op_type, opset)
    model = onnx.ModelProto(ir_version=10)
    model.opset_import.add(domain=domain, version=opset)
    if domain:
        model.opset_import.add(version=oracle.opsets()[-1])
    model.graph.node.add(
        op_type=op_type,
        domain=domain,
        input=["" if x is None else f"x{i}" for i, x in enumerate(inputs[:given])],
        output=["" if y is None else f"y{i}" for i, y in enumerate(outputs)],
        attribute=[_attribute(name, value, kinds.get(name)) for name, value in attributes.items()],
    )
    for i, x in enumerate(inputs):
        if x is not None:
            declared = helper.make_tensor_value_info(f"x{i}", dtype_number(x.dtype), x.shape)
            model.graph.input.append(declared)
    for i, y in enumerate(outputs):
        if y is not None:
            model.graph.output.add(name=f"y{i}")
    return model
