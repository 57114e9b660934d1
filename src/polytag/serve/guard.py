"""What every request must pass: the key, the host and the size of its body."""

import asyncio
import hmac
import ipaddress
import logging
import time
import traceback
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from polytag.serve.metrics import Metrics

MAX_BODY_BYTES = 4_000_000
_MOST_HELD_BYTES = 100_000_000
_BODY_SECONDS = 30
_OPEN_PATHS = ("/", "/health", "/openapi.json", "/docs")


class RefusedError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
        self.response = JSONResponse({"detail": reason}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, api_key: str | None, local_only: bool, metrics: Metrics) -> None:
        self._app, self._key, self._local_only, self._metrics = app, api_key, local_only, metrics
        self._held = 0  # bytes of the requests in progress

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, size = time.perf_counter(), 0

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.answered(scope["path"], message["status"], time.perf_counter() - start)
            await send(message)

        async def measured() -> Message:
            nonlocal size
            message = await receive()
            size, self._held = size + len(message.get("body", b"")), self._held + len(message.get("body", b""))
            _check_size(size)
            if self._held > _MOST_HELD_BYTES:
                raise RefusedError(503, "Too much is being sent at once. Try again shortly.")
            return message

        try:
            self._admit(scope, dict(scope["headers"]))
            await self._app(scope, measured, counted)
        except RefusedError as refusal:
            await refusal.response(scope, receive, counted)
        except Exception as error:  # its message may quote a text, so only its kind and place are logged
            place = "".join(traceback.format_tb(error.__traceback__)[-3:])
            logging.getLogger("polytag").error(f"A request failed with {type(error).__name__}:\n{place}")
            await RefusedError(500, "The server failed. Its log says where.").response(scope, receive, counted)
        finally:
            self._held -= size

    def _admit(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        # A web page elsewhere can point its own name at 127.0.0.1, but it cannot change the Host header.
        if self._local_only and not _is_local(headers.get(b"host", b"localhost").decode("latin-1")):
            raise RefusedError(403, "This server answers only to localhost. Behind a proxy, set POLYTAG_API_KEY.")
        if self._key and scope["path"].removeprefix(scope.get("root_path", "")) not in _OPEN_PATHS:
            given = headers.get(b"x-api-key") or headers.get(b"authorization", b"").partition(b" ")[2]
            if not hmac.compare_digest(given.strip(), self._key.encode()):
                raise RefusedError(401, "Give the API key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")
        _check_size(int(headers.get(b"content-length", 0)))


async def body_of(request: Any) -> bytes:
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while more:
                message = await request.receive()
                body += message.get("body", b"")
                more = message.get("more_body", False)
    except TimeoutError:
        raise RefusedError(408, f"The body did not arrive within {_BODY_SECONDS} seconds.") from None
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusedError(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send fewer texts at a time.")


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
