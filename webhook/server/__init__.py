"""The HTTPS server: a gunicorn master that watches files, and workers that answer reviews."""
