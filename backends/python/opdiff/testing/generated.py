"""Parametrises a pytest test with generated cases of one operator, and shrinks those that fail."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from opdiff import oracle, v1
from opdiff.backend import Unsupported
from opdiff.description import Operator, Precision, describe
from opdiff.tensors import DTYPES, Array, dtype_number, from_tensor
from opdiff.testing.arrays import numpy_dtype
from opdiff.testing.assertions import Unjudged, assert_judged, listed
from opdiff.testing.node_model import fitting_opset, schema_of


def _value(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == attribute.TENSOR:
        return onnx.numpy_helper.to_array(value)
    if attribute.type == attribute.STRINGS:
        return [text.decode() for text in value]
    return value.decode() if isinstance(value, bytes) else value


def _type(x: Array | None) -> str:
    return "None" if x is None else f"{x.dtype}[{','.join(map(str, x.shape))}]"


@dataclass(repr=False, eq=False)
class Case:
    """One node with its data. `attributes` has the specification's defaults too."""

    op_type: str
    opset: int
    # In the operator's order. An omitted one is None, or is left off the end.
    inputs: list[Array | None]
    attributes: dict[str, Any]
    output_count: int
    assignment: Any = field(repr=False)

    @classmethod
    def of(cls, assignment: Any) -> "Case":
        model = onnx.ModelProto.FromString(assignment.model.model)
        (node,) = model.graph.node
        values = {x.name: onnx.numpy_helper.to_array(x).copy() for x in model.graph.initializer}
        values |= {x.name: from_tensor(x) for x in assignment.model.inputs}
        (opset,) = (each.version for each in model.opset_import if each.domain == node.domain)
        schema = None if node.domain else schema_of(node.op_type, opset)
        defaults = [each.default_value for each in schema.attributes.values()] if schema else []
        return cls(
            op_type=f"{node.domain}.{node.op_type}".removeprefix("."),
            opset=opset,
            inputs=[values.get(name) for name in node.input],
            attributes={
                each.name: _value(each) for each in [*defaults, *node.attribute] if each.type
            },
            output_count=len(node.output),
            assignment=assignment,
        )

    def check(self, got: Any, precision: Precision | None = None) -> None:
        """As `assert_op`. Outputs that this case does not ask for are ignored."""
        __tracebackhide__ = True
        graph = onnx.ModelProto.FromString(self.assignment.model.model).graph
        outputs = dict(zip(graph.node[0].output, listed(got, "got"), strict=False))
        wanted = [y for each in graph.output if (y := outputs.get(each.name)) is not None]
        assert_judged(self.op_type, wanted, precision, case=self.assignment.case)

    def __repr__(self) -> str:
        attributes = [f"{name}={value!r}" for name, value in self.attributes.items()]
        return f"{self.op_type}({', '.join([*map(_type, self.inputs), *attributes])})"

    def listing(self) -> str:
        with np.printoptions(threshold=64, floatmode="unique"):
            return "\n".join(
                [repr(self), *(f"inputs[{i}] = {x!r}" for i, x in enumerate(self.inputs))]
            )


def _kind_of(error: BaseException) -> str:
    """What a smaller case must fail with too: the type of the error, and where it was raised."""
    frame = inspect.getinnerframes(error.__traceback__, 0)[-1] if error.__traceback__ else None
    return f"{type(error).__name__} in {frame and frame.function}"


class Cases:
    """Decorates a test that has the parameter `case`. Iterating gives the cases themselves."""

    def __init__(self, description: Any, assignments: Iterable[Any]) -> None:
        self._description = description
        self._assignments = list(assignments)

    def __iter__(self) -> Iterator[Case]:
        return map(Case.of, self._assignments)

    def __call__(self, test: Callable[..., None]) -> Any:
        import pytest

        @functools.wraps(test)
        def run_and_shrink(*args: Any, case: Case, **kwargs: Any) -> None:
            __tracebackhide__ = True

            def run(assignment: Any) -> BaseException | None:
                __tracebackhide__ = True
                try:
                    test(*args, case=Case.of(assignment), **kwargs)
                except (Unsupported, Unjudged) as error:
                    pytest.skip(str(error))
                except (Exception, pytest.fail.Exception) as error:
                    if isinstance(error, pytest.xfail.Exception):
                        raise
                    return error
                return None

            def result_of(assignment: Any) -> Any:
                try:
                    error = run(assignment)
                except (pytest.skip.Exception, pytest.xfail.Exception):
                    return v1.CaseResult(kind="KIND_UNSUPPORTED")
                return _result(error)

            if (error := run(case.assignment)) is None:
                return
            smallest = self._shrink(case.assignment, _result(error), result_of)
            if result_of(smallest) != _result(error):  # The test does not always fail.
                smallest = case.assignment
            else:
                error = run(smallest) or error
            raise AssertionError(
                f"{error}\n\nSmallest failing case: {Case.of(smallest).listing()}"
            ) from error

        every = list(self)
        ids = [f"{i}-{'-'.join(map(_type, case.inputs[:2]))}" for i, case in enumerate(every)]
        return pytest.mark.parametrize("case", every, ids=ids)(run_and_shrink)

    def _shrink(self, assignment: Any, result: Any, result_of: Callable[[Any], Any]) -> Any:
        request = v1.SubmitResultsRequest(
            backend=self._description, results=[{"case": assignment.case, "result": result}]
        )
        return oracle.call(b"S", request, v1.Assignment, ask=result_of)


def _result(error: BaseException | None) -> Any:
    if error is None:
        return v1.CaseResult(kind="KIND_OUTPUTS")
    return v1.CaseResult(kind="KIND_REJECTED", message=_kind_of(error))


def cases(
    op_type: str,
    *,
    count: int = 100,
    dtypes: Iterable[Any] | None = None,
    opset: int | None = None,
    seed: int = 0,
    large: bool = True,
) -> Cases:
    """Generates `count` cases of an ONNX operator, as it is defined at `opset` or at the newest.

    `dtypes` are those of the first input; by default float32 where the operator takes it. With
    `large`, every fifth case has hundreds or thousands of elements along an axis.
    """
    if count < 1:
        raise ValueError(f"count is {count}; expected 1 or more")
    if isinstance(dtypes, str):
        raise TypeError(f"dtypes is the string {dtypes!r}; expected a list")
    domain, _, name = op_type.rpartition(".")
    newest = oracle.opsets()[-1] if domain else opset or fitting_opset(name, frozenset(), None)
    schema = None if domain else schema_of(name, newest)
    if dtypes is None:
        takes_float32 = not schema or (schema.inputs and "tensor(float)" in schema.inputs[0].types)
        dtypes = ["float32"] if takes_float32 else []
    first_types = [numpy_dtype(dtype) for dtype in dtypes]
    ordinary_types = [each for each in DTYPES if dtype_number(each) <= v1.D_TYPE_BFLOAT16]
    description = describe(
        name="test",
        version="0",
        operators=[Operator(name, domain, first_types)],
        dtypes=[*ordinary_types, *first_types],
        oldest_opset=schema.since_version if schema else 0,
        newest_opset=newest,
    )
    request = v1.GenerateRequest(
        backend=description, ops=[op_type], max_nodes=1, seed=seed, count=count
    )
    try:
        response = oracle.call(b"L" if large else b"G", request, v1.GenerateResponse)
    except oracle.Refused as error:
        raise ValueError(f"cannot generate cases of {op_type}: {error}") from None
    return Cases(description, response.assignments)
