import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "planted_faults.py"


def test_subtle_faults_cover_every_family(opdiff):
    # The faults are planted in the Highway kernels, which get control flow unrolled.
    listed = opdiff.json("ops", "--backends", "highway")
    family = {op["name"]: op["family"] for op in listed if op["backends"]}
    rows = map(str.split, subprocess.check_output(["opdiff-planted"], text=True).splitlines())
    subtle = {name: [family[op] for op in ops] for name, kind, *ops in rows if kind != "gross"}
    assert len(subtle) >= 50
    assert {families[-1] for families in subtle.values()} == {*family.values()} - {
        "control",
        "sequence",
    }


def test_the_benchmark_finds_a_fused_pair():
    command = [sys.executable, BENCHMARK, "relu-into-clip", "--seconds", "600"]
    assert "Found 1 of 1" in subprocess.check_output(command, text=True)


def test_a_finding_with_a_session_is_credited_to_its_fault_alone(tmp_path):
    def feed(*values):
        return [{"name": "x", "dtype": "float32", "dims": [2], "data": values}]

    case = {
        "opdiff_case": 1,
        "opsets": {"": 18},
        "inputs": feed(1, 2),
        "nodes": [{"op": "ReduceMean", "inputs": ["x"], "outputs": ["y"]}],
        "outputs": [{"name": "y"}],
        "session": {"earlier_feeds": [{"inputs": feed(3, 4)}]},
    }
    (tmp_path / "given.json").write_text(json.dumps(case))
    benchmark = SimpleNamespace(**runpy.run_path(BENCHMARK.with_name("production_faults.py")))
    faults = benchmark.list_faults("production")
    assert len(faults) == 40
    assert not {*faults} & {*benchmark.list_faults("classic")}

    state = tmp_path / "campaign"
    backend = benchmark.planted("bad", faults)
    benchmark.opdiff(state, "submit", str(tmp_path / "given.json"), "--backends", backend)
    [listed] = benchmark.opdiff(state, "findings", "list")
    finding = benchmark.attribute(listed, faults, state, tmp_path, 0)
    assert finding.faults == ["reduce-mean-accumulator"]
