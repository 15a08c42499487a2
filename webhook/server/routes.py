"""The Flask application: every route but POST /mutate, which `asgi.py` answers ahead of it."""

from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException

from webhook.server import metrics
from webhook.server.reviews import TEXT, Reply, Reviewer


def create_app(reviewer: Reviewer) -> Flask:
    """Make the Flask application."""
    app = Flask("raypolicy", static_folder=None)

    # Known here so that another method gets 405.
    app.add_url_rule("/mutate", "mutate", methods=["POST"])

    @app.post("/validate")
    def validate() -> Response:
        return _response(reviewer.validate(request.get_data()))

    @app.get("/healthz")
    def healthz() -> Response:
        return Response("ok\n", content_type=TEXT)

    @app.get("/readyz")
    def readyz() -> Response:
        # The port opens only once policies and a certificate are loaded, and neither is ever unloaded.
        return Response(f"ready, policy revision {reviewer.policies.current.revision}\n", content_type=TEXT)

    @app.get("/metrics")
    def exposition() -> Response:
        return Response(metrics.exposition(), content_type=CONTENT_TYPE_LATEST)

    @app.errorhandler(HTTPException)
    def one_line(error: HTTPException) -> Response:
        routes = "POST /mutate, POST /validate, GET /healthz, GET /readyz, GET /metrics"
        return Response(f"{error.name}. The routes are {routes}.\n", error.code, error.get_headers(), content_type=TEXT)

    return app


def _response(reply: Reply) -> Response:
    return Response(reply.body, reply.status, content_type=reply.content_type)
