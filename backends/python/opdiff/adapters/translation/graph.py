"""Walks an ONNX graph, and hands each node to the rule for its operator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import onnx
from onnx import numpy_helper

from opdiff import Array, Unsupported
from opdiff.adapters.translation.target import Target, Value, constant, need


class Node:
    """An ONNX node whose inputs are translated. `node[i]` is an input that it must have."""

    def __init__(self, proto: onnx.NodeProto, values: Mapping[str, Value], opset: int) -> None:
        self.op: str = proto.op_type
        self.opset = opset
        self.output_count = len(proto.output)
        self.operands = [values[name] for name in proto.input if name]
        self._inputs = {i: values[name] for i, name in enumerate(proto.input) if name}
        self._attributes = {a.name: onnx.helper.get_attribute_value(a) for a in proto.attribute}

    def __getitem__(self, index: int) -> Value:
        return self._inputs[index]

    def optional(self, index: int) -> Value | None:
        return self._inputs.get(index)

    def get(self, name: str, default: Any = None) -> Any:
        value = self._attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def ints(self, index: int, name: str = "") -> list[int]:
        """An input that older opsets have as the attribute `name`. Empty if neither is given."""
        if index in self._inputs:
            return [int(i) for i in self[index].known().flat]
        return list(self.get(name, []))


T = TypeVar("T", bound=Target)
Rule = Callable[[T, Node], Value | Sequence[Value]]


def run_graph(
    target: T, rules: Mapping[str, Rule[T]], model: onnx.ModelProto, inputs: Mapping[str, Array]
) -> list[Array]:
    """Translates the model for these inputs and runs it. A rule is named [DOMAIN.]OPERATOR."""
    try:
        outputs = _translate(target, rules, model, inputs)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        # The runtime has not seen the model yet, so this must not count as its refusal.
        raise Unsupported(f"the translation failed: {error!r}") from error
    distinct = list(dict.fromkeys(outputs))
    results = dict(zip(distinct, target.run(distinct), strict=True))
    return [results[y] for y in outputs]


def _translate(
    target: T, rules: Mapping[str, Rule[T]], model: onnx.ModelProto, inputs: Mapping[str, Array]
) -> list[Value]:
    graph = model.graph
    opset = max((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=0)
    values = {t.name: constant(numpy_helper.to_array(t)) for t in graph.initializer}
    values |= {name: Value(x.dtype, x.shape, x, fed=True) for name, x in inputs.items()}
    for node in graph.node:
        name = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        need(name in rules, f"the operator {name}")
        result = rules[name](target, Node(node, values, opset))
        results = [result] if isinstance(result, Value) else result
        need(not any(node.output[len(results) :]), f"the optional outputs of {name}")
        values.update(zip(node.output, results, strict=False))
    outputs = [values[output.name] for output in graph.output]
    return [y if y.data is None else target.reshape(y, y.shape) for y in outputs]
