"""A real server, made-up findings and a real browser, for tests and benchmarks."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from playwright.sync_api import Browser

Message = dict[str, Any]


class Addresses(NamedTuple):
    grpc: str
    url: str
    pid: int


@contextmanager
def serve(
    folder: Path, program: str | Path = "opdiff", flags: Sequence[str] = (), host: str = "127.0.0.1"
) -> Iterator[Addresses]:
    """Runs `opdiff serve` in the folder, on free ports, and gives their loopback addresses."""
    command = [str(program), "serve", "--listen", f"{host}:0", "--http", f"{host}:0", *flags]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            greeting = process.stderr.readline() + process.stderr.readline()
            found = re.fullmatch(r"opdiff: gRPC on (\S+)\nopdiff: dashboard on (\S+)\n", greeting)
            assert found, greeting
            grpc, url = (address.replace(host, "127.0.0.1") for address in found.groups())
            yield Addresses(grpc, url, process.pid)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def call(address: str, method: str, request: Message) -> Any:
    command = ["grpcurl", "-plaintext", "-d", "@", address, f"opdiff.v1.{method}"]
    done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def failure(number: int, *, tensor: str = "x", **finding: Any) -> Message:
    """A failure with a cause of its own and `number` hits. Keywords set fields of its finding."""
    op = ["Abs", "Neg", "Floor"][number % 3]
    return {
        "finding": {
            "backend": ["npu", "gpu"][number % 2],
            "backend_family": f"family{number}",
            "verdict": "VERDICT_MISMATCH",
            "ops": [op],
            "title": f"{op} gives wrong values in trial {number:05}",
            "hits": number,
            **finding,
        },
        "trigger": {"message": f"cause {number}"},
        "example": {
            "opsets": [{"version": 13}],
            "inputs": [{"name": tensor, "dtype": "D_TYPE_FLOAT32", "data": "AADAPw=="}],
            "nodes": [{"op": op, "inputs": [tensor], "outputs": ["y"]}],
            "outputs": [{"name": "y"}],
        },
    }


def report(address: str, failures: list[Message], tallies: list[Message] | None = None) -> Any:
    """Files the failures as a fuzzer would, and returns the ids of their findings."""
    campaign = call(address, "Campaigns/CreateCampaign", {"settings": {"max_nodes": 1}})["id"]
    request = {"campaign_id": campaign, "failures": failures, "tallies": tallies}
    return call(address, "Campaigns/Report", request)["finding_ids"]


@contextmanager
def chromium() -> Iterator["Browser"]:
    """The headless Chromium on PATH."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            # Chromium has no sandbox for root.
            chromium_sandbox=os.geteuid() != 0,
            args=["--disable-background-networking"],
        )
