"""Hand-made nodes, and what the real scheduler does with a pod."""

from tests.support.processes import wait_for


def add_node(plane, name, labels=None, resources=None, taints=()):
    """A taint is `key=value`, with the effect NoSchedule."""
    capacity = {"cpu": "128", "memory": "1Ti", "ephemeral-storage": "1Ti", "pods": "110"} | (resources or {})
    status = {"capacity": capacity, "allocatable": capacity}
    node = plane.create(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}
    )
    # This also drops the not-ready taint that every new node gets.
    written = [dict(zip(("key", "value", "effect"), (*each.split("="), "NoSchedule"), strict=True)) for each in taints]
    return plane.patch(node, {"spec": {"taints": written}})


def wait_until_unschedulable(plane, pod):
    def is_refused():
        live = plane.get(pod)
        assert "nodeName" not in live["spec"], f"it was bound to {live['spec'].get('nodeName')}"
        return any(each.get("reason") == "Unschedulable" for each in live["status"].get("conditions", ()))

    wait_for(is_refused, "the scheduler to give up")


def wait_until_bound(plane, pod):
    return wait_for(lambda: plane.get(pod)["spec"].get("nodeName"), f"{pod['metadata'].get('annotations')} to be bound")
