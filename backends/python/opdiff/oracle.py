"""Calls the program opdiff-oracle, whose source describes the requests. It is started on demand."""

import atexit
import functools
import os
import shutil
import signal
import struct
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from opdiff import v1

_HEADER = struct.Struct("<cQ")


class Refused(Exception):
    """The oracle has answered with an error."""


def _program() -> Path:
    """That of the wheel, of the checkout, or beside the `opdiff` command."""
    here = Path(__file__).resolve().parent
    folders = [here / "native/bin"]
    if here.parts[-3:-1] == ("backends", "python"):
        folders.append(here.parents[2] / "build/bin")
    if command := shutil.which("opdiff"):
        folders.append(Path(command).resolve().parent)
    for folder in folders:
        if (program := folder / "opdiff-oracle").exists():
            return program
    raise RuntimeError(
        "this opdiff package is only the kit, and has no oracle; install the wheel that "
        "`./dev wheel` builds, or put the `opdiff` command on PATH"
    )


class _Process:
    def __init__(self) -> None:
        pipe = subprocess.PIPE
        # In its own session it outlasts a Ctrl-C that a debugger or a notebook survives.
        self.child = subprocess.Popen([_program()], stdin=pipe, stdout=pipe, start_new_session=True)
        assert self.child.stdin and self.child.stdout
        self.requests, self.answers = self.child.stdin, self.child.stdout
        self.greeting = v1.DescribeResponse.FromString(self.receive()[1])

    def send(self, tag: bytes, message: Any) -> None:
        payload = message.SerializeToString()
        with suppress(BrokenPipeError):  # `receive` says how it ended.
            self.requests.write(_HEADER.pack(tag, len(payload)))
            self.requests.write(payload)
            self.requests.flush()

    def receive(self) -> tuple[bytes, bytes]:
        if len(header := self.answers.read(_HEADER.size)) == _HEADER.size:
            tag, length = _HEADER.unpack(header)
            if len(payload := self.answers.read(length)) == length:
                return tag, payload
        status = self.child.wait()
        ending = signal.Signals(-status).name if status < 0 else f"status {status}"
        raise RuntimeError(f"opdiff-oracle has ended with {ending}")

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        self.answers.close()
        with suppress(BrokenPipeError):
            self.requests.close()


# A call takes one for itself, so threads and the tests that shrinking runs get their own.
_idle: list[_Process] = []
# Those that a forked process has inherited. They remain its parent's.
_inherited: list[_Process] = []


def _disown() -> None:
    _inherited.extend(_idle)
    _idle.clear()


os.register_at_fork(after_in_child=_disown)


@atexit.register
def _close_all() -> None:
    while _idle:
        _idle.pop().close()


@contextmanager
def _process() -> Iterator[_Process]:
    try:
        process = _idle.pop()
    except IndexError:
        process = _Process()
    try:
        yield process
    except BaseException:  # It may be in the middle of a request.
        process.close()
        raise
    _idle.append(process)


def call(
    tag: bytes, request: Any, answer_type: Any, ask: Callable[[Any], Any] | None = None
) -> Any:
    """The answer to a request. `ask` maps each `v1.Assignment` on the way to a `v1.CaseResult`."""
    with _process() as process:
        process.send(tag, request)
        while (frame := process.receive())[0] == b"Q" and ask:
            process.send(b"A", ask(v1.Assignment.FromString(frame[1])))
    if frame[0] != b"A":
        raise Refused(frame[1].decode(errors="replace"))
    return answer_type.FromString(frame[1])


@functools.cache
def opsets() -> range:
    """The standard opsets that the oracle knows."""
    with _process() as process:
        return range(process.greeting.oldest_opset, process.greeting.newest_opset + 1)
