import subprocess
import sys

import numpy as np
import pytest

from opdiff.testing import assert_op, cases

FAULTY = """
import numpy as np
import opdiff.testing

@opdiff.testing.cases("Abs", count=40)
def test_a_block(case, tmp_path):
    y = np.abs(case.inputs[0])
    if y.size > 300:
        y.flat[-1] = -1
    case.check(y)

class TestMethods:
    @opdiff.testing.cases("Flatten", count=20, large=False)
    def test_an_error(self, case):
        if case.attributes["axis"] < 0:
            raise IndexError("negative axis")
"""


def test_a_failing_case_is_shrunk(tmp_path):
    (tmp_path / "faulty_test.py").write_text(FAULTY)
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and " passed" in done.stdout, done.stdout
    shown = {line.split(": ")[1] for line in done.stdout.splitlines() if "failing case: " in line}
    assert shown == {"Abs(float32[301])", "Flatten(float32[1], axis=-1)"}
    assert "Abs: mismatch: output" in done.stdout and "IndexError: negative axis" in done.stdout


def test_cases_repeat_and_have_the_types_and_sizes_asked_for():
    def types(**arguments):
        return [(x.dtype.name, x.size) for (x,) in (c.inputs for c in cases("Tanh", **arguments))]

    some = types(dtypes=[np.float16, "bfloat16"])
    assert len(some) == 100 and some == types(dtypes=[np.float16, "bfloat16"])
    assert {dtype for dtype, _ in some} == {"float16", "bfloat16"}
    assert max(size for _, size in some) > 10_000
    assert types(count=9) != types(count=9, seed=1)


@pytest.mark.parametrize("op", ["Conv", "LayerNormalization", "And", "com.microsoft.BiasGelu"])
def test_other_operators(op):
    assert {case.op_type for case in cases(op, count=10)} == {op}


@cases("Concat", count=30)
def test_a_case_suits_assert_op(case):
    got = np.concatenate(case.inputs, case.attributes["axis"])
    assert_op(case.op_type, case.inputs, got, **case.attributes)


def test_what_cannot_be_generated_is_an_error():
    for op, arguments in [("Sofmax", {}), ("Softmax", {"dtypes": ["int8"]}), ("Abs", {"count": 0})]:
        with pytest.raises(ValueError):
            cases(op, **arguments)
