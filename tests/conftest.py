import os
import sys

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

pytest.register_assert_rewrite("tests.support")

# The programs that tests start inherit these. Without the first, each start of raypolicy would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ |= {"GOGC": "400", "GOMEMLIMIT": "1500MiB"}
sys.dont_write_bytecode = False

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=100, **_COMMON)
settings.register_profile("thorough", derandomize=True, max_examples=600, **_COMMON)
settings.register_profile("random", derandomize=False, max_examples=1500, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    for name in ("KUBECONFIG", "RAYPOLICY_POLICIES"):
        monkeypatch.delenv(name, raising=False)


def pytest_collection_modifyitems(items):
    """Files with property tests or servers take longest. They start first, so that no shard is left alone with one."""
    with_properties = {item.path for item in items if is_hypothesis_test(item.obj)}
    with_servers = {item.path for item in items if item.path.parent.name in ("api_server", "server")}
    items.sort(key=lambda item: (item.path not in with_properties, item.path not in with_servers))
