"""A Flyte task whose two Ray workers get two A100s each."""

from flytekit import task
from flytekitplugins.ray import RayJobConfig, WorkerNodeConfig


@task(
    task_config=RayJobConfig([WorkerNodeConfig("gpu", replicas=2)]),
    annotations={"raypolicy.dev/worker.accelerator": "A100:2"},
)
def train() -> None:
    """Run on the job's head, where `ray.remote` tasks can ask for the workers' GPUs."""
