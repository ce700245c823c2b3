"""Runs cases in forks of the process, so that a crash costs a fork and not a start of Python."""

import os
import re
import signal
import socket
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from opdiff import v1

_LOG_BYTES = 2000
_STACK_START = re.compile(rb"^(thread '.*panicked at|Fatal Python error)", re.MULTILINE)

# Maps a `v1.RunRequest` to a function from each of its cases to a `v1.CaseResult`.
RunnerFor = Callable[[Any], Callable[[Any], Any]]


def _run_cases(runner_for: RunnerFor, calls: Connection, log: int) -> NoReturn:
    try:
        os.dup2(log, 2)
        while True:
            request = v1.RunRequest.FromString(calls.recv_bytes())
            os.ftruncate(log, 0)
            os.lseek(log, 0, os.SEEK_SET)
            calls.send_bytes(runner_for(request)(request.cases[0]).SerializeToString())
    except SystemExit as end:
        os._exit(end.code if isinstance(end.code, int) else 1)
    finally:
        os._exit(1)


def _fork_runners(runner_for: RunnerFor, orders: socket.socket, log: int) -> NoReturn:
    """Forks one for each connection that it is sent, and says how that ended."""
    try:
        while ends := socket.recv_fds(orders, 1, 1)[1]:
            if (runner := os.fork()) == 0:
                orders.close()
                _run_cases(runner_for, Connection(ends[0]), log)
            os.close(ends[0])
            orders.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(runner, 0)[1]))
    finally:
        os._exit(0)


class Forks:
    """A `RunnerFor` that runs another in a fork. Make it before gRPC starts its threads."""

    def __init__(self, runner_for: RunnerFor) -> None:
        self._log, name = tempfile.mkstemp()
        os.unlink(name)
        self._orders, theirs = socket.socketpair()
        if os.fork() == 0:
            self._orders.close()
            _fork_runners(runner_for, theirs, self._log)
        theirs.close()
        self._calls: Connection | None = None

    def __call__(self, request: Any) -> Callable[[Any], Any]:
        settings = {field.name: value for field, value in request.ListFields()}
        return lambda case: self._run(v1.RunRequest(**settings | {"cases": [case]}))

    def _run(self, request: Any) -> Any:
        fresh = self._calls is None
        if self._calls is None:
            ours, theirs = socket.socketpair()
            with theirs:
                socket.send_fds(self._orders, [b"."], [theirs.fileno()])
            self._calls = Connection(ours.detach())
        try:
            self._calls.send_bytes(request.SerializeToString())
            return v1.CaseResult.FromString(self._calls.recv_bytes())
        except (EOFError, OSError):
            self._calls.close()
            self._calls = None
            status = int(self._orders.recv(16))
        # An earlier case may have done the damage.
        return self._crash(status) if fresh else self._run(request)

    def _crash(self, status: int) -> Any:
        log = os.pread(self._log, os.fstat(self._log).st_size, 0)
        log = log.partition(b"\nExtension modules: ")[0]  # Python's report ends with a long list.
        stack = _STACK_START.search(log)
        kept = log[stack.start() :][:_LOG_BYTES] if stack else log[-_LOG_BYTES:]
        ending = (
            f"killed by {signal.Signals(-status).name}"
            if status < 0
            else f"exited with status {status}"
        )
        return v1.CaseResult(
            kind="KIND_CRASH", message=f"{ending}\n{kept.decode(errors='replace')}".strip()
        )
