"""The relay's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge

REGISTRY = CollectorRegistry()
ACTIONS = Counter("raypolicy_relay_actions", "What the relay has done", ("kind", "action"), registry=REGISTRY)
WAITING = Gauge("raypolicy_relay_waiting", "Stand-ins that wait for their turn or for another try", registry=REGISTRY)
STATE_AGE = Gauge(
    "raypolicy_relay_state_age_seconds", "Time since the API server confirmed every watch", registry=REGISTRY
)
DROPPED_LINES = Counter("raypolicy_log_lines_dropped", "Lines that the log's reader had no room for", registry=REGISTRY)
