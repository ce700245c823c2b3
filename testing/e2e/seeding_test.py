import json
import re
import shutil

import pytest

# Mod is wrong for int16 alone, and BitShift for uint64 alone.
PLANTED = ["--backends", "bad=exec:opdiff-planted mod-sign bit-shift-count"]


def write_signature(path, op_type, dtypes):
    def port(name, dtype):
        return {"name": name, "dtype": dtype, "format": "ND", "shape": [-2]}

    combinations = [
        {"inputs": [port("x1", dtype), port("x2", dtype)], "outputs": [port("y", dtype)]}
        for dtype in dtypes
    ]
    path.write_text(json.dumps({"op_type": op_type, "op_list": combinations}))


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    return tmp_path / "corpus"


def fuzz(opdiff, *args):
    """The operators with findings, and what the campaign said."""
    done = opdiff("fuzz", *PLANTED, "--corpus", "corpus", "--cases", 1500, "--seed", 1, *args)
    findings = opdiff.json("findings", "list")
    return {op for finding in findings for op in finding["ops"]}, done.stderr


def test_signatures_alone_keep_a_campaign_to_their_operators_and_types(opdiff, corpus):
    write_signature(corpus / "mod.json", "Mod", ["int32", "int8", "float16", "complex64"])
    faulty, said = fuzz(opdiff)
    assert faulty == set()
    assert re.search(r"Only these operators.*: Mod \(3\)", said)
    assert re.search(r"Unsupported cases, not used: 1, .*complex64", said)


def test_a_fault_in_a_listed_type_is_found_beyond_the_seeds(opdiff, corpus):
    # The signature's own cases have fmod = 1, which the fault leaves right.
    write_signature(corpus / "mod.json", "Mod", ["int32"])
    write_signature(corpus / "other_chip.json", "Mod", ["int16"])
    opdiff("check", "corpus", *PLANTED)
    assert fuzz(opdiff)[0] == {"Mod"}


def test_in_a_mixed_corpus_other_operators_stay_free(opdiff, corpus, seeds):
    write_signature(corpus / "mod.json", "Mod", ["int32"])
    shutil.copy(seeds / "div.case.json", corpus)
    assert fuzz(opdiff, "--ops", "Mod,BitShift,Div")[0] == {"BitShift"}


def test_signatures_with_nothing_to_generate_are_refused(opdiff, corpus):
    write_signature(corpus / "add.json", "Add", ["complex64"])
    write_signature(corpus / "frob.json", "Frob", ["float32"])
    said = opdiff("fuzz", "--corpus", corpus, status=2).stderr
    assert "no type combination that opdiff can generate" in said


def test_the_signature_among_opdiffs_own_seeds_limits_nothing(opdiff):
    done = opdiff("fuzz", "--backends", "highway", "--cases", 100, "--seed", 1)
    assert "signature" not in done.stderr


@pytest.mark.parametrize(
    "name",
    [
        "upsample_nearest3d.cann.json",
        "conv_pool.onnx.txtpb",
        "fill_from.tflite.json",
        "windows.ort.jsonc",
        "gather.tosa.json",
    ],
)
def test_every_dialect_gives_seeds(opdiff, seeds, name):
    done = opdiff("fuzz", "--backends", "highway", "--corpus", seeds / name, "--cases", 100)
    assert int(re.search(r"from (\d+) corpus cases", done.stderr)[1]) > 0
    assert "not used" not in done.stderr


def test_awkward_seeds_are_adapted_or_named(opdiff, corpus):
    def model(opset, op_types, length):
        shape = f"shape {{ dim {{ dim_value: {length} }} dim {{ dim_value: {length} }} }}"
        nodes = "".join(
            f'node {{ op_type: "{op}" input: "t{i}" output: "t{i + 1}" }}'
            for i, op in enumerate(op_types)
        )
        return f"""opset_import {{ version: {opset} }} graph {{ {nodes}
            input {{ name: "t0" type {{ tensor_type {{ elem_type: 1 {shape} }} }} }}
            output {{ name: "t{len(op_types)}" }} }}"""

    (corpus / "large.txt").write_text(model(13, ["Relu"], 600))
    (corpus / "old.txt").write_text(model(1, ["Abs"], 2))
    (corpus / "partly_known.txt").write_text(model(13, ["Abs", "Frob", "Neg"], 2))
    (corpus / "unknown.txt").write_text(model(13, ["Frob"], 2))
    (corpus / "torn.json").write_text('{"op_type": ')
    said = opdiff("fuzz", "--backends", "highway", "--corpus", corpus, "--cases", 100).stderr
    assert "from 4 corpus cases" in said and "1 nodes and subgraphs will be run" in said
    assert re.search(r"adapted: 2, such as .*large.txt", said)
    assert re.search(r"not used: 1, such as .*unknown.txt", said)
    assert re.search(r"Unreadable files, not used: 1, such as .*torn.json", said)
