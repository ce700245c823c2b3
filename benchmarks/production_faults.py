"""Runs one campaign against a backend with many planted faults, and says which of them it found.

./dev build opdiff opdiff-planted
./dev exec python benchmarks/production_faults.py [--seconds 300] [--faults classic]
"""

import argparse
import contextlib
import json
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

PROGRAMS = Path(__file__).resolve().parent.parent / "build" / "bin"
GOAL = 0.9
SAMPLE_SECONDS = 0.5
PERIODS = 6
# A race that shows in half of the runs is missed once in a thousand times.
FLAKY_RUNS = 10
FAILURES = {"mismatch", "crash", "timeout", "rejected", "accepted_invalid"}

Line = dict[str, Any]


@dataclass(frozen=True)
class Fault:
    name: str
    kind: str
    op: str


@dataclass
class Finding:
    id: str
    title: str
    # From the start of the campaign.
    seconds: int
    # The faults that alone make its case fail.
    faults: list[str] = field(default_factory=list)
    # What to say if it has none.
    remark: str = ""


def list_faults(which: str) -> list[Fault]:
    flags = ["--production"] if which == "production" else []
    listing = subprocess.check_output([PROGRAMS / "opdiff-planted", *flags], text=True)
    rows = map(str.split, listing.splitlines())
    return [Fault(name, kind, ops[-1]) for name, kind, *ops in rows if kind != "gross"]


def planted(name: str, faults: list[Fault]) -> str:
    command = [str(PROGRAMS / "opdiff-planted"), *(fault.name for fault in faults)]
    return f"{name}=exec:{shlex.join(command)}"


def command(state: Path, *args: str) -> list[str]:
    return [str(PROGRAMS / "opdiff"), *args, "--state", str(state)]


def opdiff(state: Path, *args: str) -> list[Line]:
    done = subprocess.run(command(state, *args, "--json"), capture_output=True, text=True)
    # `check` has a status for its verdicts, which the caller reads from the lines.
    if done.returncode != 0 and not (args[0] == "check" and done.stdout):
        sys.exit(
            f"opdiff {' '.join(args)} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return [json.loads(line) for line in done.stdout.splitlines()]


def resident_mib(job: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [job, *job.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
    return total >> 20


def campaign(faults: list[Fault], seconds: int, seed: int, state: Path) -> tuple[Line, list[int]]:
    """Returns the campaign's summary, and samples of the memory of all its processes."""
    fuzz = ["fuzz", "--backends", planted("bad", faults), "--time", f"{seconds}s"]
    fuzz += ["--seed", str(seed), "--json"]
    memory = []
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        with psutil.Popen(command(state, *fuzz), stdout=out, stderr=log) as job:
            while job.poll() is None:
                memory.append(resident_mib(job))
                time.sleep(SAMPLE_SECONDS)
            status = job.wait()
        out.seek(0)
        log.seek(0)
        if status != 0:
            sys.exit(f"opdiff fuzz ended with {status}:\n{log.read()}")
        return json.load(out), memory


def failing(case: Path, backends: list[str]) -> list[str]:
    """The names of the backends that fail the case."""
    check = ["check", str(case), "--backends", ",".join(backends)]
    lines = opdiff(case.parent / "state", *check)
    return sorted({line["backend"] for line in lines if line.get("verdict") in FAILURES})


def attribute(listed: Line, faults: list[Fault], state: Path, scratch: Path, start: int) -> Finding:
    [shown] = opdiff(state, "findings", "show", listed["id"])
    finding = Finding(shown["id"], shown["title"], int(shown["first_seen"]) - start)
    text = subprocess.check_output(
        command(state, "findings", "show", finding.id, "--case"), text=True
    )
    case = scratch / "case.json"
    # Without a session, `check` would add threads and runs, and so reach other faults.
    case.write_text(json.dumps({"session": {}} | json.loads(text)))
    alone = {fault: planted(fault.name, [fault]) for fault in faults}
    # Each backend is a process, so the faults in operators that the case names are tried first.
    suspects = [backend for fault, backend in alone.items() if f'"{fault.op}"' in text]
    # A fault in another operator shows whether the case fails on this backend for another reason.
    bystander = next(fault for fault in faults if f'"{fault.op}"' not in text)
    failed = failing(case, ["highway", planted("control", [bystander]), *suspects])
    for _ in range(FLAKY_RUNS - 1):
        if suspects and not failed:
            failed = failing(case, suspects)
    if "highway" in failed or "control" in failed:
        finding.remark = "fails without any fault"
    elif not failed and not failing(case, [planted("all", faults)]):
        finding.remark = "does not fail again"
    else:
        finding.faults = failed or failing(case, list(alone.values()))
        finding.remark = "fails only with several faults"
    return finding


def report(faults: list[Fault], findings: list[Finding]) -> float:
    """Prints each fault's first finding, and returns the share of the faults that have one."""
    row = "{:<26}{:<15}{:>7}{:>10}  {}".format
    print(row("FAULT", "KIND", "SECONDS", "FINDINGS", "FIRST FINDING"))
    found = 0
    for fault in faults:
        own = [finding for finding in findings if fault.name in finding.faults]
        if first := min(own, key=lambda finding: finding.seconds, default=None):
            found += 1
            print(row(fault.name, fault.kind, first.seconds, len(own), first.title))
        else:
            print(row(fault.name, fault.kind, "-", 0, "NOT FOUND"))
    unexplained = [finding for finding in findings if not finding.faults]
    print(f"\nFindings that no fault explains: {len(unexplained)} of {len(findings)}")
    for finding in unexplained:
        print(f"  {finding.id}  {finding.title} ({finding.remark})")
    print(f"Found {found} of {len(faults)} ({found / len(faults):.1%}); the goal is {GOAL:.0%}.")
    return found / len(faults)


def report_memory(samples: list[int]) -> None:
    size = -(-len(samples) // PERIODS)
    peaks = [max(samples[start : start + size]) for start in range(0, len(samples), size)]
    trend = " ".join(map(str, peaks))
    print(f"Memory: peak {max(peaks)} MiB; in each {size * SAMPLE_SECONDS:g} s: {trend}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=int, default=300, help="the length of the campaign [300]")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--state", type=Path, help="a new folder in which to keep the findings")
    parser.add_argument(
        "--faults",
        choices=("production", "classic"),
        default="production",
        help="those that need a size or a session [default], or those of planted_faults.py",
    )
    args = parser.parse_args()
    if not all((PROGRAMS / name).exists() for name in ("opdiff", "opdiff-planted")):
        parser.error("first run ./dev build opdiff opdiff-planted")
    if args.state and args.state.exists() and any(args.state.iterdir()):
        parser.error(f"{args.state} is not empty, and the campaign must start from nothing")

    faults = list_faults(args.faults)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        state = args.state or scratch / "campaign"
        start = int(time.time())
        summary, memory = campaign(faults, args.seconds, args.seed, state)
        print(f"{summary['cases']} cases in {time.time() - start:.0f} s", flush=True)
        findings = [
            attribute(listed, faults, state, scratch, start)
            for listed in opdiff(state, "findings", "list")
            if listed["verdict"] != "disputed"
        ]
    share = report(faults, findings)
    report_memory(memory)
    return 0 if share >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
