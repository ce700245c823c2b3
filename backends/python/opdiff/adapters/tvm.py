"""Apache TVM: its Relax frontend for ONNX, compiled by LLVM for this CPU."""

import warnings
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
from tvm.relax.frontend.onnx.onnx_frontend import _get_convert_map

import opdiff
from opdiff import Array
from opdiff.adapters.compilers import CONSTANT_INPUTS, NUMPY_DTYPES, input_names
from opdiff.adapters.errors import GAP, explained_errors

_GAP = rf"{GAP}|not currently support|currently (only )?support|must be (a )?constant"


def _to_numpy(value: Any) -> Array:
    """A shape that the graph computes comes as a tuple of integers."""
    array: Array = value.numpy() if hasattr(value, "numpy") else np.array(value, np.int64)
    return array


def load(model: onnx.ModelProto) -> opdiff.RunFeed:
    with explained_errors(_GAP):
        module = relax.transform.DecomposeOpsForInference()(from_onnx(model))
        machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())

    def run(inputs: dict[str, Array]) -> list[Array]:
        with explained_errors(_GAP):
            result = machine["main"](*(tvm.runtime.tensor(inputs[x]) for x in input_names(model)))
            return [_to_numpy(y) for y in (result if len(model.graph.output) > 1 else [result])]

    return run


def main() -> None:
    np.seterr(all="ignore")
    warnings.simplefilter("ignore")
    opdiff.serve(
        load=load,
        name="tvm",
        version=tvm.__version__,
        operators=[op for op in [*_get_convert_map(), "Constant", "If"] if onnx.defs.has(op)],
        dtypes=NUMPY_DTYPES,
        constant_inputs=CONSTANT_INPUTS,
        symbolic_dims=False,
        forks=True,
    )


if __name__ == "__main__":
    main()
