"""What talks to the Kubernetes API: the certificate keeper and the doctor. Never part of answering a review."""
