"""What a backend says about itself."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from numpy.typing import DTypeLike
from typing_extensions import Required, TypedDict, Unpack

from opdiff import v1
from opdiff.tensors import dtype_number

T = TypeVar("T")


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
    response = v1.DescribeResponse(
        dtypes=map(dtype_number, dtypes),
        only_listed_operators="operators" in description,
        precision=precision.to_proto(),
        **fields,
    )
    for entry in operators:
        op = Operator(entry) if isinstance(entry, str) else entry
        types = map(dtype_number, _listed("dtypes", op.dtypes))
        response.operators.add(name=op.name, domain=op.domain, dtypes=types)
    return response
