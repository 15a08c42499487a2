"""Talks to the Kubernetes API: the client, the watches and the certificate keeper. No review waits for this code."""
