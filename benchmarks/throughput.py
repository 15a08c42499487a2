"""Reviews a second, latency and memory on one core, with the load generator on another."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from benchmarks import peers
from benchmarks.workload import GROUP_SIZE
from tests.support.tools import tool

CONNECTIONS = 16
SOAK_REVIEWS = 200_000


def measure(
    folder: Path,
    bodies: list[str],
    *,
    rounds: int,
    seconds: int,
    platform: str = "nvidia",
    soak: int = SOAK_REVIEWS,
    start_peer: Callable = peers.start_opa,
) -> dict:
    server_core, load_core, *_ = sorted(os.sched_getaffinity(0))
    folder = Path(mkdtemp(dir=folder))
    reviews = folder / "reviews.jsonl"
    reviews.write_text("\n".join(bodies))

    def load(server) -> dict:
        flags = ["--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}s", "--timeout=10s"]
        script = ["--script", Path(__file__).with_name("load.lua"), server.review_url, "--", reviews]
        output = subprocess.run(
            [*peers.pinned(load_core), tool("wrk"), *flags, *script], capture_output=True, check=True
        )
        result = json.loads(output.stdout.splitlines()[-1])
        assert result["errors"] == 0, result
        return result

    with ExitStack() as stack:
        ours = peers.start_raypolicy(folder / "raypolicy", core=server_core, workers=1, platform=platform)
        stack.callback(ours.kill)
        peer = start_peer(folder / "peer", core=server_core, platform=platform)
        stack.callback(peer.kill)
        # A refusal is a 200 too, so wrk alone cannot tell that the work was done.
        assert b"affinity" in peers.patch_from(peer, bodies[0])
        (worker,) = ours.workers()
        load(peer)
        answered, warm_mib = load(ours)["requests"], _resident_mib(worker)
        runs = {"raypolicy": [], "peer": []}
        for _ in range(rounds):
            runs["raypolicy"].append(load(ours))
            runs["peer"].append(load(peer) | {"mib": _resident_mib(peer.popen.pid)})
        soaked = sum(run["requests"] for run in runs["raypolicy"])
        while soaked < soak:
            soaked += load(ours)["requests"]
        patched = ours.metric("raypolicy_review_duration_seconds_count", result="patched")
        assert patched >= answered + soaked
        # No review may come from the cache if all differ, and the first of each group must not.
        cached = ours.metric("raypolicy_cached_answers_total") / patched
        assert 0.98 < cached <= 1 - 1 / GROUP_SIZE if len(bodies) == GROUP_SIZE else cached == 0, cached
        return {
            "rate": {name: median(run["requests"] / run["seconds"] for run in each) for name, each in runs.items()},
            "p99_ms": {name: median(run["p99_ms"] for run in each) for name, each in runs.items()},
            "mib": {"raypolicy": _resident_mib(worker), "peer": median(run["mib"] for run in runs["peer"])},
            "warm_mib": warm_mib,
            "soaked": soaked,
        }


def _resident_mib(pid: int) -> float:
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
