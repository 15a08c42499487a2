import pytest

from tests.support import neighbours
from tests.support.release import Release
from tests.support.team import Team


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with neighbours.ecosystem(tmp_path_factory.mktemp("plane")) as running:
        yield running


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory, request):
    """Installed with the test module's VALUES, if it has any."""
    made = Release(plane, tmp_path_factory.mktemp("release"))
    try:
        yield made.install({"replicas": 1, "workers": 1} | getattr(request.module, "VALUES", {}))
    finally:
        made.remove()


@pytest.fixture
def team(release):
    made = Team(release)
    yield made
    made.remove()
