"""Makes Ray, its object store and its autoscaler agree with the pod that the other mutations leave."""
