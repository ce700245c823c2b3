"""What tests have in hand, as numpy arrays. PyTorch is never imported here."""

import sys
from typing import Any

import numpy as np

from opdiff.tensors import Array


def is_torch(value: object, kind: str = "Tensor") -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, getattr(torch, kind))


def is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or is_torch(value)


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    found: np.dtype[Any] = np.dtype(
        str(dtype).removeprefix("torch.") if is_torch(dtype, "dtype") else dtype
    )
    return found


def _from_torch(tensor: Any) -> Array:
    dtype = numpy_dtype(tensor.dtype)
    tensor = tensor.detach().cpu().resolve_neg()
    if dtype.type.__module__ != "numpy":  # The bits of a type that only ml_dtypes has.
        tensor = tensor.view(getattr(sys.modules["torch"], f"int{8 * dtype.itemsize}"))
    array: Array = tensor.numpy().view(dtype)
    return array


def to_array(value: Any, what: str) -> Array:
    """Takes an array or a torch tensor. Python's integers are int64, as shapes and axes are."""
    if is_torch(value):
        return _from_torch(value)
    if is_tensor(value):
        return np.asarray(value)
    if isinstance(value, int | list | tuple):
        array = np.asarray(value)
        if array.dtype.kind in "bi" or array.size == 0:
            return array if array.dtype == bool else array.astype(np.int64)
    raise TypeError(
        f"{what} is a {type(value).__name__}, which has no element type; "
        "expected a numpy array or a torch tensor"
    )
