"""The names under which device plugins offer accelerators."""

NVIDIA = "nvidia.com/gpu"
MIG_PREFIX = "nvidia.com/mig-"
# NVIDIA's name for a time-sliced replica, where its plugin is set to rename the resource.
TIME_SHARE = "nvidia.com/gpu.shared"
TPU = "google.com/tpu"
NEURON_CORE = "aws.amazon.com/neuroncore"
NEURON_DEVICES = ("aws.amazon.com/neuron", "aws.amazon.com/neurondevice")
