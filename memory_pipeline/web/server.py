"""Serves the review page on loopback until it is told to stop."""

import os
import signal
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.web.app import create_app
from memory_pipeline.web.gate import Gate

_LOOPBACK = "127.0.0.1"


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
