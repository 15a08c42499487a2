"""What talks to the Kubernetes API: the certificate keeper, doctor and status. Never part of answering a review."""
