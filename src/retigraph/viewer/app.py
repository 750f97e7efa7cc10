"""The viewer's web server. It serves patients' images, so it listens on loopback only and requires a token."""

import logging
import mimetypes
import secrets
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus

import flask
from flask import abort, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, InternalServerError, NotFound
from werkzeug.serving import BaseWSGIServer, make_server

from retigraph.core.errors import RetigraphError, StoreError
from retigraph.viewer.routes import create_grading_routes, create_research_routes
from retigraph.viewer.session import Session
from retigraph.workflows.grading import AfterSavingError, StaleError

MAX_REQUEST_BYTES = 1_000_000
TOKEN_BYTE_COUNT = 24
RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Python reads these from the Windows registry, which may say text/plain; a browser then refuses the file.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Subclasses come first. static/edit_queue.js acts on these statuses.
ERROR_STATUSES = {
    StaleError: HTTPStatus.CONFLICT,
    AfterSavingError: HTTPStatus.BAD_GATEWAY,
    StoreError: HTTPStatus.SERVICE_UNAVAILABLE,
    RetigraphError: HTTPStatus.BAD_REQUEST,
}


def validate_host_and_origin() -> None:
    """Reject requests from other sites' pages, which can reach loopback directly or through DNS rebinding."""
    hosts = [f"{name}:{request.environ['SERVER_PORT']}" for name in ("127.0.0.1", "localhost")]
    if request.headers.get("Host") not in hosts or request.origin not in (None, *(f"http://{host}" for host in hosts)):
        abort(HTTPStatus.FORBIDDEN, "The viewer answers only its own page, at the address that it printed.")


def add_response_headers(response: flask.Response) -> flask.Response:
    response.headers.update(RESPONSE_HEADERS)
    return response


def handle_user_error(session: Session, error: RetigraphError) -> ResponseReturnValue:
    status = next(status for error_type, status in ERROR_STATUSES.items() if isinstance(error, error_type))
    return {"error": session.mask_message(str(error))}, status


def handle_http_error(error: HTTPException) -> ResponseReturnValue:
    message = error.description
    if isinstance(error, InternalServerError):
        message = f"retigraph has a bug here: {error.original_exception!r}. The viewer's terminal has the traceback."
    elif isinstance(error, NotFound):
        message = "This viewer has no such page. If it was restarted, open the new address that it printed."
    return {"error": message}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR


def create_app(session: Session, token: str) -> flask.Flask:
    """Return the application for `session`, with every route under /`token`/."""
    for extension, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)
    app = flask.Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.before_request(validate_host_and_origin)
    app.after_request(add_response_headers)
    app.register_error_handler(RetigraphError, partial(handle_user_error, session))
    app.register_error_handler(HTTPException, handle_http_error)
    app.register_blueprint(create_grading_routes(session), url_prefix=f"/{token}")
    if not session.is_blind:
        app.register_blueprint(create_research_routes(session), url_prefix=f"/{token}")
    return app


@contextmanager
def open_server(session: Session, port: int = 0) -> Generator[tuple[BaseWSGIServer, str]]:
    """Yield a server that listens on `port` (0 for any free one), and its URL."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its request log would contain the token and image names
    token = secrets.token_urlsafe(TOKEN_BYTE_COUNT)
    with make_server("127.0.0.1", port, create_app(session, token), threaded=True) as server:
        yield server, f"http://127.0.0.1:{server.server_port}/{token}/"
