"""Counts the known defects of ONNX Runtime that short campaigns on one core find again.

./dev build opdiff
./dev exec python -m benchmarks.rediscovery [--time 90s] [--seeds 1 2 3]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DEFECTS = ROOT.parent / "shared" / "divergences" / "defects"


def opdiff(state: str, *args: str) -> list[Any]:
    command = [str(ROOT / "build/bin/opdiff"), *args, "--state", state, "--backends", "ort"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--time", default="90s")
    parser.add_argument("--seeds", nargs="+", default=["1", "2", "3"])
    parser.add_argument("--keep", type=Path, help="a folder for a copy of each campaign's state")
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    missed = 0
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as state:
            [run] = opdiff(state, "fuzz", "--time", args.time, "--seed", seed)
            if args.keep:
                shutil.copytree(state, args.keep / seed)
            # A defect has been found if its case joins a finding of the campaign.
            answers = opdiff(state, "submit", str(DEFECTS))
        missing = [
            Path(one["file"]).name for one in answers if one["finding"] not in run["finding_ids"]
        ]
        missed += len(missing)
        print(
            f"seed {seed}: {len(answers) - len(missing)} of {len(answers)} in {run['cases']} cases",
            f"({run['large_cases']} large, {run['findings']} findings);",
            f"missing: {', '.join(missing) or 'none'}",
            flush=True,
        )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
