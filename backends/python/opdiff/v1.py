"""The messages and enum values of the protobuf package opdiff.v1, such as `v1.CheckRequest`."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


def _descriptors() -> bytes:
    here = Path(__file__).resolve()
    packaged = here.with_suffix(".binpb")
    if packaged.exists():
        return packaged.read_bytes()
    proto = here.parents[3] / "proto"
    with tempfile.NamedTemporaryFile() as out:
        protoc = ["protoc", "--include_imports", f"-o{out.name}", f"-I{proto}"]
        try:
            subprocess.run([*protoc, *proto.glob("opdiff/v1/*.proto")], check=True)
        except FileNotFoundError:
            raise ImportError(
                f"importing opdiff from a checkout needs protoc; or `pip install {here.parents[1]}`"
            ) from None
        return out.read()


def _load() -> dict[str, Any]:
    # A pool of our own cannot clash with code that the program generated from the same files.
    pool = descriptor_pool.DescriptorPool()
    names = {}
    for source in descriptor_pb2.FileDescriptorSet.FromString(_descriptors()).file:
        file = pool.AddSerializedFile(source.SerializeToString())
        if file.package != "opdiff.v1":
            continue
        names.update(file.services_by_name)
        for name, message in file.message_types_by_name.items():
            names[name] = message_factory.GetMessageClass(message)
        for name, enum in file.enum_types_by_name.items():
            names[name] = EnumTypeWrapper(enum)
            names.update({value.name: value.number for value in enum.values})
    return names


_NAMES = _load()


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"opdiff.v1 has no {name}")
    return _NAMES[name]


def __dir__() -> list[str]:
    return list(_NAMES)
