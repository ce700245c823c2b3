"""The adapters of rewriters and compilers, each on a case it gets right and one it gets wrong."""

import pytest

HEADER = '<ir_version: 10, opset_import: ["": {}]> g '
RIGHT = HEADER.format(19) + (
    "(float[2, 3] x, uint8[2] u) => (float[?, ?] y, uint8[?] v) <float[3] w = {1, 2, 3}>"
    "{ a = Identity(x)  b = Mul(a, w)  y = Softmax(b)  v = Add(u, u) }"
)
PAD_INTO_POOL = HEADER.format(19) + (
    "(float[1, 1, 4] x) => (float[?, ?, ?] y) <int64[6] p = {0, 0, 1, 0, 0, 1}>"
    "{ a = Abs(x)  n = Neg(a)  b = Pad(n, p)  y = MaxPool<kernel_shape = [2]>(b) }"
)
DILATED_CONV = HEADER.format(19) + (
    "(float[1, 1, 5] x) => (float[?, ?, ?] y) <float[1, 1, 2] w = {1, 2}>"
    '{ y = Conv<auto_pad = "SAME_UPPER", dilations = [2]>(x, w) }'
)
UNEVEN_SPLIT = HEADER.format(19) + (
    "(float[3] x) => (float[?] y, float[?] z) { y, z = Split<num_outputs = 2>(x) }"
)


def flags(name):
    return ["--backends", f"{name}=exec:python -m opdiff.adapters.{name}", "--timeout", "60s"]


@pytest.mark.parametrize(
    "name", ["onnxoptimizer", "onnxscript", "onnxsim", "onnxslim", "iree", "tract", "tvm"]
)
def test_an_ordinary_model_passes(opdiff, require, name):
    require(name)
    (opdiff.folder / "m.onnxtxt").write_text(RIGHT)
    assert [line["verdict"] for line in opdiff.json("check", "m.onnxtxt", *flags(name))] == ["pass"]


@pytest.mark.parametrize(
    ("name", "model", "passes"),
    [
        ("onnxoptimizer", PAD_INTO_POOL, ["fuse_pad_into_pool"]),
        ("onnxscript", DILATED_CONV, ["NormalizePadFormatConv"]),
        ("onnxslim", UNEVEN_SPLIT, []),
    ],
    ids=["onnxoptimizer", "onnxscript", "onnxslim"],
)
def test_a_known_defect_is_found_with_its_pass(opdiff, require, name, model, passes):
    require(name)
    (opdiff.folder / "m.onnxtxt").write_text(model)
    [line] = opdiff.filed("m.onnxtxt", *flags(name))
    assert (
        opdiff.json("findings", "show", line["finding"])[0]["explanation"]["passes"][-1:] == passes
    )
