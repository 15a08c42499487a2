"""Prometheus metrics, summed over the processes. PROMETHEUS_MULTIPROC_DIR must be set before this is imported."""

from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)

_DECISIONS = Counter(
    "raypolicy_decisions", "Decisions, once for each role and matching policy", ("kind", "role", "policy", "result")
)
_DURATION = Histogram("raypolicy_review_duration_seconds", "Time to answer a review", ("result",), buckets=_BUCKETS)
BAD_REQUESTS = Counter("raypolicy_bad_requests", "Requests that were no AdmissionReview", ("status",))
POLICY_REVISION = Gauge(
    "raypolicy_policy_revision", "Workers that serve this revision", ("revision",), multiprocess_mode="livesum"
)
POLICY_LOAD_ERRORS = Counter("raypolicy_policy_load_errors", "Policy edits that could not be loaded")
POLICY_STALE = Gauge(
    "raypolicy_policy_stale", "1 while the policy files are broken and older ones serve", multiprocess_mode="livemax"
)
CERTIFICATE_EXPIRY = Gauge(
    "raypolicy_certificate_expiry_timestamp_seconds", "When the served certificate ends", multiprocess_mode="livemax"
)


@lru_cache(maxsize=8192)
def decisions(kind: str, role: str, policy: str, result: str) -> Counter:
    return _DECISIONS.labels(kind, role, policy, result)


@lru_cache(maxsize=8)
def duration(result: str) -> Histogram:
    return _DURATION.labels(result)


# An alert on increase() misses the first error unless the series starts at zero.
duration("error")


def exposition() -> bytes:
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def forget_process(pid: int) -> None:
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
