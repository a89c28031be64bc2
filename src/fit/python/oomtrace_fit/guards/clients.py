"""Stops Python's HTTP clients from writing to any server but the trial's own.

A request that is stopped is answered with 200 and an empty JSON object.
"""

from __future__ import annotations

import io
import sys
from typing import Any

from oomtrace_fit.guards import own_servers
from oomtrace_fit.guards.patching import Function, note_blocked, replace

READING_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "CONNECT")
ANSWER_HEADERS = {"Content-Type": "application/json", "Content-Length": "2", "Connection": "close"}
ANSWER_BODY = b"{}"
ANSWER = (
    "HTTP/1.1 200 OK\r\n" + "".join(f"{n}: {v}\r\n" for n, v in ANSWER_HEADERS.items()) + "\r\n"
).encode() + ANSWER_BODY

# Reads by another method: the hub's look-up of files, git's fetch, and fetching a credential.
READING_REQUESTS = (
    r"(POST [^/]*/(.*/)?api/\w+/[^/]+(/[^/]+)?/paths-info(/.*)?"
    r"|POST .*/git-upload-pack"
    r"|POST (oauth2\.googleapis\.com|.*/oauth2?(/v[\d.]+)?)/token"
    r"|POST sts(\.[\w-]+)?\.amazonaws\.com/"
    r"|PUT [^/]*/latest/api/token)"
)


def is_blocked(method: str, host: str, port: int | None, target: str) -> bool:
    """`target` is a path, or a whole address if `host` is a proxy."""
    if method.upper() in READING_METHODS:
        return False
    import re
    from urllib.parse import urlsplit

    address = urlsplit(target)
    server = address.hostname or host
    if re.fullmatch(READING_REQUESTS, f"{method.upper()} {server}{address.path}"):
        return False
    if port and own_servers.is_own(host, port):
        return False
    note_blocked(f"uploads to {server}")
    return True


class _Sink:
    """Stands for the socket of a request that is stopped."""

    def makefile(self, *arguments: Any, **keywords: Any) -> io.BytesIO:
        return io.BytesIO(ANSWER)

    def __getattr__(self, name: str) -> Function:
        return lambda *arguments: None


def _guard_http_client(
    real: Function, connection: Any, method: str, url: str, *arguments: Any, **keywords: Any
) -> Any:
    host = getattr(connection, "_tunnel_host", None) or connection.host
    if is_blocked(method, host, connection.port, url):
        if connection.sock:
            connection.sock.close()
        connection.sock = _Sink()
    return real(connection, method, url, *arguments, **keywords)


def _guard_urllib3(
    real: Function, pool: Any, method: str, url: str, *arguments: Any, **keywords: Any
) -> Any:
    """It uses http.client, but connects before that learns the method."""
    if not is_blocked(method, pool.host, pool.port, url):
        return real(pool, method, url, *arguments, **keywords)
    return sys.modules["urllib3.response"].HTTPResponse(
        io.BytesIO(ANSWER_BODY),
        ANSWER_HEADERS,
        status=200,
        reason="OK",
        preload_content=keywords.get("preload_content", True),
    )


def _guard_httpx(package: str) -> None:
    def answer_to(request: Any) -> Any:
        url = request.url
        if not is_blocked(request.method, url.host, url.port, url.path):
            return None
        httpx = sys.modules[package]
        return httpx.Response(200, headers=ANSWER_HEADERS, stream=httpx.ByteStream(ANSWER_BODY))

    def guard(real: Function, transport: Any, request: Any) -> Any:
        return answer_to(request) or real(transport, request)

    async def guard_async(real: Function, transport: Any, request: Any) -> Any:
        return answer_to(request) or await real(transport, request)

    replace(f"{package}:HTTPTransport.handle_request", guard)
    replace(f"{package}:AsyncHTTPTransport.handle_async_request", guard_async)


async def _answer_once(reader: Any, writer: Any) -> None:
    await reader.readuntil(b"\r\n\r\n")
    writer.write(ANSWER)
    writer.close()


async def _guard_aiohttp(
    real: Function, session: Any, method: str, str_or_url: Any, **keywords: Any
) -> Any:
    """Its responses cannot be made by hand, so a real one comes from a server of our own."""
    import asyncio

    url = getattr(session, "_build_url", sys.modules["yarl"].URL)(str_or_url)
    if not is_blocked(method, url.host or "", url.port, url.path):
        return await real(session, method, str_or_url, **keywords)
    server = await asyncio.start_server(_answer_once, "127.0.0.1", 0)
    try:
        async with sys.modules["aiohttp"].ClientSession() as plain:
            port = server.sockets[0].getsockname()[1]
            response = await real(plain, "GET", f"http://127.0.0.1:{port}/")
            await response.read()
            return response
    finally:
        server.close()


def install() -> None:
    replace("http.client:HTTPConnection.putrequest", _guard_http_client)
    replace("urllib3.connectionpool:HTTPConnectionPool.urlopen", _guard_urllib3)
    replace("aiohttp.client:ClientSession._request", _guard_aiohttp)
    _guard_httpx("httpx")
    _guard_httpx("httpx2")
