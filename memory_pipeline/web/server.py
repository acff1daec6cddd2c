"""Serves the review page on loopback, to the person who started it: not to other sites or other local users."""

import os
import re
import secrets
import signal
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.web.routes import create_app

_LOOPBACK = "127.0.0.1"

# Any port, so that the page also works through an SSH tunnel. A rebound DNS name is what this keeps out.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def serve(project: Project, port: int, *, open_browser: bool) -> None:
    gate = Gate(create_app(project))
    config = uvicorn.Config(gate, log_level="warning", lifespan="off", ws="none", server_header=False)
    # uvicorn raises the signal again once it has shut down, and both should then end the command quietly.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _listening(port) as listener, suppress(KeyboardInterrupt):
        # The key follows a #, so a browser never sends it in a request line or a Referer.
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/#/queue?key="
        print(f"Review {project.root.name} at {address}{gate.token}\nPress Ctrl+C to stop.", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[address + gate.single_use_key()], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(
            f"Cannot serve on port {port}: {cause}. Choose another with --port, or leave it out."
        ) from error


class Gate:
    """The page's own files hold no data and need no token. Everything under /api/ does."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        self._single_use_keys: set[str] = set()

    def single_use_key(self) -> str:
        """A key that buys the token once. It is for a browser's command line, which other users can read."""
        key = secrets.token_urlsafe(24)
        self._single_use_keys.add(key)
        return key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        handler = self._own_answer(scope["path"], Headers(scope=scope)) or self._app
        await handler(scope, receive, send_with_headers)

    def _own_answer(self, path: str, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"error": "The review page answers only to itself, at 127.0.0.1."}, 403)
        if not path.startswith("/api/"):
            return None
        offered = headers.get("authorization", "").removeprefix("Bearer ")
        if path == "/api/token" and offered in self._single_use_keys:
            self._single_use_keys.remove(offered)
        elif not secrets.compare_digest(offered.encode(), self.token.encode()):
            advice = "Open the whole address that `memory-pipeline review` printed: its key changes with each start."
            return JSONResponse({"error": f"This page is locked. {advice}"}, 401)
        return JSONResponse({"token": self.token}) if path == "/api/token" else None
