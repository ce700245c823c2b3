"""IREE: its ONNX importer, compiled by LLVM for this CPU."""

import re
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from iree import compiler, runtime
from iree.compiler.extras import onnx_importer
from iree.compiler.ir import Context

import opdiff
from opdiff import Array
from opdiff.adapters.compilers import CONSTANT_INPUTS, NUMPY_DTYPES, input_names
from opdiff.adapters.errors import GAP, explained_errors

# An operator, or a use of one, that no conversion matches is left in the program.
_GAP = rf"{GAP}|failed to legalize (operation|unresolved)|explicitly marked illegal"
_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
    "--mlir-disable-threading",
]


def _compile(model: onnx.ModelProto) -> Any:
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    try:
        return compiler.compile_str(module.get_asm(), input_type="onnx", extra_args=_FLAGS)
    except compiler.CompilerToolError as error:
        # The rest is the program, and the command with its paths.
        said = re.findall(r"(?:error: |LLVM ERROR: |Assertion ).*|Error code: -\d+", str(error))
        raise RuntimeError("; ".join(said[:2]) or str(error)) from None


def _as_declared(result: Any, declared: onnx.ValueInfoProto) -> Array:
    """IREE's integers have no sign, and its booleans are bytes."""
    array: Array = np.array(result.to_host())
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
    integers = array.dtype.kind in "iub" and dtype.kind in "iub"
    return array.view(dtype) if integers and dtype.itemsize == array.itemsize else array


def load(model: onnx.ModelProto) -> opdiff.RunFeed:
    with explained_errors(_GAP):
        model.graph.name = "main"
        typed = onnx.shape_inference.infer_shapes(model, data_prop=True)
        program = runtime.load_vm_flatbuffer(_compile(typed), driver="local-sync")

    def run(inputs: dict[str, Array]) -> list[Array]:
        with explained_errors(_GAP):
            results = program.main(*(inputs[x] for x in input_names(model)))
            listed = results if isinstance(results, tuple | list) else [results]
            return list(map(_as_declared, listed, typed.graph.output))

    return run


def main() -> None:
    opdiff.serve(
        load=load,
        name="iree",
        version=version("iree-base-compiler"),
        dtypes=NUMPY_DTYPES,
        constant_inputs=CONSTANT_INPUTS,
        # Its importer is written for the operators of this opset and later ones.
        oldest_opset=17,
        symbolic_dims=False,
    )


if __name__ == "__main__":
    main()
