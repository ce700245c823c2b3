"""Compares a campaign against ONNX Runtime, on one core, with a loop that only runs its cases.

./dev build opdiff opdiff-bare-ort
./dev exec python -m benchmarks.campaign_rate

Each campaign runs twice with one seed: through a proxy that records its cases, and then timed.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from opdiff import v1

BIN = Path(__file__).resolve().parent.parent / "build" / "bin"
# Triage sends fewer cases at a time.
LEAST_BATCH = 8


def record(path: Path) -> None:
    """Serves ONNX Runtime, and appends each batch that it survives to the file."""
    outer = os.environ["OPDIFF_LISTEN"]
    inner = f"{outer}-inner"
    runtime = subprocess.Popen([BIN / "opdiff-ort"], env={**os.environ, "OPDIFF_LISTEN": inner})
    channel = grpc.insecure_channel(inner, [("grpc.initial_reconnect_backoff_ms", 20)])
    grpc.channel_ready_future(channel).result()

    def forward(method: str) -> Any:
        def call(request: bytes, _: Any) -> Any:
            try:
                response = channel.unary_unary(f"/opdiff.v1.Backend/{method}")(request)
            except grpc.RpcError:
                os._exit(128 - runtime.wait())
            if method == "Run" and len(v1.RunRequest.FromString(request).cases) >= LEAST_BATCH:
                with path.open("ab") as file:
                    file.write(request)
            return response

        return grpc.unary_unary_rpc_method_handler(call)

    methods = {method: forward(method) for method in ("Describe", "Run")}
    handler = grpc.method_handlers_generic_handler("opdiff.v1.Backend", methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    server.add_insecure_port(outer)
    server.start()
    server.wait_for_termination()


def fuzz(state: Path, backend: str, nodes: int, cases: int) -> Any:
    flags = ["--backends", backend, "--max-nodes", str(nodes), "--cases", str(cases), "--seed", "1"]
    command = [str(BIN / "opdiff"), "fuzz", "--state", str(state), "--json", *flags]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=30_000, help="in each campaign [30000]")
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.record:
        record(args.record)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    shares = []
    print("nodes  campaign/s  bare/s  share  mean input elements  mean output elements")
    for nodes in 1, 5:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            proxy = f"ort=exec:{sys.executable} -m benchmarks.campaign_rate --record {folder}/cases"
            fuzz(folder / "recorded", proxy, nodes, args.cases)
            run = fuzz(folder / "timed", "ort", nodes, args.cases)
            bare = float(subprocess.check_output([BIN / "opdiff-bare-ort", folder / "cases"]))
            cases = v1.RunRequest.FromString((folder / "cases").read_bytes()).cases
        inputs = sum(math.prod(one.dims) for case in cases for one in case.inputs) / len(cases)
        rate, outputs = run["cases"] / run["seconds"], run["output_elements"] / run["cases"]
        shares.append(rate / bare)
        row = f"{nodes:5} {rate:11.0f} {bare:7.0f} {shares[-1]:6.0%} {inputs:20.0f} {outputs:21.0f}"
        print(row, flush=True)
    return 0 if min(shares) >= 0.4 else 1


if __name__ == "__main__":
    sys.exit(main())
