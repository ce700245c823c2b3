"""Runs a user's function on one case, and turns whatever it does into a result."""

import hashlib
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import Message

from opdiff import v1
from opdiff.memory import FilledMemory
from opdiff.tensors import Array, from_tensor, to_tensor

_MAX_THREADS = 256
_MAX_EARLIER_FEEDS = 1024


@dataclass(frozen=True)
class Result:
    """Outputs, with a number or a name for each thing that the case reached in the runtime."""

    outputs: Sequence[Array]
    features: Iterable[SupportsIndex | str] = ()


Run: TypeAlias = Callable[[onnx.ModelProto, dict[str, Array]], Sequence[Array] | Result]
RunFeed: TypeAlias = Callable[[dict[str, Array]], Sequence[Array] | Result]
# It takes a model, and may take `threads` and `reuse_memory` by name.
Load: TypeAlias = Callable[..., RunFeed]


@dataclass(frozen=True)
class Loader:
    """A function that loads a model once, and the settings that it is passed."""

    load: Load
    threads: bool = False
    reuse_memory: bool = False

    def open(self, model: onnx.ModelProto, case: Any) -> RunFeed:
        settings = {"threads": case.threads or 1, "reuse_memory": case.reuse_memory}
        run = self.load(model, **{k: value for k, value in settings.items() if getattr(self, k)})
        if not callable(run):
            raise Rejected(f"load returned a {type(run).__name__}; expected a function of a feed")
        return run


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


def parse_model(data: bytes) -> onnx.ModelProto:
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


def feature_number(feature: SupportsIndex | str) -> int:
    if not isinstance(feature, str):
        return operator.index(feature) % (1 << 64)
    # Python's own hash of a string differs between processes.
    digest = hashlib.blake2b(feature.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def failure(error: BaseException) -> Any:
    """Takes more than an Exception, since a Rust panic arrives as a BaseException."""
    if isinstance(error, KeyboardInterrupt | SystemExit):
        raise error
    kind = "KIND_UNSUPPORTED" if isinstance(error, Unsupported) else "KIND_REJECTED"
    is_ours = isinstance(error, Unsupported | Rejected)
    message = str(error) if is_ours else f"{type(error).__name__}: {error}"
    # A lone surrogate, as in an undecodable file name, cannot travel in a protobuf string.
    return v1.CaseResult(kind=kind, message=message.encode(errors="replace"))


def _run_feed(
    run: RunFeed, feed: Any, names: list[str], want_features: bool, memory: FilledMemory | None
) -> Any:
    try:
        inputs = {tensor.name: from_tensor(tensor) for tensor in feed.inputs}
        if memory:
            inputs = {name: memory.within_borders(name, x) for name, x in inputs.items()}
        with memory.filling() if memory else nullcontext():
            returned = run(inputs)
        result = returned if isinstance(returned, Result) else Result(returned)
        # Encoding copies the outputs, whose memory the runtime may reuse for the next feed.
        outputs = _encode(result.outputs, names)
        features = sorted(set(map(feature_number, result.features))) if want_features else []
        answer = v1.CaseResult(kind="KIND_OUTPUTS", outputs=outputs, features=features)
    except BaseException as error:
        answer = failure(error)
    if memory and (write := memory.stray_write()):
        return v1.CaseResult(kind="KIND_CRASH", message=write)
    return answer


def run_case(
    function: Run | Loader,
    case: Any,
    want_features: bool = False,
    memory: FilledMemory | None = None,
) -> Any:
    """The `v1.CaseResult` of a `v1.ModelCase`, with a result for each of its earlier feeds."""
    if (count := len(case.earlier_feeds)) > _MAX_EARLIER_FEEDS:
        limit = f"{count} earlier feeds are past the limit of {_MAX_EARLIER_FEEDS}"
        return failure(Unsupported(limit))
    feeds = [*case.earlier_feeds, case]
    try:
        if not 0 <= case.threads <= _MAX_THREADS:
            raise Rejected(f"{case.threads} threads; expected 1 to {_MAX_THREADS}")
        model = parse_model(case.model)
        names = [output.name for output in model.graph.output]
        if isinstance(function, Loader):
            with memory.filling() if memory else nullcontext():
                run = function.open(model, case)
        else:
            run = partial(function, model)
    except BaseException as error:
        results = [failure(error) for _ in feeds]
    else:
        results = [_run_feed(run, feed, names, want_features, memory) for feed in feeds]
    last = results.pop()
    last.earlier_results.extend(results)
    return last
