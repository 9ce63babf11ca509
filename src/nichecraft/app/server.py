"""The server, on loopback."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from nichecraft.app import (
    browse_routes,
    download_routes,
    file_routes,
    job_routes,
    layer_routes,
    listing_routes,
    map_routes,
    name_routes,
    start_routes,
    step_routes,
)
from nichecraft.app.guard import Guard
from nichecraft.app.problems import as_label, in_app_terms
from nichecraft.app.project import Projects
from nichecraft.app.rendering import respond
from nichecraft.errors import InputError, NichecraftError, message_of
from nichecraft.messages import facing

# Those of the steps come last, as they take any name.
_ROUTES = (
    *(start_routes, name_routes, browse_routes, file_routes, job_routes, layer_routes),
    *(download_routes, listing_routes, map_routes, step_routes),
)
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class _OwnFiles(StaticFiles):
    """Python takes media types from the Windows registry, where a script may be plain text."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        media_type = _MEDIA_TYPES.get(Path(path).suffix, "text/plain")
        response.headers["Content-Type"] = f"{media_type}; charset=utf-8"
        return response


class Server:
    """It listens from the moment that it is made, so `url` works before `run` is called."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file. Name the project's folder.")
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError.of(
                "port_taken", "Cannot use port {port}. Choose another `port`.", port=port
            ) from error
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{port}/?token={token}"
        app = FastAPI(openapi_url=None)
        self._projects = app.state.projects = Projects(folder)
        app.mount("/static", _OwnFiles(directory=Path(__file__).with_name("static")))
        for routes in _ROUTES:
            app.include_router(routes.router)
        for kind in (NichecraftError, OSError):
            app.add_exception_handler(kind, _explained)
        config = uvicorn.Config(
            Guard(app, token, port),
            lifespan="off",
            ws="none",
            log_level="warning",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        try:
            with facing(as_label), suppress(KeyboardInterrupt):
                self._server.run([self._socket])
        finally:
            self._projects.stop_jobs()


def _explained(request: Request, error: Exception) -> Response:
    if "hx-request" in request.headers:
        return Response(in_app_terms(message_of(error)), 400, media_type="text/plain")
    return respond("failure.html", 400, message=message_of(error))
