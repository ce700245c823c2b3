"""Runs one campaign on a backend with twenty planted faults, and says whose each finding is.

./dev build opdiff opdiff-planted
./dev exec python benchmarks/grouping.py [--time 4m]
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent.parent / "build" / "bin"

# Seven operators have two unrelated faults each.
FAULTS = [
    *("exp-polynomial", "exp-clamp", "div-shift", "div-as-double"),
    *("cast-bfloat16-ties", "cast-through-float", "reduce-sum-half", "reduce-sum-opset-13"),
    *("max-pool-block", "max-pool-storage-order", "gemm-column-beta", "gemm-alpha"),
    *("conv-same-lower", "conv-swapped-pad", "add-tail", "greater-or-equal-nan"),
    *("relu-into-clip", "transpose-into-matmul", "cum-sum-negative-axis", "top-k-unstable"),
]


def planted(name: str, *faults: str) -> str:
    return f"{name}=exec:'{PROGRAMS}/opdiff-planted' {' '.join(faults)}"


def opdiff(folder: str, *args: str) -> list[dict[str, Any]]:
    command = [str(PROGRAMS / "opdiff"), *args, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def attribute(folder: str) -> list[str]:
    """Prints whose each finding is, and returns the faults that have none."""
    titles = {}
    for listed in opdiff(folder, "findings", "list"):
        if listed["verdict"] != "disputed":
            [finding] = opdiff(folder, "findings", "show", listed["id"])
            titles[finding["id"]] = finding["title"]
            Path(folder, finding["id"]).write_text(json.dumps(finding["case"]))
    # A finding is a fault's if its smallest case fails with that fault alone.
    alone = ",".join(planted(fault, fault) for fault in FAULTS)
    verdicts = opdiff(folder, "check", *titles, "--backends", alone)
    failed = [line for line in verdicts if line["verdict"] not in ("pass", "disputed", "unjudged")]
    for finding_id, title in titles.items():
        owners = [line["backend"] for line in failed if line["file"] == finding_id]
        print(f"{','.join(owners) or '-':28} {title}")
    missing = sorted(set(FAULTS) - {line["backend"] for line in failed})
    print(f"{len(titles)} findings; faults without one: {missing or 'none'}", flush=True)
    return missing


def operators(faults: list[str]) -> str:
    listing = subprocess.check_output([PROGRAMS / "opdiff-planted"], text=True)
    rows = [line.split() for line in listing.splitlines()]
    return ",".join(op for name, _, *ops in rows if name in faults for op in ops)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", default="4m")
    parser.add_argument("--seed", default="1")
    flags = parser.parse_args()
    fuzz = ["fuzz", "--backends", planted("bad", *FAULTS), "--seed", flags.seed]
    with tempfile.TemporaryDirectory() as folder:
        [run] = opdiff(folder, *fuzz, "--time", flags.time)
        print(f"{run['cases']} cases")
        if missing := attribute(folder):
            # A fault that was only not reached gets a finding now. One lost in a group does not.
            print(f"\nAfter a minute more on {operators(missing)}:")
            opdiff(folder, *fuzz, "--time", "1m", "--ops", operators(missing))
            attribute(folder)


if __name__ == "__main__":
    main()
