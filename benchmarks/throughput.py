"""Reviews a second, latency and memory on one core, with the load generator on another."""

import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import peers
from tests.support.tools import tool

CONNECTIONS = 16
SOAK_REVIEWS = 200_000


def measure(
    folder: Path, bodies: list[str], *, rounds: int, seconds: int, platform: str = "nvidia", soak: int = SOAK_REVIEWS
) -> dict:
    server_core, load_core, *_ = sorted(os.sched_getaffinity(0))
    reviews = folder / "reviews.jsonl"
    reviews.write_text("\n".join(bodies))

    def load(server) -> dict:
        flags = ["--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}s"]
        script = ["--script", Path(__file__).with_name("load.lua"), server.review_url, "--", reviews]
        output = subprocess.run(
            [*peers.pinned(load_core), tool("wrk"), *flags, *script], capture_output=True, check=True
        )
        result = json.loads(output.stdout.splitlines()[-1])
        assert result["errors"] == 0, result
        return result

    with ExitStack() as stack:
        ours = peers.start_raypolicy(folder / f"pinned-{platform}", core=server_core, workers=1, platform=platform)
        stack.callback(ours.kill)
        opa = peers.start_opa(folder / f"pinned-opa-{platform}", core=server_core, platform=platform)
        stack.callback(opa.kill)
        (worker,) = ours.workers()
        load(opa)
        answered, warm_mib = load(ours)["requests"], _resident_mib(worker)
        runs = {"raypolicy": [], "opa": []}
        for _ in range(rounds):
            runs["raypolicy"].append(load(ours))
            runs["opa"].append(load(opa) | {"mib": _resident_mib(opa.popen.pid)})
        soaked = sum(run["requests"] for run in runs["raypolicy"])
        while soaked < soak:
            soaked += load(ours)["requests"]
        # A refusal is a 200 too, so wrk alone cannot tell that the work was done.
        assert ours.metric("raypolicy_review_duration_seconds_count", result="patched") >= answered + soaked
        return {
            "rate": {name: median(run["requests"] / run["seconds"] for run in each) for name, each in runs.items()},
            "p99_ms": {name: median(run["p99_ms"] for run in each) for name, each in runs.items()},
            "mib": {"raypolicy": _resident_mib(worker), "opa": median(run["mib"] for run in runs["opa"])},
            "warm_mib": warm_mib,
            "soaked": soaked,
        }


def _resident_mib(pid: int) -> float:
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
