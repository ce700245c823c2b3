"""Serves a function from model to model as a backend. opdiff's reference runs the result."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial
from typing import Any

import onnx
from typing_extensions import Unpack

from opdiff import oracle, v1
from opdiff.backend import Rejected, Unsupported, failure, feature_number, parse_model
from opdiff.description import Description, describe
from opdiff.server import listen


def _operators(model: onnx.ModelProto) -> Counter[str]:
    return Counter(node.op_type for node in model.graph.node)


def _changes(before: Counter[str], after: Counter[str]) -> list[int]:
    """A feature for each operator that a rewrite has removed or brought in."""
    changes = [f"-{op}" for op in before - after] + [f"+{op}" for op in after - before]
    return sorted(map(feature_number, changes))


def _checker_refusal(model: bytes) -> str:
    """Runtimes take some models that it refuses, but a rewriter need not."""
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        return str(error).partition("\n")[0]
    return ""


def rewrite_case(
    rewrite: Callable[..., onnx.ModelProto], passes: Sequence[str], request: Any, case: Any
) -> Any:
    """The `v1.CaseResult` of one `v1.ModelCase` of a `v1.RunRequest`."""
    try:
        model = parse_model(case.model)
        before = _operators(model)
        off = passes if request.optimization == v1.OPTIMIZATION_NONE else request.disabled_passes
        enabled = [name for name in passes if name not in off]
        result = rewrite(model, enabled) if passes else rewrite(model)
        if not isinstance(result, onnx.ModelProto) or not result.HasField("graph"):
            found = "None" if result is None else f"a {type(result).__name__}"
            raise Rejected(f"the function returned {found}; expected a ModelProto with a graph")
        return v1.CaseResult(
            kind="KIND_OUTPUTS",
            rewritten_model=result.SerializeToString(),
            features=_changes(before, _operators(result)) if request.want_features else [],
        )
    except BaseException as error:
        answer = failure(error)
        if answer.kind == answer.KIND_REJECTED and (why := _checker_refusal(case.model)):
            answer = failure(Unsupported(f"ONNX's checker refuses the model too: {why}"))
        answer.earlier_results.extend([copy(answer)] * len(case.earlier_feeds))
        return answer


def serve_rewriter(
    rewrite: Callable[..., onnx.ModelProto],
    *,
    passes: Iterable[str] = (),
    address: str | None = None,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    token: str | None = None,
    insecure: bool = False,
    forks: bool = False,
    **description: Unpack[Description],
) -> None:
    """Serves `rewrite`, which maps an `onnx.ModelProto` to one that should compute the same.

    With `passes`, it is called as `rewrite(model, enabled)`, and triage leaves some out of
    `enabled` to name the one at fault. The other arguments are those of `serve`.
    """
    if isinstance(passes, str):
        raise TypeError(f"passes is the string {passes!r}; expected a list")
    # Other feeds cost the rewriter nothing, and show a shape that it has wrongly taken as fixed.
    defaults: Any = {"symbolic_dims": True, "feeds": True}
    described = describe(**(defaults | description))
    described.passes.extend(passes)
    described.rewrites_models = True

    def runner_for(request: Any) -> Callable[[Any], Any]:
        return partial(rewrite_case, rewrite, list(described.passes), request)

    listen(described, runner_for, address, tls_cert, tls_key, token, insecure, forks)


def run_rewritten(case: Any, rewritten: bytes) -> Any:
    """The `v1.CaseResult` that opdiff gets from a rewriter's answer to a `v1.ModelCase`."""
    return oracle.call(b"R", v1.RunRequest(cases=[case, {"model": rewritten}]), v1.CaseResult)
