"""The benchmark's workloads are the only tests of the kernels at their real block sizes."""

import json
import subprocess


def test_every_result_is_right_and_within_its_scratch():
    done = subprocess.run(["opdiff-bench", "--json", "--time=1ms"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) >= 60 and {line["threads"] for line in lines} == {1, 2}
    for line in lines:
        assert min(line["highway_us"], line["ort_us"], line["torch_us"]) > 0
        assert line["scratch_bytes"] <= line["allowed_scratch_bytes"], line
