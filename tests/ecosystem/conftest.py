import pytest

from tests.support import neighbours, network
from tests.support.control_plane import ControlPlane
from tests.support.nodes import add_node
from tests.support.objects import GPU
from tests.support.release import Release
from tests.support.team import EFA, PRODUCT, PRODUCTS, Team, kueue_object


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """One node and one flavor for each of three GPU models. Only a pod that Kueue has admitted gets past the taint."""
    if not network.is_isolated():
        pytest.exit("The operator calls each Ray dashboard, so these need a network of their own: make ecosystem-test")
    network.raise_loopback()
    plane = ControlPlane(tmp_path_factory.mktemp("plane"))
    kubelet = neighbours.Kubelet(plane)
    try:
        plane.start()
        plane.start_scheduler()
        neighbours.start_operator(plane)
        neighbours.start_kueue(plane)
        neighbours.start_controllers(plane)
        kubelet.start()
        add_node(plane, "cpu", {"pool": "system"})
        for name, product in PRODUCTS.items():
            add_node(plane, name, {PRODUCT: product, "zone": "a"}, {GPU: "64", EFA: "64"}, [f"{GPU}=present"])
            tolerations = [{"key": GPU, "operator": "Equal", "value": "present", "effect": "NoSchedule"}]
            spec = {"nodeLabels": {PRODUCT: product}, "tolerations": tolerations}
            plane.create(kueue_object("ResourceFlavor", name, spec=spec))
        plane.create(kueue_object("WorkloadPriorityClass", "urgent", value=100))
        yield plane
    finally:
        kubelet.stopping.set()
        plane.stop()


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
