"""Known bytes in and around arrays, so that a fault with memory repeats and can be named."""

import ctypes
import functools
import importlib
import os
import platform
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from opdiff.tensors import Array

_BORDER_BYTES = 256
_ALIGNMENT = 64
_M_PERTURB = -6
# With this alignment, glibc cuts even a small block from one that is too large for its cache.
_UNCACHED_ALIGNMENT = 1024

# Positions in NumPy's table of C functions, which are the same in every release.
_SET_HANDLER, _GET_HANDLER = 304, 305
_CAPSULE_NAME = b"mem_handler"


class _Handler(ctypes.Structure):
    """NumPy's PyDataMem_Handler."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, ctypes.c_void_p) for name in ("ctx", "malloc", "calloc", "realloc", "free")),
    )


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def can_fill() -> bool:
    """False under AddressSanitizer, from which borders would hide a fault."""
    return not hasattr(_glibc(), "__asan_init")


@functools.cache
def _uncached_handler(glibc: ctypes.CDLL) -> tuple[Callable[[Any], Any], Any] | None:
    """NumPy's function that sets an allocator, and one that passes by the caches of small blocks.

    A block from NumPy's cache, or from malloc's, is not filled.
    """
    # NumPy may free through Python's raw allocator, which is otherwise the C library's.
    if (
        sys.flags.dev_mode
        or "PYTHONMALLOC" in os.environ
        or sysconfig.get_config_var("Py_GIL_DISABLED")
    ):
        return None
    obj, pointer, text = ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p
    function = ctypes.PYFUNCTYPE
    contents = function(pointer, obj, text)(("PyCapsule_GetPointer", ctypes.pythonapi))
    new_capsule = function(obj, pointer, text, pointer)(("PyCapsule_New", ctypes.pythonapi))
    core = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    api = importlib.import_module(f"{core}._multiarray_umath")._ARRAY_API
    table = ctypes.cast(contents(api, None), ctypes.POINTER(pointer))
    usual = _Handler.from_address(contents(function(obj)(table[_GET_HANDLER])(), _CAPSULE_NAME))
    if usual.name != b"default_allocator":
        return None
    # NumPy calls malloc(ctx, size), which here is memalign(alignment, size). Arrays use the handler
    # until Python has exited, so it is never freed.
    address = function(pointer, ctypes.c_size_t)(("malloc", glibc))(ctypes.sizeof(usual))
    ctypes.memmove(address, ctypes.byref(usual), ctypes.sizeof(usual))
    handler = _Handler.from_address(address)
    handler.name, handler.ctx = _CAPSULE_NAME, _UNCACHED_ALIGNMENT
    handler.malloc = ctypes.cast(glibc.memalign, pointer)
    # The capsule does not copy its name, so it gets the one at the start of the handler.
    capsule = new_capsule(address, ctypes.cast(address, text), None)
    return function(obj, obj)(table[_SET_HANDLER]), capsule


class FilledMemory:
    """The fills of a `v1.RunRequest`. The usual ones give 1.5e16 and NaN as float32."""

    def __init__(self, request: Any) -> None:
        self._fresh = request.fresh_fill % 256 if request.HasField("fresh_fill") else 0x5A
        self._border = request.border_fill % 256 if request.HasField("border_fill") else 0xFF
        self._inputs: list[tuple[str, Array, Array]] = []

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Has glibc fill new blocks, and so the new arrays of this thread."""
        if (glibc := _glibc()) is None:
            yield
            return
        set_handler, handler = _uncached_handler(glibc) or (lambda _: None, None)
        previous = set_handler(handler)
        # glibc fills with the complement of the low byte, and takes 0 to mean no filling.
        glibc.mallopt(_M_PERTURB, 0x100 | self._fresh ^ 0xFF)
        try:
            yield
        finally:
            glibc.mallopt(_M_PERTURB, 0)
            set_handler(previous)

    def within_borders(self, name: str, array: Array) -> Array:
        """A copy of an input, with the border's byte on both sides."""
        block = np.full(array.nbytes + 2 * _BORDER_BYTES + _ALIGNMENT, self._border, np.uint8)
        start = _BORDER_BYTES + -block.ctypes.data % _ALIGNMENT
        self._inputs.append((name, block[:start], block[start + array.nbytes :]))
        copy: Array = np.ndarray(array.shape, array.dtype, block.data, start)
        copy[...] = array
        return copy

    def stray_write(self) -> str:
        """Describes a write to a border of the inputs since the last call. Empty for none."""
        inputs, self._inputs = self._inputs, []
        for name, before, after in inputs:
            for border, place in (before, "before the start"), (after, "past the end"):
                if border.tobytes().count(self._border) != border.size:
                    return f"out-of-bounds write {place} of input '{name}'"
        return ""
