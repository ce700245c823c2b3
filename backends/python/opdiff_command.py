"""The `opdiff` command of the wheel: starts the program, on the runtimes of this Python.

It lies outside the package, whose import would take longer than many commands do.
"""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path


def folder_of(package: str) -> Path | None:
    """Where a package lies, without importing it."""
    spec = find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def main() -> None:
    runtime = folder_of("onnxruntime")
    libraries = runtime.glob("capi/libonnxruntime.so.*") if runtime else ()
    os.environ["OPDIFF_ORT_LIBRARY"] = str(next(iter(libraries), ""))
    os.environ["OPDIFF_PYTHON"] = sys.executable
    # Python ignores this signal, which the program would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = f"{folder_of('opdiff')}/native/bin/opdiff"
    if not os.path.exists(program):
        sys.exit(f"opdiff: {program} is missing; is another `opdiff` package in $PYTHONPATH?")
    os.execv(program, ["opdiff", *sys.argv[1:]])
