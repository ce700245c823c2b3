"""Exports the stable ONNX Runtime findings of a state folder, and runs each repro.py alone.

./dev test  # Builds, and installs ONNX Runtime for Python.
build/bin/opdiff fuzz --backends ort --time 10m --state build/campaign
./dev exec python benchmarks/repros.py build/campaign
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OPDIFF = Path(__file__).resolve().parent.parent / "build" / "bin" / "opdiff"


@dataclass(frozen=True)
class Result:
    # The script's last line, if it did not show the finding's own failure.
    miss: str | None
    needs_files: bool
    nodes: int
    elements: int


def opdiff(state: Path, *args: str) -> list[dict[str, Any]]:
    command = [str(OPDIFF), *args, "--state", str(state), "--json"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in lines.split("\n") if line]


def replay(state: Path, finding: dict[str, Any]) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "export")
        opdiff(state, "findings", "export", finding["id"], "--out", str(folder))
        script = folder / "repro.py"
        needs_files = "onnx.load(" in script.read_text()
        if not needs_files:
            script = script.rename(Path(scratch, script.name))
        done = subprocess.run(
            [sys.executable, script], capture_output=True, text=True, errors="replace"
        )
        case = json.loads((folder / "case.json").read_text())
    last = (done.stderr if done.returncode == 2 else done.stdout).strip().rpartition("\n")[2]
    shown = done.returncode == 1 and last.startswith("Reproduced")
    tensors = case.get("inputs", []) + case.get("constants", [])
    elements = sum(math.prod(tensor["dims"]) for tensor in tensors)
    return Result(None if shown else last, needs_files, len(case["nodes"]), elements)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("state", type=Path, help="the state folder of a campaign")
    state = parser.parse_args().state
    findings = [
        finding
        for finding in opdiff(state, "findings", "list")
        if finding["backend"].partition(":")[0] == "ort" and finding["verdict"] != "disputed"
    ]
    stable = [finding for finding in findings if ", flaky (" not in finding["title"]]
    if not stable:
        parser.error(f"{state} has no stable finding of ort")
    results = []
    for finding in stable:
        results.append(result := replay(state, finding))
        if result.miss is not None:
            print(f"{finding['id']}  {finding['title']}\n          {result.miss}", flush=True)
    shown = sum(result.miss is None for result in results)
    print(f"{shown} of {len(results)} scripts show their failure", end=" ")
    print(f"({len(findings) - len(stable)} flaky findings left out)")
    print(f"{sum(not result.needs_files for result in results)} need no other file")
    print(f"median nodes: {statistics.median(result.nodes for result in results):g}")
    elements = statistics.median(result.elements for result in results)
    print(f"median input elements, constants included: {elements:g}")
    return 0 if shown == len(results) else 1


if __name__ == "__main__":
    sys.exit(main())
