"""Runs one campaign on a backend with twenty planted faults, and says whose each finding is.

./dev build opdiff opdiff-planted
./dev exec python benchmarks/grouping.py [--time 3m]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", default="3m")
    parser.add_argument("--seed", default="1")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def opdiff(*args: str) -> list[dict[str, Any]]:
            command = [str(PROGRAMS / "opdiff"), *args, "--json"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            return [json.loads(line) for line in done.stdout.splitlines()]

        backend = planted("bad", *FAULTS)
        [run] = opdiff("fuzz", "--backends", backend, "--time", flags.time, "--seed", flags.seed)
        titles = {}
        for finding_id in run["finding_ids"]:
            [finding] = opdiff("findings", "show", finding_id)
            titles[finding_id] = finding["title"]
            Path(folder, finding_id).write_text(json.dumps(finding["case"]))
        # A finding is a fault's if its smallest case fails with that fault alone.
        alone = ",".join(planted(fault, fault) for fault in FAULTS)
        verdicts = opdiff("check", *titles, "--backends", alone)

    failed = [line for line in verdicts if line["verdict"] not in ("pass", "disputed")]
    for finding_id, title in titles.items():
        owners = [line["backend"] for line in failed if line["file"] == finding_id]
        print(f"{','.join(owners) or '-':28} {title}")
    missing = sorted(set(FAULTS) - {line["backend"] for line in failed})
    print(f"{run['cases']} cases, {len(titles)} findings; faults without one: {missing or 'none'}")


if __name__ == "__main__":
    main()
