"""Serves a function as the gRPC service `Backend`."""

import faulthandler
import hmac
import os
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from typing_extensions import Unpack

from opdiff import v1
from opdiff.backend import Load, Run, run_case
from opdiff.description import Description, declare
from opdiff.forking import Forks, RunnerFor
from opdiff.memory import FilledMemory, can_fill
from opdiff.network import clean_token, is_local

_MAX_REQUEST_BYTES = (1 << 31) - 1  # Protobuf's limit.
_STDERR = 2  # sys.stderr may have been replaced by an object without a descriptor.


class _Call:
    """A call of Run, which is over when it is answered, cancelled or past its deadline."""

    def __init__(self, request: Any) -> None:
        self.request = request
        self.response = v1.RunResponse()
        self.over = threading.Event()

    def answer(self, run: Callable[[Any], Any]) -> None:
        results = [run(case) for case in self.request.cases if not self.over.is_set()]
        self.response = v1.RunResponse(results=results)
        self.over.set()


def _handler(behaviour: Any, request: Any, response: Any) -> Any:
    return grpc.unary_unary_rpc_method_handler(
        behaviour, request.FromString, response.SerializeToString
    )


class _TokenCheck(grpc.ServerInterceptor):  # type: ignore[misc]
    """Refuses a call on its headers, before its request is read."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        header = dict(handler_call_details.invocation_metadata).get("authorization", "")
        scheme, _, token = header.partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._token):
            return continuation(handler_call_details)
        return grpc.stream_unary_rpc_method_handler(
            lambda _, context: context.abort(
                grpc.StatusCode.UNAUTHENTICATED, "the backend demands its token"
            )
        )


def _check_exposure(address: str, tls: bool, token: bool, insecure: bool) -> str:
    """Exits if the address needs what the server lacks. Returns a warning, or nothing."""
    needs = {"TLS (tls_cert= and tls_key=)": tls, "a token (token=)": token}
    lacking = " and ".join(name for name, given in needs.items() if not given)
    if is_local(address) or not lacking:
        return ""
    if insecure or os.environ.get("OPDIFF_LISTEN_INSECURE") == "1":
        return f"warning: listening beyond loopback without {lacking}"
    raise SystemExit(
        f"{address}: listening beyond loopback needs {lacking}, or else insecure=True "
        "or OPDIFF_LISTEN_INSECURE=1"
    )


def serve(
    run: Run | None = None,
    *,
    load: Load | None = None,
    address: str | None = None,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    token: str | None = None,
    insecure: bool = False,
    forks: bool = False,
    **description: Unpack[Description],
) -> None:
    """Serves `run` until interrupted, at $OPDIFF_LISTEN or else at `address`.

    In place of `run`, `load` takes a model and returns a function that runs it on one feed.

    Beyond loopback it needs the PEM files `tls_cert` and `tls_key`, and a `token` that callers
    must send, or else `insecure`. A Unix socket in $OPDIFF_LISTEN is private, and has neither.

    Either gets one case at a time, on the calling thread, so it may use a device context that
    belongs to that thread. With `forks` it runs in a fork of this process instead, so a crash costs
    milliseconds; that suits a runtime that has started no thread and opened no device so far.
    """
    function, described = declare(run, load, description)
    described.fills_memory = description.get("fills_memory", True) and can_fill()

    def runner_for(request: Any) -> Callable[[Any], Any]:
        memory = FilledMemory(request) if described.fills_memory else None
        return lambda case: run_case(function, case, request.want_features, memory)

    listen(described, runner_for, address, tls_cert, tls_key, token, insecure, forks)


def listen(
    described: Any,
    runner_for: RunnerFor,
    address: str | None,
    tls_cert: str | os.PathLike[str] | None,
    tls_key: str | os.PathLike[str] | None,
    token: str | None,
    insecure: bool,
    forks: bool,
) -> None:
    supervised = os.environ.get("OPDIFF_LISTEN")
    address = supervised or address
    if not address:
        raise SystemExit(
            f"opdiff.serve has no address. Let opdiff start this program, with --backends "
            f"'{described.name}=exec:COMMAND', or pass address=\"127.0.0.1:PORT\"."
        )
    if (tls_cert is None) != (tls_key is None):
        raise ValueError("found one of tls_cert and tls_key; expected both or neither")
    if supervised and supervised.startswith("unix:"):
        tls_cert = tls_key = token = None
    token = clean_token(token)
    warning = _check_exposure(address, tls_cert is not None, bool(token), insecure)
    if not faulthandler.is_enabled():
        faulthandler.enable(_STDERR, all_threads=False)
    if forks:
        runner_for = Forks(runner_for)
    calls: queue.SimpleQueue[_Call] = queue.SimpleQueue()

    def enqueue(request: Any, context: grpc.ServicerContext) -> Any:
        call = _Call(request)
        if context.add_callback(call.over.set):
            calls.put(call)
            call.over.wait()
        return call.response

    methods = {
        "Describe": _handler(lambda *_: described, v1.DescribeRequest, v1.DescribeResponse),
        "Run": _handler(enqueue, v1.RunRequest, v1.RunResponse),
    }
    server = grpc.server(
        ThreadPoolExecutor(32),
        [grpc.method_handlers_generic_handler(v1.Backend.full_name, methods)],
        interceptors=[_TokenCheck(token)] if token else [],
        # With SO_REUSEPORT, a forgotten older server would silently take half of the calls.
        options=[("grpc.max_receive_message_length", _MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)],
    )
    if tls_cert is None or tls_key is None:
        scheme, port = "grpc", server.add_insecure_port(address)
    else:
        identity = Path(tls_key).read_bytes(), Path(tls_cert).read_bytes()
        credentials = grpc.ssl_server_credentials([identity])
        scheme, port = "grpcs", server.add_secure_port(address, credentials)
    server.start()
    if not supervised:
        bound = address if address.startswith("unix") else f"{address.rpartition(':')[0]}:{port}"
        print(f"{described.name} {described.version} at {scheme}://{bound}", file=sys.stderr)
    if warning:
        print(warning, file=sys.stderr)
    try:
        while True:
            call = calls.get()
            call.answer(runner_for(call.request))
    except KeyboardInterrupt:
        pass
    finally:
        server.stop(None).wait()
