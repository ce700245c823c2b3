"""Compares a campaign against ONNX Runtime, on one core, with a loop that only runs its cases.

./dev build opdiff opdiff-bare-ort
./dev exec python -m benchmarks.campaign_rate [FLAGS FOR opdiff fuzz]

Each campaign runs twice with one seed: through a proxy that records its cases, and then timed.
The first starts from an empty state, and the second from the state that the first has left.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from opdiff import v1

BIN = Path(__file__).resolve().parent.parent / "build" / "bin"
# Triage sends fewer cases at a time. So do a few batches of large cases, which the bare loop then
# lacks, to the campaign's disadvantage.
LEAST_BATCH = 17
GOALS = {"empty": 0.4, "known": 0.6}


def record(path: Path) -> None:
    """Serves ONNX Runtime, and appends the cases of each batch that it survives to the file."""
    outer = os.environ["OPDIFF_LISTEN"]
    inner = f"{outer}-inner"
    runtime = subprocess.Popen([BIN / "opdiff-ort"], env={**os.environ, "OPDIFF_LISTEN": inner})
    unlimited = [("grpc.max_receive_message_length", -1)]
    channel = grpc.insecure_channel(inner, [("grpc.initial_reconnect_backoff_ms", 20), *unlimited])
    grpc.channel_ready_future(channel).result()

    def keep(request: v1.RunRequest, response: v1.RunResponse) -> None:
        pairs = zip(request.cases, response.results, strict=True)
        survived = [case for case, result in pairs if result.kind != v1.CaseResult.KIND_CRASH]
        if len(request.cases) >= LEAST_BATCH:
            with path.open("ab") as file:
                file.write(v1.RunRequest(cases=survived).SerializeToString())

    def forward(method: str) -> Any:
        def call(request: bytes, _: Any) -> Any:
            try:
                response = channel.unary_unary(f"/opdiff.v1.Backend/{method}")(request)
            except grpc.RpcError:
                os._exit(128 - runtime.wait())
            if method == "Run":
                keep(v1.RunRequest.FromString(request), v1.RunResponse.FromString(response))
            return response

        return grpc.unary_unary_rpc_method_handler(call)

    methods = {method: forward(method) for method in ("Describe", "Run")}
    handler = grpc.method_handlers_generic_handler("opdiff.v1.Backend", methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler], options=unlimited)
    server.add_insecure_port(outer)
    server.start()
    server.wait_for_termination()


def fuzz(state: Path, backend: str, flags: list[str]) -> Any:
    command = [str(BIN / "opdiff"), "fuzz", "--state", str(state), "--json", "--backends", backend]
    return json.loads(subprocess.run(command + flags, capture_output=True, check=True).stdout)


def measure(folder: Path, flags: list[str]) -> tuple[Any, float]:
    """Runs a campaign on the folder's state. Returns its summary, and the bare loop's seconds."""
    cases, copy = folder / "cases", folder / "copy"
    cases.unlink(missing_ok=True)
    shutil.rmtree(copy, ignore_errors=True)
    if (folder / "state").exists():
        shutil.copytree(folder / "state", copy)
    fuzz(copy, f"ort=exec:{sys.executable} -m benchmarks.campaign_rate --record {cases}", flags)
    run = fuzz(folder / "state", "ort", flags)
    return run, float(subprocess.check_output([BIN / "opdiff-bare-ort", cases]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=30_000, help="in each campaign [30000]")
    parser.add_argument("--nodes", type=int, nargs="+", default=[1, 5], help="at most [1 5]")
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    args, more = parser.parse_known_args()
    if args.record:
        record(args.record)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    met = True
    print("nodes  state  seconds  shrinking  large  bare  share  without shrinking  unsupported")
    for nodes in args.nodes:
        with tempfile.TemporaryDirectory() as folder:
            for seed, (state, goal) in enumerate(GOALS.items(), 1):
                flags = ["--max-nodes", nodes, "--cases", args.cases, "--seed", seed, *more]
                run, bare = measure(Path(folder), [str(flag) for flag in flags])
                seconds, shrinking = run["seconds"], run["time"]["shrinking"]
                unsupported = run["backends"]["ort"]["unsupported"] / run["cases"]
                met &= bare / (seconds - shrinking) >= goal
                print(
                    f"{nodes:5}  {state:5} {seconds:8.1f} {shrinking:10.1f}",
                    f"{run['time']['large_cases']:6.1f} {bare:5.1f} {bare / seconds:6.0%}",
                    f"{bare / (seconds - shrinking):18.0%} {unsupported:12.0%}",
                    flush=True,
                )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
