import sys

BACKEND = """
import os, onnx.reference, opdiff
open("starts", "a").write(".")

def run(model, inputs):
    if model.graph.node[0].op_type == "Neg":
        os.write(2, b"thread 'main' panicked at src/neg.rs:1:1:\\nno sign today\\n")
        os.abort()
    return onnx.reference.ReferenceEvaluator(model).run(None, inputs)

opdiff.serve(run, name="b", version="1", operators=["Abs", "Neg"], dtypes=["float32"], forks=True)
"""


def test_crashes_are_found_without_starting_python_again(opdiff):
    (opdiff.folder / "b.py").write_text(BACKEND)
    flags = "--backends", f"b=exec:{sys.executable} b.py", "--max-nodes", 1, "--large-share", 0
    opdiff("fuzz", *flags, "--cases", 200, "--seed", 1)
    [finding] = opdiff.json("findings", "list")
    assert finding["title"] == "b 1: Neg crashes: no sign today"
    assert finding["detail"].startswith("killed by SIGABRT")
    assert len((opdiff.folder / "starts").read_text()) <= 3 < finding["hits"]
