"""The server behind `tal review`: one page, the videos that it was given, and one file to save."""

import io
import logging
import secrets
import socket
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import flask
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from pipeline.core.errors import UserError
from pipeline.formats.review import Decisions, ReviewFile
from pipeline.report.charts import PALETTE
from pipeline.report.templates import render
from pipeline.video.cutting import Cut, write_piece
from pipeline.video.facts import Facts

HOST = "127.0.0.1"
PIECE_S = 3  # of video that is converted at a time, for a browser that cannot play it
MAX_REQUEST_BYTES = 2**26
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self' 'unsafe-inline'; img-src data:; media-src 'self' blob:; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Session:
    file: ReviewFile
    videos: Mapping[str, Facts]
    classes: Sequence[str]
    threshold: float


def _guard(app: flask.Flask) -> None:
    # Another site's name that was made to point here is refused.
    app.config |= {"TRUSTED_HOSTS": [HOST, "localhost"], "MAX_CONTENT_LENGTH": MAX_REQUEST_BYTES}

    @app.before_request
    def refuse_other_sites() -> None:
        if flask.request.origin not in (None, f"http://{flask.request.host}"):
            flask.abort(403, "this request came from another site")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    def explain(error: Exception) -> flask.Response:
        if isinstance(error, HTTPException):
            return flask.Response(error.description, error.code, mimetype="text/plain")
        status = 400 if isinstance(error, ValidationError) else 500
        return flask.Response(str(error), status, mimetype="text/plain")

    for kind in (HTTPException, ValidationError, UserError, OSError):
        app.register_error_handler(kind, explain)


def _pages(session: Session) -> flask.Blueprint:
    """Videos are asked for by their place in the list, so no request names a path."""
    pages, saving = flask.Blueprint("review", __name__), threading.Lock()
    names = list(session.videos)

    def name_at(position: int) -> str:
        return names[position] if position < len(names) else flask.abort(404)

    @pages.get("/")
    def page() -> str:
        used = {action.label for own in session.file.videos.values() for action in own.actions}
        data = {
            "videos": [{"name": name, "url": f"videos/{i}"} for i, name in enumerate(names)],
            "classes": sorted({*session.classes, *used}),
            "palette": PALETTE,
            "threshold": session.threshold,
            "piece_s": PIECE_S,
            "out": session.file.path.name,
        }
        return render("review.html", data=data)

    @pages.get("/videos/<int:position>")
    def read(position: int) -> dict[str, Any]:
        name = name_at(position)
        video, facts = session.file.videos[name], session.videos[name]
        return video.model_dump(include=set(Decisions.model_fields)) | {
            "unchecked": video.unchecked.tolist(),
            "duration": video.duration_s,
            "fps": facts.fps,
            "first_frame_s": facts.first_frame_s,
            "has_sound": facts.has_sound,
            "plays_in_browser": facts.plays_in_browser,
        }

    @pages.put("/videos/<int:position>")
    def save(position: int) -> dict[str, Any]:
        name, sent = name_at(position), Decisions.model_validate(flask.request.get_json())
        with saving:
            video = session.file.videos[name]
            # The page repeats a request whose answer it never got.
            if (sent.actions, sent.confirmed) != (video.actions, video.confirmed):
                if sent.revision != video.revision:
                    flask.abort(409, "this video was changed in another tab. Reload the page.")
                video = video.model_copy(update=dict(sent, revision=sent.revision + 1))
                session.file.save({name: video})
        return {"revision": video.revision, "unchecked": video.unchecked.tolist()}

    @pages.get("/videos/<int:position>/file")
    def file(position: int) -> flask.Response:
        path = session.videos[name_at(position)].path
        return flask.send_file(path.resolve(), download_name=f"video{path.suffix}", etag=False)

    @pages.get("/videos/<int:position>/pieces/<int:piece>")
    def piece(position: int, piece: int) -> flask.Response:
        facts, content = session.videos[name_at(position)], io.BytesIO()
        if piece * PIECE_S >= facts.duration_s:
            flask.abort(404)
        first_s = write_piece(Cut(facts.path, piece * PIECE_S, (piece + 1) * PIECE_S), content)
        headers = {"Piece-Start": str(first_s)}
        return flask.Response(content.getvalue(), mimetype="video/mp4", headers=headers)

    return pages


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"--port {port}: {error}; choose another, or leave it out") from error


def review_server(session: Session, listener: socket.socket) -> tuple[BaseWSGIServer, str]:
    """The server and the page's address, whose secret part keeps this machine's other users out."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app, secret = flask.Flask(__name__, static_folder=None), secrets.token_urlsafe(16)
    _guard(app)
    app.register_blueprint(_pages(session), url_prefix=f"/{secret}")
    port = listener.getsockname()[1]
    server = make_server(HOST, port, app, threaded=True, fd=listener.fileno())
    return server, f"http://{HOST}:{port}/{secret}/"
