"""Asks the oracle whether outputs are right."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx

from opdiff import oracle, v1
from opdiff.description import Precision
from opdiff.tensors import Array, to_tensor
from opdiff.testing.arrays import is_tensor, to_array
from opdiff.testing.node_model import node_model


class Unjudged(AssertionError):
    """The oracle cannot tell these outputs from wrong ones, so the test has proved nothing."""


class DisputedWarning(UserWarning):
    """The outputs are right only under another defensible reading of the specification."""


def assert_judged(
    subject: str, outputs: Iterable[Array], precision: Precision | None, **case: Any
) -> None:
    """`case` is the field `case` or `model` of a `v1.JudgeRequest`."""
    __tracebackhide__ = True
    if not isinstance(precision, Precision | None):
        raise TypeError(
            f"precision is {precision!r}; expected one such as "
            "opdiff.Precision(accumulator='float16', matmul='tf32')"
        )
    request = v1.JudgeRequest(
        outputs=map(to_tensor, outputs), precision=precision and precision.to_proto(), **case
    )
    try:
        judgement = oracle.call(b"J", request, v1.JudgeResponse).judgement
    except oracle.Refused as error:
        raise Unjudged(f"{subject}: unjudged: {error}") from None
    if judgement.verdict == v1.VERDICT_PASS:
        return
    verdict = v1.Verdict.Name(judgement.verdict).removeprefix("VERDICT_").lower()
    message = f"{subject}: {verdict}: {judgement.detail}"
    if verdict == "disputed":
        warnings.warn(message, DisputedWarning, stacklevel=3)
        return
    raise (Unjudged if verdict in ("unjudged", "unsupported") else AssertionError)(message)


def listed(values: Any, what: str) -> list[Array | None]:
    """One tensor, or a sequence of them in which None stands for one that is omitted."""
    if is_tensor(values):
        values = [values]
    if not isinstance(values, Sequence) or isinstance(values, str | bytes):
        found = "None" if values is None else f"a {type(values).__name__}"
        raise TypeError(f"{what} is {found}; expected an array, a tensor or a list of them")
    return [None if x is None else to_array(x, f"{what}[{i}]") for i, x in enumerate(values)]


def assert_op(
    op_type: str,
    inputs: Any,
    got: Any,
    *,
    precision: Precision | None = None,
    opset: int | None = None,
    **attributes: Any,
) -> None:
    """Raises AssertionError unless `got` is what the ONNX operator may give for these inputs.

    `inputs` and `got` are each a numpy array, a torch tensor or a list of them, in the operator's
    order. Without `opset`, it is the newest that has these attributes and that many inputs.
    """
    __tracebackhide__ = True
    operands, outputs = listed(inputs, "inputs"), listed(got, "got")
    if all(y is None for y in outputs):
        raise Unjudged(f"{op_type}: unjudged: `got` holds no output")
    model = node_model(op_type, operands, outputs, attributes, opset)
    feed = [to_tensor(x, f"x{i}") for i, x in enumerate(operands) if x is not None]
    case = v1.ModelCase(model=model.SerializeToString(), inputs=feed)
    assert_judged(op_type, (y for y in outputs if y is not None), precision, model=case)


def _named(values: Any, names: list[str], what: str) -> dict[str, Array]:
    if isinstance(values, Mapping):
        named = {name: to_array(x, f"{what}[{name!r}]") for name, x in values.items()}
    else:
        arrays = listed(values, what)
        if len(arrays) != len(names):
            raise AssertionError(f"{what} has {len(arrays)} tensors; the model has {names}")
        named = {name: x for name, x in zip(names, arrays, strict=True) if x is not None}
    if missing := [name for name in names if name not in named]:
        raise AssertionError(f"{what} lacks {missing}; it has {list(named)}")
    return named


def assert_model(
    model: onnx.ModelProto | str | os.PathLike[str],
    inputs: Any,
    got: Any,
    *,
    precision: Precision | None = None,
) -> None:
    """Raises AssertionError unless `got` is what the ONNX model may give for these inputs.

    `inputs` and `got` are dicts by name, or lists in the model's order. With intermediate values
    in `got`, a failure names the first node that goes wrong.
    """
    __tracebackhide__ = True
    proto = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    constants = {tensor.name for tensor in proto.graph.initializer}
    feed = _named(inputs, [x.name for x in proto.graph.input if x.name not in constants], "inputs")
    declared = [y.name for y in proto.graph.output]
    outputs = _named(got, declared, "got")
    intermediate = [name for name in outputs if name not in declared]
    # Joined messages merge, which adds the outputs without a change to the caller's model.
    more = onnx.ModelProto(graph={"output": [{"name": name} for name in intermediate]})
    case = v1.ModelCase(
        model=proto.SerializeToString() + more.SerializeToString(),
        inputs=[to_tensor(x, name) for name, x in feed.items()],
    )
    in_order = (outputs[name] for name in declared + intermediate)
    assert_judged(proto.graph.name or "model", in_order, precision, model=case)
