import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=100, **_COMMON)
settings.register_profile("thorough", derandomize=True, max_examples=600, **_COMMON)
settings.register_profile("random", derandomize=False, max_examples=1500, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    for name in ("KUBECONFIG", "RAYPOLICY_POLICIES"):
        monkeypatch.delenv(name, raising=False)


def pytest_terminal_summary(terminalreporter):
    by_reason = {}
    for report in terminalreporter.stats.get("skipped", ()):
        file, _, reason = report.longrepr
        by_reason.setdefault(reason.removeprefix("Skipped: "), []).append(Path(file).name)
    for reason, files in by_reason.items():
        terminalreporter.write_line(f"Skipped {len(files)} in {', '.join(sorted(set(files)))}: {reason}.", yellow=True)
