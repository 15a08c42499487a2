"""The relay: the delay from a stand-in to its real object, for one job and for many at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.support import kuberay
from tests.support.control_plane import ControlPlane
from tests.support.objects import cluster, policy
from tests.support.processes import wait_for
from tests.support.release import Release

BURST_JOBS = 500
_JOBS = "/apis/ray.io/v1/namespaces/{}/rayjobs"


def measure(folder: Path) -> dict[str, float]:
    folder.mkdir()
    with ExitStack() as cleanup:
        plane = ControlPlane(folder)
        cleanup.callback(plane.stop)
        plane.start()
        for definition in kuberay.minimal_definitions():
            plane.create(definition)
        source, target = plane.namespace(), plane.namespace()
        sending = policy({"match": {"namespaces": [source]}, "targetNamespace": target})
        release = Release(plane, folder)
        cleanup.callback(release.remove)
        release.install({"replicas": 1, "relay": {"enabled": True}, "policies": {"default.yaml": sending}})
        relay = release.start_relay()

        def submit(name: str) -> None:
            plane.call("POST", _JOBS.format(source), cluster(kind="RayJob", name=name))

        delays = []
        for number in range(21):
            submit(f"single-{number}")
            started = time.perf_counter()
            while not plane.send("GET", f"{_JOBS.format(target)}/single-{number}").ok:
                time.sleep(0.002)
            delays.append(time.perf_counter() - started)
            time.sleep(0.2)
        started, total = time.perf_counter(), len(delays) + BURST_JOBS
        with ThreadPoolExecutor(50) as pool:
            list(pool.map(submit, (f"burst-{number}" for number in range(BURST_JOBS))))
        submitted = time.perf_counter() - started
        wait_for(lambda: relay.metric("raypolicy_relay_actions_total", action="created") == total, "the real jobs")
        seconds = time.perf_counter() - started
        assert len(plane.call("GET", _JOBS.format(target))["items"]) == total
        return {"delay_ms": median(delays) * 1000, "submitted": submitted, "burst": seconds}
