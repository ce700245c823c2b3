"""Compiles proto/ into the package. Descriptors, unlike generated code, suit any protobuf."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DESCRIPTORS = "opdiff/v1.binpb"


class Descriptors(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        if Path(self.root, DESCRIPTORS).exists():  # A source distribution brings them along.
            return
        proto = Path(self.root).parents[1] / "proto"
        out = Path(self.folder.name, "v1.binpb")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--include_imports", f"-o{out}"]
        subprocess.run([*protoc, f"-I{proto}", *proto.glob("opdiff/v1/*.proto")], check=True)
        build_data["force_include"][str(out)] = DESCRIPTORS

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
