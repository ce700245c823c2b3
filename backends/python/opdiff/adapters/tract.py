"""tract, the Rust runtime, with its optimiser."""

import tempfile
from importlib.metadata import version

import onnx
import tract

import opdiff
from opdiff import Array
from opdiff.adapters.compilers import CONSTANT_INPUTS, NUMPY_DTYPES, input_names
from opdiff.adapters.errors import GAP, explained_errors

_GAP = rf"{GAP}|tract (can ?not|only|does not)|(must be|expects?|not) (a )?const"


def load(model: onnx.ModelProto) -> opdiff.RunFeed:
    with explained_errors(_GAP), tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        runnable = tract.onnx().load(file.name).into_model().into_runnable()

    def run(inputs: dict[str, Array]) -> list[Array]:
        with explained_errors(_GAP):
            return [y.to_numpy() for y in runnable.run([inputs[x] for x in input_names(model)])]

    return run


def main() -> None:
    opdiff.serve(
        load=load,
        name="tract",
        version=version("tract"),
        dtypes=NUMPY_DTYPES,
        constant_inputs=CONSTANT_INPUTS,
        accepts_untyped_outputs=True,
        forks=True,
    )


if __name__ == "__main__":
    main()
