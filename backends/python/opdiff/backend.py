"""Runs a user's function on one case, and turns whatever it does into a result."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import Message

from opdiff import v1
from opdiff.tensors import Array, from_tensor, to_tensor

Run: TypeAlias = Callable[[onnx.ModelProto, dict[str, Array]], Sequence[Array]]


class Unsupported(Exception):
    """The backend lacks an operator, a type or a feature. This is never a finding."""


class Rejected(Exception):
    """The backend gave another error. This is a finding if the case is valid."""


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _tensors(child)


def _parse(data: bytes) -> onnx.ModelProto:
    model: onnx.ModelProto = onnx.ModelProto.FromString(data)
    if b"location" in data:  # The key under which a tensor names its file.
        for tensor in _tensors(model):
            if tensor.external_data:
                raise Rejected(f"tensor '{tensor.name}' names a file, which a model may not do")
    return model


def _encode(outputs: object, names: list[str]) -> list[Any]:
    expected = f"expected a list with an array for each output of the graph: {', '.join(names)}"
    if isinstance(outputs, np.ndarray | np.generic):
        raise Rejected(f"the function returned a bare array; {expected}")
    if not isinstance(outputs, Sequence) or isinstance(outputs, str | bytes):
        found = "None" if outputs is None else f"a {type(outputs).__name__}"
        raise Rejected(f"the function returned {found}; {expected}")
    if len(outputs) != len(names):
        raise Rejected(f"the function returned a list of {len(outputs)}; {expected}")
    tensors = []
    for name, output in zip(names, outputs, strict=True):
        try:
            tensors.append(to_tensor(output, name))
        except TypeError as error:
            raise Rejected(f"the function's output {name}: {error}") from None
    return tensors


def run_case(run: Run, case: Any) -> Any:
    """The `v1.CaseResult` of a `v1.ModelCase`."""
    try:
        model = _parse(case.model)
        names = [output.name for output in model.graph.output]
        outputs = run(model, {tensor.name: from_tensor(tensor) for tensor in case.inputs})
        return v1.CaseResult(kind="KIND_OUTPUTS", outputs=_encode(outputs, names))
    except Unsupported as error:
        kind, message = "KIND_UNSUPPORTED", str(error)
    except Rejected as error:
        kind, message = "KIND_REJECTED", str(error)
    except Exception as error:
        kind, message = "KIND_REJECTED", f"{type(error).__name__}: {error}"
    # A lone surrogate, as in an undecodable file name, cannot travel in a protobuf string.
    return v1.CaseResult(kind=kind, message=message.encode(errors="replace"))
