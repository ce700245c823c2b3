"""Runs the node tests of the installed onnx package on the Highway kernels.

Usage: ./dev exec python benchmarks/node_tests.py
"""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

import onnx

OPDIFF = Path(__file__).parent.parent / "build" / "bin" / "opdiff"
NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def run(*args: str) -> list[dict[str, str]]:
    done = subprocess.run([OPDIFF, *args, "--json"], capture_output=True, text=True, check=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def in_scope(model: onnx.ModelProto, ops: set[str]) -> bool:
    """Whether it has only opdiff's operators, and only tensors of its types."""
    types = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}
    values = [*model.graph.input, *model.graph.output]
    return all(node.op_type in ops and not node.domain for node in model.graph.node) and all(
        value.type.tensor_type.elem_type in types for value in values
    )


def main() -> None:
    ops = {op["name"] for op in run("ops", "--backends", "highway") if not op["domain"]}
    folders = sorted(NODE_TESTS.iterdir())
    chosen = [str(one) for one in folders if in_scope(onnx.load(one / "model.onnx"), ops)]
    problems = defaultdict(list)
    judged = set()
    for line in run("check", *chosen, "--backends", "highway,recorded"):
        judged.add(line["file"])
        if line["verdict"] != "pass":
            problems[line["file"]].append(f"{line['backend']} {line['verdict']}: {line['detail']}")
    for file, reasons in problems.items():
        print(Path(file).name, *reasons, sep="\n  ")
    passed = len(judged - problems.keys())
    print(f"{len(folders)} tests, {len(chosen)} in scope, {passed} pass on highway and recorded")


if __name__ == "__main__":
    main()
