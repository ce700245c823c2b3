"""Checks a file of each dialect and one ten times its size, and compares time and memory.

./dev build opdiff
./dev exec python benchmarks/reader_scaling.py
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx

OPDIFF = Path(__file__).resolve().parent.parent / "build" / "bin" / "opdiff"
# Anything quadratic would near 100.
WORST_RATIO = 20

# A writer gives a chain of Abs nodes over a constant of that many float32 elements.
Writer = Callable[[int, int], str | bytes]


def numbers(count: int) -> list[float]:
    return [i % 97 / 4 for i in range(count)]


def float_bytes(count: int) -> list[int]:
    return [0, 0, 192, 63] * count


def opdiff_json(nodes: int, elements: int) -> str:
    constant = {"name": "v0", "dtype": "float32", "dims": [elements], "data": numbers(elements)}
    chain = [{"op": "Abs", "inputs": [f"v{i}"], "outputs": [f"v{i + 1}"]} for i in range(nodes)]
    case = {"opsets": {"": 13}, "constants": [constant], "nodes": chain}
    return json.dumps({"opdiff_case": 1, **case, "outputs": [{"name": f"v{nodes}"}]})


def ort_web(tests: int, elements: int) -> str:
    tensors = [{"data": numbers(elements), "dims": [elements], "type": "float32"}]
    case = {"name": "T", "inputs": tensors, "outputs": tensors}
    return json.dumps([{"name": f"t{i}", "operator": "Abs", "cases": [case]} for i in range(tests)])


def onnx_model(nodes: int, elements: int) -> onnx.ModelProto:
    helper, dtype = onnx.helper, onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        [helper.make_node("Abs", [f"v{i}"], [f"v{i + 1}"]) for i in range(nodes)],
        "chain",
        [],
        [helper.make_tensor_value_info(f"v{nodes}", dtype, [elements])],
        [helper.make_tensor("v0", dtype, [elements], numbers(elements))],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def unquoted(value: dict[str, Any]) -> str:
    """JSON as flatc writes it."""
    return re.sub(r'"(\w+)":', r"\1:", json.dumps(value))


def tflite(nodes: int, elements: int) -> str:
    graph = {
        "tensors": [
            {"name": f"v{i}", "shape": [elements], "buffer": int(i == 0)} for i in range(nodes + 1)
        ],
        "inputs": [],
        "outputs": [nodes],
        "operators": [{"inputs": [i], "outputs": [i + 1]} for i in range(nodes)],
    }
    codes = [{"builtin_code": "ABS", "deprecated_builtin_code": 101}]
    buffers = [{}, {"data": float_bytes(elements)}]
    return unquoted({"operator_codes": codes, "subgraphs": [graph], "buffers": buffers})


def tosa(nodes: int, elements: int) -> str:
    tensors = [{"name": f"v{i}", "shape": [elements], "type": "FP32"} for i in range(nodes + 1)]
    tensors[0]["data"] = float_bytes(elements)
    chain = [{"op": "ABS", "inputs": [f"v{i}"], "outputs": [f"v{i + 1}"]} for i in range(nodes)]
    block = {
        "name": "main",
        "operators": [{"op": "CONST", "outputs": ["v0"]}, *chain],
        "tensors": tensors,
        "inputs": [],
        "outputs": [f"v{nodes}"],
    }
    version = {"_major": 0, "_minor": 80}
    return unquoted({"version": version, "regions": [{"name": "main", "blocks": [block]}]})


def cann(entries: int, _elements: int) -> str:
    def entry(length: int) -> dict[str, Any]:
        x = {"name": "x", "dtype": "float32", "format": "ND", "shape": [length]}
        return {"inputs": [x], "outputs": [{**x, "name": "y"}]}

    return json.dumps({"op_type": "Abs", "op_list": [entry(1 + i % 4) for i in range(entries)]})


WRITERS: dict[str, Writer] = {
    "opdiff": opdiff_json,
    "ort-web": ort_web,
    "onnx": lambda *size: onnx_model(*size).SerializeToString(),
    "onnx-text": lambda *size: str(onnx_model(*size)),
    "onnx-syntax": lambda *size: onnx.printer.to_text(onnx_model(*size)),
    "tflite": tflite,
    "tosa": tosa,
    "cann": cann,
}

# A child's peak memory starts from its parent's, so a small process has to be the parent.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def cost(content: str | bytes, repeats: int) -> tuple[float, float]:
    """The least CPU seconds and peak MiB that `opdiff check` takes to pass the file."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content.encode() if isinstance(content, str) else content)
        check = [str(OPDIFF), "check", file.name, "--backends", "highway"]
        runs = []
        for _ in range(repeats):
            done = subprocess.run(
                [sys.executable, "-S", "-c", MEASURE, *check], capture_output=True, text=True
            )
            if done.returncode != 0:
                sys.exit(f"the file did not pass: {done.stdout[:500]}{done.stderr[:500]}")
            runs.append([float(word) for word in done.stdout.split()[-2:]])
    return min(run[0] for run in runs), min(run[1] for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("dialects", nargs="*", help=f"some of {', '.join(WRITERS)} [all]")
    parser.add_argument("--nodes", type=int, default=3000, help="in the smaller file [3000]")
    parser.add_argument("--elements", type=int, default=200_000, help="likewise [200000]")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each file [3]")
    args = parser.parse_args()
    if unknown := set(args.dialects) - set(WRITERS):
        parser.error(f"there is no dialect {', '.join(sorted(unknown))}")
    print("Beyond the cost of a file of one node and one element:")
    print("dialect      grows in   seconds  x10 file  ratio      MiB  x10 file  ratio")
    worst = 0.0
    for dialect in args.dialects or WRITERS:
        write = WRITERS[dialect]
        least = cost(write(1, 1), args.repeats)
        sizes = {"nodes": [(args.nodes * scale, 1) for scale in (1, 10)]}
        if dialect == "cann":  # It has no data, and each entry gives several cases.
            sizes = {"entries": [(args.nodes // 4 * scale, 1) for scale in (1, 10)]}
        else:
            # Binary data is read too quickly to time at the usual size.
            elements = args.elements * (8 if dialect == "onnx" else 1)
            sizes["data"] = [(1, elements * scale) for scale in (1, 10)]
        for grows, pair in sizes.items():
            small, large = (cost(write(*size), args.repeats) for size in pair)
            line = f"{dialect:12} {grows:8}"
            for base, one, ten in zip(least, small, large, strict=True):
                ratio = (ten - base) / max(one - base, 1e-3)
                worst = max(worst, ratio)
                line += f" {one - base:9.3f} {ten - base:9.3f} {ratio:6.1f}"
            print(line, flush=True)
    return 0 if worst <= WORST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
