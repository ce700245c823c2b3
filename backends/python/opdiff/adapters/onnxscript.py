"""onnxscript's optimiser, which PyTorch's exporter runs on every model."""

from contextlib import ExitStack
from typing import Any
from unittest import mock

import onnx
import onnx_ir
import onnx_ir.passes.common as common
from onnxscript import optimizer, rewriter
from onnxscript.optimizer._constant_folding import FoldConstantsPass

from opdiff.adapters.rewriters import serve

# It has no switch for these, so one that is left out is made to do nothing.
STAGES = {
    stage.__name__: stage
    for stage in (
        FoldConstantsPass,
        common.RemoveUnusedNodesPass,
        common.DeduplicateInitializersPass,
        common.CommonSubexpressionEliminationPass,
    )
}


def _name(rule: Any) -> str:
    """Its own, or else that of its module."""
    return str(rule.name or rule._replacement_pattern._function.__module__.rpartition("._")[2])


RULES = rewriter._DEFAULT_REWRITE_RULES
PASSES = [*STAGES, *dict.fromkeys(map(_name, RULES))]


def _unchanged(_: Any, model: Any) -> Any:
    return onnx_ir.passes.PassResult(model, modified=False)


def rewrite(model: onnx.ModelProto, passes: list[str]) -> onnx.ModelProto:
    with ExitStack() as patches:
        for name in STAGES.keys() - passes:
            patches.enter_context(mock.patch.object(STAGES[name], "call", _unchanged))
        if rules := [rule for rule in RULES if _name(rule) in passes]:
            patches.enter_context(mock.patch.object(rewriter, "_DEFAULT_REWRITE_RULES", rules))
        else:
            patches.enter_context(mock.patch.object(rewriter.RewritePass, "call", _unchanged))
        optimized: onnx.ModelProto = optimizer.optimize(model)
    return optimized


if __name__ == "__main__":
    serve(rewrite, "onnxscript", PASSES)
