"""Binding an address safely, and running the application on it."""

import ipaddress
import logging
import os
import socket
from pathlib import Path

import uvicorn

from polytag.errors import SettingError
from polytag.serve.app import create_app

KEY_VARIABLE = "POLYTAG_API_KEY"
_SHORTEST_KEY = 16
_MOST_CONNECTIONS = 1024
_DRAIN_SECONDS = 60


def run(model: Path, host: str, port: int, no_auth: bool, jobs: int | None) -> None:
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if key and no_auth:
        raise SettingError(f"{KEY_VARIABLE} is set, and so is --no-auth. Choose one.")
    try:
        family, *_, address = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)[
            0
        ]
        loopback = ipaddress.ip_address(address[0]).is_loopback
        if not (loopback or no_auth or len(key or "") >= _SHORTEST_KEY):
            raise SettingError(
                f"Other machines could reach {host}. Set the environment variable {KEY_VARIABLE} to a secret of "
                f"{_SHORTEST_KEY} characters or more, or give --no-auth to let anyone in."
            )
        app = create_app(model, key, jobs, local_only=not key and not no_auth)
        listener = socket.create_server(address, family=family, backlog=_MOST_CONNECTIONS)
    except (OSError, UnicodeError) as error:
        raise SettingError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound, port, *_ = listener.getsockname()
    logging.getLogger("polytag").info(f"Serving {model} at http://{f'[{bound}]' if ':' in bound else bound}:{port}/")
    limits = {"limit_concurrency": _MOST_CONNECTIONS, "timeout_graceful_shutdown": _DRAIN_SECONDS}
    # No access log: a caller may put a text in a URL.
    config = uvicorn.Config(app, access_log=False, log_level="error", ws="none", proxy_headers=False, **limits)  # type: ignore[arg-type]
    uvicorn.Server(config).run([listener])
