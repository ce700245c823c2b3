"""Compares `--jobs 2` on two cores with one job on one, each from an empty state.

./dev build opdiff
./dev exec python benchmarks/jobs_scaling.py
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

OPDIFF = Path(__file__).resolve().parent.parent / "build" / "bin" / "opdiff"


def cases(jobs: int, flags: list[str]) -> int:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:jobs]))
    with tempfile.TemporaryDirectory() as state:
        fuzz = [str(OPDIFF), "fuzz", "--state", state, "--jobs", str(jobs), "--json", *flags]
        done = subprocess.run(["taskset", "-c", cores, *fuzz], capture_output=True, check=True)
    return int(json.loads(done.stdout)["cases"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--time", default="60s", help="of each run [60s]")
    parser.add_argument("--backends", default="highway,ort", help="[highway,ort]")
    args = parser.parse_args()
    flags = ["--time", args.time, "--backends", args.backends, "--seed", "1"]
    one, two = cases(1, flags), cases(2, flags)
    print(f"one job {one} cases, two jobs {two}: {two / one:.2f} times")
    return 0 if two >= 1.7 * one else 1


if __name__ == "__main__":
    sys.exit(main())
