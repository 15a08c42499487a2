"""The names under which device plugins offer accelerators."""

MIG_PREFIX = "nvidia.com/mig-"
TPU = "google.com/tpu"
NEURON_CORE = "aws.amazon.com/neuroncore"
NEURON_DEVICES = ("aws.amazon.com/neuron", "aws.amazon.com/neurondevice")
