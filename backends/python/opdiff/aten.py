"""Calls ATen's operators for the wheel's `torch` backend, which starts this module.

Standard input is a socket. Each request and answer is a line of JSON, followed by as many raw
bytes as its `bytes` says. A request's `do` names a method of `Calls`, which takes its other
fields, and its `free` lists tensors that are no longer needed.
"""

import ctypes
import faulthandler
import itertools
import json
import socket
import sys
import warnings
from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    sys.exit(f"{error}; run `{sys.executable} -m pip install torch`")


class Calls:
    def __init__(self) -> None:
        self.tensors: dict[int, Any] = {}
        self.ids = itertools.count()
        # Those that came with the request, and then those that go with the answer.
        self.bytes = b""

    def version(self) -> dict[str, Any]:
        return {"version": str(torch.__version__)}

    def set_threads(self, count: int) -> dict[str, Any]:
        torch.set_num_threads(count)
        return {}

    def write(self, dtype: str, dims: list[int]) -> dict[str, Any]:
        data, self.bytes = self.bytes, b""
        tensor = torch.empty(dims, dtype=getattr(torch, dtype))
        ctypes.memmove(tensor.data_ptr(), data, len(data))
        return self._keep(tensor)

    def read(self, id: int) -> dict[str, Any]:
        tensor = self.tensors[id].resolve_neg().contiguous()
        self.bytes = ctypes.string_at(tensor.data_ptr(), tensor.nbytes)
        return {"dtype": str(tensor.dtype).removeprefix("torch.")}

    def call(self, name: str, arguments: list[Any]) -> dict[str, Any]:
        base, _, overload = name.partition(".")
        op = getattr(getattr(torch.ops.aten, base, None), overload or "default", None)
        if op is None or len(arguments) > len(op._schema.arguments):
            return {"unsupported": "this release has no such operator"}
        positional, named = [], {}
        for formal, encoded in zip(op._schema.arguments, arguments, strict=False):
            value = self._decode(encoded)
            if torch.is_tensor(value) and "number" in str(formal.type):
                value = value.item()
            if formal.kwarg_only:
                named[formal.name] = value
            else:
                positional.append(value)
        results = op(*positional, **named)
        results = [results] if torch.is_tensor(results) else results
        return {"tensors": [self._keep(tensor) for tensor in results]}

    def _keep(self, tensor: Any) -> dict[str, Any]:
        self.tensors[number := next(self.ids)] = tensor
        return {"id": number, "dims": list(tensor.shape)}

    def _decode(self, value: Any) -> Any:
        match value:
            case {"tensor": number}:
                return self.tensors[number]
            case {"float": text}:
                return float.fromhex(text)
            case {"dtype": name}:
                return getattr(torch, name)
            case list():
                return [self._decode(each) for each in value]
        return value

    def answer(self, do: str, free: list[int], **fields: Any) -> dict[str, Any]:
        for number in free:
            del self.tensors[number]
        try:
            answer: dict[str, Any] = getattr(self, do)(**fields)
        except Exception as error:
            # An argument that Python's binding refuses never reaches a kernel.
            unbound = "Expected a value of type" in str(error) or "Declaration: aten" in str(error)
            gap = isinstance(error, NotImplementedError | OverflowError) or unbound
            return {"unsupported" if gap else "error": str(error).encode(errors="replace").decode()}
        return answer


def main() -> None:
    faulthandler.enable(all_threads=False)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    stream = socket.socket(fileno=0).makefile("rwb")
    calls = Calls()
    with torch.inference_mode():
        while line := stream.readline():
            request = json.loads(line)
            calls.bytes = stream.read(request.pop("bytes"))
            answer = calls.answer(**request) | {"bytes": len(calls.bytes)}
            stream.write(json.dumps(answer).encode() + b"\n" + calls.bytes)
            stream.flush()


if __name__ == "__main__":
    main()
