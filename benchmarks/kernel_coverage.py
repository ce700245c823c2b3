"""Fuzzes the kernels, and says which of their lines the campaign reached.

./dev build opdiff opdiff-fuzz-covered
./dev exec python benchmarks/kernel_coverage.py --time 60s
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build" / "bin"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--time", default="60s", help="of the campaign [60s]")
    args = parser.parse_args()
    listed = subprocess.check_output([BIN / "opdiff", "backends", "--json"]).splitlines()
    names = [json.loads(line)["backend"] for line in listed]
    backends = ",".join(name for name in names if name.startswith("highway:"))
    with tempfile.TemporaryDirectory() as name:
        # opdiff starts the harness that lies beside it.
        folder = Path(name)
        (folder / "bin").mkdir()
        (folder / "share").symlink_to(BIN.parent / "share")
        shutil.copy(BIN / "opdiff", folder / "bin")
        harness = shutil.copy(BIN / "opdiff-fuzz-covered", folder / "bin" / "opdiff-fuzz")
        fuzz = ["bin/opdiff", "fuzz", "--backends", backends, "--time", args.time, "--seed", "1"]
        # %c keeps the counters in the file, since the harness ends without running exit handlers.
        env = {**os.environ, "LLVM_PROFILE_FILE": str(folder / "raw%c")}
        subprocess.run([*fuzz, "--fail-on", "any"], cwd=folder, env=env, check=True)
        subprocess.run(["llvm-profdata", "merge", "raw", "-o", "merged"], cwd=folder, check=True)
        export = ["llvm-cov", "export", "--format=lcov", "--instr-profile=merged", str(harness)]
        records = subprocess.check_output(export, cwd=folder, text=True).split("end_of_record")

    lines = missed = 0
    for record in records:
        fields = [line.partition(":") for line in record.split()]
        path = next((value for key, _, value in fields if key == "SF"), "")
        if Path(path).parent.name != "kernels":
            continue
        counts = dict(value.split(",") for key, _, value in fields if key == "DA")
        unreached = [line for line, count in counts.items() if count == "0"]
        lines, missed = lines + len(counts), missed + len(unreached)
        if unreached:
            print(f"{Path(path).name} misses", *unreached)
    print(f"{lines - missed} of {lines} lines, {1 - missed / lines:.1%}")
    return 0 if missed <= 0.05 * lines else 1


if __name__ == "__main__":
    sys.exit(main())
