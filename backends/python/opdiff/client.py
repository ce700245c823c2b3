"""A client for the RPCs of an opdiff server."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import onnx
from google.protobuf.message_factory import GetMessageClass
from typing_extensions import Self, Unpack

from opdiff import v1
from opdiff.backend import Load, Loader, Rejected, Run, Unsupported, run_case
from opdiff.description import Description, Precision, declare
from opdiff.network import clean_token, is_local
from opdiff.tensors import Array, from_tensor, to_tensor

_CASES_PER_CALL = 32


@dataclass(frozen=True)
class Judgement:
    """The verdict on one case, such as "pass" or "mismatch", and its finding if it has one."""

    verdict: str
    detail: str
    finding: str = ""
    title: str = ""
    is_new: bool = False


def _judgement(proto: Any, *finding: Any) -> Judgement:
    verdict = v1.Verdict.Name(proto.verdict).removeprefix("VERDICT_").lower()
    return Judgement(verdict, proto.detail, *finding)


class Service:
    """The RPCs of one service. Each takes its request, or that request's fields as keywords."""

    def __init__(self, channel: grpc.Channel, descriptor: Any, **call_options: Any) -> None:
        self._channel = channel
        self._descriptor = descriptor
        self._call_options = call_options

    def __dir__(self) -> list[str]:
        return list(self._descriptor.methods_by_name)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = self._descriptor.methods_by_name.get(name)
        if method is None:
            raise AttributeError(f"{self._descriptor.name} has only {', '.join(dir(self))}")
        request_type = GetMessageClass(method.input_type)
        bind = self._channel.unary_stream if method.server_streaming else self._channel.unary_unary
        stub = bind(
            f"/{self._descriptor.full_name}/{name}",
            request_type.SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )

        def call(request: Any = None, /, **fields: Any) -> Any:
            message = request_type(**fields)
            if request is not None:
                message.MergeFrom(request)
            return stub(message, **self._call_options)

        return call


class Client:
    """A connection to `opdiff serve` at HOST:PORT. A failed call raises `grpc.RpcError`.

    `ca` is a PEM file with the certificate that signed the server's; it implies `tls`, which
    otherwise trusts gRPC's default roots. `timeout` is in seconds, for each call. Without TLS,
    a `token` is sent only to loopback, and never through a proxy.
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        ca: str | os.PathLike[str] | None = None,
        tls: bool = False,
        timeout: float | None = None,
    ) -> None:
        options = [("grpc.max_receive_message_length", -1)]
        token = clean_token(token)
        if is_local(address):
            # Otherwise $http_proxy would carry the call, and its token, off this machine.
            options.append(("grpc.enable_http_proxy", 0))
        if tls or ca is not None:
            roots = None if ca is None else Path(ca).read_bytes()
            # Given an empty file, gRPC would trust the certificates of the system.
            if roots is not None and b"-----BEGIN CERTIFICATE-----" not in roots:
                raise ValueError(f"{ca}: found no certificate; expected one in PEM form")
            credentials = grpc.ssl_channel_credentials(roots)
            self._channel = grpc.secure_channel(address, credentials, options)
        elif token and not is_local(address):
            raise ValueError(
                f"a token is not sent in clear to {address}, which is beyond loopback; "
                "give ca= or tls=True"
            )
        else:
            self._channel = grpc.insecure_channel(address, options)
        metadata = [("authorization", f"Bearer {token}")] if token else []

        def service(descriptor: Any) -> Service:
            return Service(self._channel, descriptor, metadata=metadata, timeout=timeout)

        self.backend = service(v1.Backend)
        self.campaigns = service(v1.Campaigns)
        self.checker = service(v1.Checker)
        self.triage = service(v1.Triage)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(
        self, model: onnx.ModelProto, inputs: Mapping[str, Array], backend: str = "reference"
    ) -> list[Array]:
        """The outputs of one of the server's backends. Raises `Unsupported` or `Rejected`."""
        constants = {tensor.name for tensor in model.graph.initializer}
        names = [value.name for value in model.graph.input if value.name not in constants]
        if set(names) != set(inputs):
            raise ValueError(f"found the inputs {list(inputs)}; the model has {names}")
        case = v1.ModelCase(
            model=model.SerializeToString(), inputs=[to_tensor(inputs[n], n) for n in names]
        )
        (result,) = self.backend.Run(cases=[case], backend=backend).results
        if result.kind == result.KIND_UNSUPPORTED:
            raise Unsupported(result.message)
        if result.kind == result.KIND_REJECTED:
            raise Rejected(result.message)
        if result.kind not in (result.KIND_OUTPUTS, result.KIND_UNSPECIFIED):
            kind = v1.CaseResult.Kind.Name(result.kind).removeprefix("KIND_").lower()
            raise RuntimeError(f"{backend}: {kind}: {result.message}")
        return [from_tensor(tensor) for tensor in result.outputs]

    def judge(
        self, case: Any, outputs: Sequence[Array], precision: Precision | None = None
    ) -> Judgement:
        """Judges outputs that were computed for a `v1.Case`, and files nothing."""
        response = self.checker.Judge(
            case=case,
            outputs=map(to_tensor, outputs),
            precision=(precision or Precision()).to_proto(),
        )
        return _judgement(response.judgement)

    def test_device(
        self,
        run: Run | None = None,
        *,
        load: Load | None = None,
        count: int = 1000,
        seed: int = 0,
        ops: Sequence[str] = (),
        max_nodes: int = 0,
        **description: Unpack[Description],
    ) -> list[Judgement]:
        """Tests a device that the server cannot dial, and returns a judgement for each case.

        Failures are filed as findings, and shrunk by running the simpler variants that the server
        asks for. Those variants are not in the list.
        """
        function, device = declare(run, load, description)
        stream = self.checker.Generate(
            backend=device, count=count, seed=seed, ops=ops, max_nodes=max_nodes
        )
        # Read to the end first, so that a slow device does not hold the call open.
        assignments = [assignment for batch in stream for assignment in batch.assignments]
        judgements = []
        for response in self._submit(function, device, assignments):
            for answer in response.answers:
                finding = answer.finding_id, answer.title, answer.is_new
                judgements.append(_judgement(answer.judgement, *finding))
            follow_ups = list(response.follow_ups)
            while follow_ups:
                responses = self._submit(function, device, follow_ups)
                follow_ups = [simpler for each in responses for simpler in each.follow_ups]
        return judgements

    def _submit(self, run: Run | Loader, device: Any, assignments: Sequence[Any]) -> Iterator[Any]:
        for start in range(0, len(assignments), _CASES_PER_CALL):
            results = [
                v1.SubmitResultsRequest.Result(case=each.case, result=run_case(run, each.model))
                for each in assignments[start : start + _CASES_PER_CALL]
            ]
            yield self.checker.SubmitResults(backend=device, results=results)
