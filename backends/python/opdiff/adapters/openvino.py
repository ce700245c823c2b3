"""OpenVINO's CPU plugin, through its ONNX frontend."""

import ctypes
import functools
import importlib
import io
import math
import platform
import re
import sys
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import opdiff
from opdiff import Array

# Importing OpenVINO sends a usage event. Without this module it uses its own stub, which does not.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
ov: Any = importlib.import_module("openvino")

_CONFIG = {
    "INFERENCE_PRECISION_HINT": "f32",
    "EXECUTION_MODE_HINT": "ACCURACY",
    "ENABLE_CPU_PINNING": False,
}
_CORE = ov.Core()
_GAP = re.compile(
    r"(not|n't) (support|implement)|unsupported|supports? only|only supports"
    r"|No conversion rule found|\bonly\b[^.]*\b(is|are) supported"
    # OpenVINO's specification of Pad keeps a reflection shorter than its axis.
    r"|REFLECT padding mode requires",
    re.I,
)
# The plugin computes float64 as float32, and uint32, uint64 and int64 as int32.
_NARROWED = {onnx.TensorProto.DOUBLE, onnx.TensorProto.UINT32, onnx.TensorProto.UINT64}
_DTYPES = "bool int8 uint8 int16 uint16 int32 int64 float16 bfloat16 float32"
# The plugin needs the rank of every value, and cannot find this one from fed axes.
_CONSTANT_INPUTS = {"Unsqueeze": [1]}
_M_MXFAST = 1
_LARGEST_CACHED_BYTES = 1 << 20


def _is_large(tensor: onnx.TensorProto) -> bool:
    return bool(math.prod(tensor.dims) > 1 << 16)


def _slice_bounds(graph: onnx.GraphProto) -> set[str]:
    """The values that only bound slices. Exporters write 2^63 - 1 there, which safely saturates."""
    bounds: set[str] = set()
    others = {output.name for output in graph.output}
    for node in reversed(graph.node):
        moves = node.op_type in ("Concat", "Unsqueeze") and others.isdisjoint(node.output)
        for i, name in enumerate(node.input):
            (bounds if moves or (node.op_type == "Slice" and i in (1, 2)) else others).add(name)
    return bounds - others


def _computed_types(model: onnx.ModelProto) -> set[int]:
    """Inference copies its model several times, so it gets one without the large weights."""
    graph = model.graph
    small = [each for each in graph.initializer if not _is_large(each)]
    large = [
        onnx.helper.make_tensor_value_info(each.name, each.data_type, each.dims)
        for each in graph.initializer
        if _is_large(each)
    ]
    light = onnx.helper.make_model(
        onnx.helper.make_graph(graph.node, "g", [*graph.input, *large], graph.output, small),
        opset_imports=model.opset_import,
    )
    typed = onnx.shape_inference.infer_shapes(light).graph
    return {value.type.tensor_type.elem_type for value in [*typed.value_info, *typed.output]}


def _refuse_narrowed(model: onnx.ModelProto, computed: set[int], inputs: dict[str, Array]) -> None:
    """Refuses a feed that needs more bits than the plugin keeps. Shapes need int64 to stay."""
    values = inputs | {
        each.name: onnx.numpy_helper.to_array(each)
        for each in model.graph.initializer
        if each.data_type == onnx.TensorProto.INT64
    }
    # A real model computes only shapes and indices in int64, and would take long to evaluate.
    if onnx.TensorProto.INT64 in computed and not any(map(_is_large, model.graph.initializer)):
        try:
            values |= ReferenceEvaluator(model).run(None, inputs, intermediate=True)
        except Exception as error:
            raise opdiff.Unsupported("cannot tell whether its int64 values fit in int32") from error
    harmless = _slice_bounds(model.graph) - inputs.keys()
    for name, value in values.items():
        if name in harmless:
            continue
        if value is not None and value.dtype == np.int64 and (value != value.astype("i4")).any():
            raise opdiff.Unsupported(f"the CPU plugin narrows int64 to int32, too small for {name}")


def _to_openvino(array: Array) -> Any:
    is_bfloat16 = array.dtype == ml_dtypes.bfloat16
    tensor = ov.Tensor(ov.Type.bf16 if is_bfloat16 else ov.Type(array.dtype), array.shape)
    tensor.data.view(array.dtype)[...] = array
    return tensor


def _from_openvino(tensor: Any) -> Array:
    array: Array = tensor.data.copy()
    # OpenVINO hands bfloat16 to numpy as the same bits under another 16-bit type.
    return array.view(ml_dtypes.bfloat16) if tensor.element_type == ov.Type.bf16 else array


def _compile(model: bytes, threads: int) -> Any:
    # With one stream of one thread, `infer` loses its errors and returns outputs it never wrote.
    config = _CONFIG | {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": int(threads > 1)}
    compiled = _CORE.compile_model(_CORE.read_model(io.BytesIO(model)), "CPU", config)
    # The plugin takes no more threads than there are cores.
    if threads > 1 and compiled.get_property("INFERENCE_NUM_THREADS") <= 1:
        return _compile(model, 1)
    return compiled


# Compiling takes a hundred times as long as running, and shrinking often changes only the inputs.
_compile_cached = functools.lru_cache(16)(_compile)


def _create_request(model: onnx.ModelProto, threads: int) -> Any:
    data = model.SerializeToString()
    dims = [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim]
    # A model with open axes remembers the shapes that it has run, which no other case may see.
    cached = len(data) <= _LARGEST_CACHED_BYTES and all(dim.HasField("dim_value") for dim in dims)
    return (_compile_cached if cached else _compile)(data, threads).create_infer_request()


def _infer(request: Any, inputs: dict[str, Array]) -> list[Array]:
    for port in request.model_inputs:
        (name,) = port.names & inputs.keys()
        request.set_tensor(port, _to_openvino(inputs[name]))
    request.infer()
    return [_from_openvino(tensor) for tensor in request.output_tensors]


def _words(error: Exception) -> str:
    """The message, without the lines that only name each layer that passed it on."""
    return " ".join(re.sub(r"Exception from \S+:\d+:", "", str(error)).split())


def load(model: onnx.ModelProto, threads: int = 1) -> opdiff.RunFeed:
    computed = _computed_types(model)
    if computed & _NARROWED:
        raise opdiff.Unsupported("the CPU plugin narrows float64, uint32 and uint64")
    # The model is compiled for the first feed that fits the plugin, since others may not compile.
    request = functools.cache(lambda: _create_request(model, threads))

    def run(inputs: dict[str, Array]) -> list[Array]:
        _refuse_narrowed(model, computed, inputs)
        try:
            return _infer(request(), inputs)
        except RuntimeError as error:
            message = _words(error)
            kind = opdiff.Unsupported if _GAP.search(message) else opdiff.Rejected
            raise kind(message) from error

    return run


def main() -> None:
    np.seterr(all="ignore")
    if platform.libc_ver()[0] == "glibc":
        # Compiling frees so many small blocks that it is a sixth faster without malloc's fast bins.
        ctypes.CDLL(None).mallopt(_M_MXFAST, 0)
    version = ov.__version__.partition("-")[0]
    opdiff.serve(
        load=load,
        name="openvino",
        version=version,
        dtypes=_DTYPES.split(),
        constant_inputs=_CONSTANT_INPUTS,
    )


if __name__ == "__main__":
    main()
