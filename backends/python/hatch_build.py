"""Compiles proto/ into the package, and adds the programs if $OPDIFF_NATIVE names their folder.

Descriptors, unlike generated code, suit any protobuf.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

DESCRIPTORS = "opdiff/v1.binpb"


class Command(MetadataHookInterface):  # type: ignore[misc]
    def update(self, metadata: dict[str, Any]) -> None:
        native = os.environ.get("OPDIFF_NATIVE")
        metadata["scripts"] = {"opdiff": "opdiff_command:main"} if native else {}


class Contents(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        if not Path(self.root, DESCRIPTORS).exists():  # A source distribution brings them along.
            self.add_descriptors(build_data)
        if native := os.environ.get("OPDIFF_NATIVE"):
            build_data["force_include"][native] = "opdiff/native"
            build_data["force_include"]["opdiff_command.py"] = "opdiff_command.py"
            # Earlier wheels of it hold no library that the programs could load.
            build_data["dependencies"].append("onnxruntime>=1.19")
            build_data.update(pure_python=False, tag="py3-none-manylinux_2_34_x86_64")

    def add_descriptors(self, build_data: dict[str, Any]) -> None:
        proto = Path(self.root).parents[1] / "proto"
        out = Path(self.folder.name, "v1.binpb")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--include_imports", f"-o{out}"]
        subprocess.run([*protoc, f"-I{proto}", *proto.glob("opdiff/v1/*.proto")], check=True)
        build_data["force_include"][str(out)] = DESCRIPTORS

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
