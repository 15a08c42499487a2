"""What is particular to Ray and KubeRay: their resources, the pods that KubeRay makes, and `ray start`."""
