"""Checks the third-party files in ../shared/public and prints the figures for each folder.

Usage: ./dev exec python benchmarks/public_files.py [--why] [FOLDER…]
"""

import argparse
import json
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
PUBLIC = ROOT.parent / "shared" / "public"


@dataclass
class Figures:
    """The lines of `opdiff check --json` for one folder, on `highway` and `recorded`."""

    lines: list[dict[str, str]]

    def on(self, backend: str) -> list[dict[str, str]]:
        return [line for line in self.lines if line["backend"] == backend]

    @property
    def cases(self) -> list[dict[str, str]]:
        """A line for each case or unreadable file. One that no backend ran names none."""
        return self.on("highway") + self.on("")

    @property
    def files(self) -> set[str]:
        return {line["file"] for line in self.cases}

    @property
    def passing_cases(self) -> int:
        return sum(line["verdict"] == "pass" for line in self.cases)

    @property
    def passing_files(self) -> int:
        return len(self.files - {line["file"] for line in self.cases if line["verdict"] != "pass"})


def measure(folder: Path, opdiff: Path | str = ROOT / "build" / "bin" / "opdiff") -> Figures:
    command = [str(opdiff), "check", str(folder), "--backends", "highway,recorded", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1, 2) or not done.stdout:
        raise RuntimeError(f"opdiff check {folder} exited {done.returncode}: {done.stderr}")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return Figures([line for line in lines if "verdict" in line])


def tally(lines: list[dict[str, str]]) -> str:
    counts = Counter(line["verdict"] for line in lines)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()) or "none"


def report(name: str, figures: Figures, why: bool) -> None:
    cases, files = len(figures.cases), len(figures.files)
    recorded = [line for line in figures.on("recorded") if line["verdict"] != "unsupported"]
    print(
        f"{name}: {figures.passing_cases} of {cases} cases ({figures.passing_cases / cases:.1%})"
        f" and {figures.passing_files} of {files} files ({figures.passing_files / files:.1%})"
        " pass on highway"
    )
    print(f"  highway: {tally(figures.cases)}")
    print(f"  recorded: {tally(recorded)}")
    if not why:
        return
    reasons = Counter(
        (Path(line["file"]).name, line["backend"] or "-", line["verdict"], line["detail"])
        for line in figures.cases + [one for one in recorded if one["verdict"] != "unjudged"]
        if line["verdict"] != "pass"
    )
    for (file, backend, verdict, detail), count in sorted(reasons.items()):
        print(f"    {file}: {count} {verdict} on {backend}: {detail}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--why", action="store_true", help="list each reason for not passing")
    args = parser.parse_args()
    for folder in args.folders or sorted(path for path in PUBLIC.iterdir() if path.is_dir()):
        report(folder.name, measure(folder), args.why)


if __name__ == "__main__":
    main()
