"""A cluster of one real node, with a kubelet and containers, in namespaces of its own. Its GPUs are fake."""
