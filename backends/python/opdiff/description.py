"""What a backend says about itself."""

import inspect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from numpy.typing import DTypeLike
from typing_extensions import Required, TypedDict, Unpack

from opdiff import v1
from opdiff.backend import Load, Loader, Run
from opdiff.tensors import dtype_number

T = TypeVar("T")

_SETTINGS = ("threads", "reuse_memory")
_ABILITIES = ("symbolic_dims", "feeds", *_SETTINGS)


@dataclass(frozen=True)
class Operator:
    """An operator with its domain, or with the only types that its first input may have."""

    name: str
    domain: str = ""
    dtypes: Sequence[DTypeLike] = ()


@dataclass(frozen=True)
class Precision:
    """Where a backend computes less exactly than each tensor's own type."""

    accumulator: DTypeLike | None = None
    matmul: Literal["tf32", "bfloat16", "float16"] | None = None
    extra_ulps: float = 0

    def __post_init__(self) -> None:
        if self.matmul not in (None, "tf32", "bfloat16", "float16"):
            raise ValueError(f"matmul is {self.matmul!r}; expected tf32, bfloat16 or float16")
        if not 0 <= self.extra_ulps < math.inf:
            raise ValueError(f"extra_ulps is {self.extra_ulps}; expected a finite number from 0")

    def to_proto(self) -> Any:
        return v1.Precision(
            accumulator=None if self.accumulator is None else dtype_number(self.accumulator),
            matmul=self.matmul and f"OPERANDS_{self.matmul.upper()}",
            extra_ulps=self.extra_ulps,
        )


class Description(TypedDict, total=False):
    """Findings are filed under `name` and `version`. The other keys narrow what is sent."""

    name: Required[str]
    version: Required[str]
    operators: Iterable[str | Operator]
    dtypes: Iterable[DTypeLike]
    oldest_opset: int
    newest_opset: int
    newest_ir_version: int
    accepts_untyped_outputs: bool
    precision: Precision
    constant_inputs: Mapping[str, Iterable[int]]
    symbolic_dims: bool
    feeds: bool
    threads: bool
    reuse_memory: bool
    fills_memory: bool


def _listed(key: str, values: Iterable[T]) -> Iterable[T]:
    if isinstance(values, str):
        raise TypeError(f"{key} is the string {values!r}; expected a list")
    return values


def describe(**description: Unpack[Description]) -> Any:
    """The `v1.DescribeResponse` for these keys."""
    keys = Description.__annotations__
    if unknown := description.keys() - keys:
        raise TypeError(f"unknown argument {min(unknown)}; expected one of {', '.join(keys)}")
    if not description.get("name") or not description.get("version"):
        raise TypeError("a backend needs a name and a version, which its findings are filed under")
    fields: dict[str, Any] = dict(description)
    operators = _listed("operators", fields.pop("operators", ()))
    dtypes = _listed("dtypes", fields.pop("dtypes", ()))
    precision = fields.pop("precision", Precision())
    constant_inputs = fields.pop("constant_inputs", {})
    sessions = {key: True for key in _ABILITIES if fields.pop(key, False)}
    response = v1.DescribeResponse(
        sessions=sessions or None,
        dtypes=map(dtype_number, dtypes),
        only_listed_operators="operators" in description,
        precision=precision.to_proto(),
        **fields,
    )
    for entry in operators:
        op = Operator(entry) if isinstance(entry, str) else entry
        types = map(dtype_number, _listed("dtypes", op.dtypes))
        response.operators.add(name=op.name, domain=op.domain, dtypes=types)
    for name, positions in constant_inputs.items():
        _declare_constant_inputs(response, name, list(positions))
    return response


def _declare_constant_inputs(response: Any, qualified: str, positions: list[int]) -> None:
    domain, _, name = qualified.rpartition(".")
    listed = [op for op in response.operators if (op.domain, op.name) == (domain, name)]
    if not listed and not response.only_listed_operators:
        listed = [response.operators.add(domain=domain, name=name)]
    for op in listed:
        op.constant_inputs.extend(positions)


def _parameters(function: Load) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # A compiled function may have no signature.
        return {}


def declare(
    run: Run | None, load: Load | None, description: Description
) -> tuple[Run | Loader, Any]:
    """Whichever function is given, and a `v1.DescribeResponse` with the abilities of its form."""
    if run is not None and load is None:
        for key in ("feeds", *_SETTINGS):
            if description.get(key):
                raise TypeError(f"{key} needs a function that loads a model; give it as load=")
        return run, describe(**description)
    if load is None or run is not None:
        raise TypeError("expected either a function that runs a case, or load=")
    taken = _parameters(load)
    defaults: Any = {"symbolic_dims": True, "feeds": True} | {k: k in taken for k in _SETTINGS}
    described = describe(**(defaults | description))
    # A setting that `load` takes and that is turned off still has a value: that of a plain session.
    passed = {key: key in taken or getattr(described.sessions, key) for key in _SETTINGS}
    if taken and all(each.kind != each.VAR_KEYWORD for each in taken.values()):
        for key in _SETTINGS:
            if passed[key] and key not in taken:
                raise TypeError(f"{key} is declared, but load has no parameter of that name")
    return Loader(load, **passed), described
