"""Serve the page on loopback, and pass messages between one tab and the game's thread."""

import asyncio
import secrets
import socket
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

from entity_gym._util import needs_extra
from entity_gym.viewer._live.messages import Tab
from entity_gym.viewer._page import STATIC

with needs_extra("web", "play --web"):
    from aiohttp import WSMsgType, web

LONGEST_MESSAGE = 64 * 1024
# Why a tab was disconnected. static/play/connection.js has the same codes.
_ENDED, _REPLACED = 4000, 4001
# How long to wait for a tab that does not answer.
_PATIENCE_SECONDS = 2
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # The address holds the token.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Python would guess these from the registry on Windows, where they are often wrong.
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class Server:
    """It serves within a `with` block. Only the newest tab is connected.

    :param listener: A socket that listens on 127.0.0.1. Its owner closes it.
    """

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._token = secrets.token_urlsafe(24)
        self.address = f"http://127.0.0.1:{self._listener.getsockname()[1]}/{self._token}/"
        #: What the tab has sent, and when it came and went.
        self.inbox: SimpleQueue[str | bytes | Tab] = SimpleQueue()
        #: The first message that each tab gets.
        self.greeting = ""
        self._files = {
            path.relative_to(STATIC).as_posix(): path
            for path in STATIC.rglob("*")
            if path.suffix in _CONTENT_TYPES
        }
        self._files[""] = self._files.pop("play/index.html")
        self._tab: web.WebSocketResponse | None = None
        self._state = ""
        self._state_is_new = asyncio.Event()

    def __enter__(self) -> "Server":
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="web server", daemon=True)
        self._thread.start()
        self._wait_for(self._start())
        return self

    def __exit__(self, *exception: object) -> None:
        self._wait_for(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def publish(self, state: str) -> None:
        """Send the tab a state. A tab that falls behind gets only the newest."""
        self._state = state
        self._loop.call_soon_threadsafe(lambda: self._state_is_new.set())

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        app = web.Application(middlewares=[self._guard])
        app.router.add_get("/{token}/socket", self._connect)
        app.router.add_get("/{token}/{file:.*}", self._send_file)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=_PATIENCE_SECONDS)
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener).start()

    async def _stop(self) -> None:
        if self._tab is not None:
            await self._tab.close(code=_ENDED, drain=False)
        await self._runner.cleanup()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        # Another site can make its own name resolve to this machine. Any port will do, since an
        # SSH tunnel may have another.
        host = request.headers.get("Host", "")
        if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            raise web.HTTPForbidden(text="The host must be 127.0.0.1 or localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="Only the game's own page may connect.")
        token = request.raw_path.removeprefix("/").partition("/")[0]
        if not (token.isascii() and secrets.compare_digest(token, self._token)):
            raise web.HTTPForbidden(text="Open the whole address that the command printed.")
        if request.path == f"/{self._token}":
            raise web.HTTPFound(f"/{self._token}/")
        return await handler(request)

    async def _send_file(self, request: web.Request) -> web.Response:
        path = self._files.get(request.match_info["file"])
        if path is None:
            raise web.HTTPNotFound
        kind = _CONTENT_TYPES[path.suffix]
        return web.Response(
            body=path.read_bytes(), content_type=kind, charset="utf-8", headers=_HEADERS
        )

    async def _connect(self, request: web.Request) -> web.WebSocketResponse:
        tab = web.WebSocketResponse(
            timeout=_PATIENCE_SECONDS, max_msg_size=LONGEST_MESSAGE, compress=False
        )
        await tab.prepare(request)
        earlier, self._tab = self._tab, tab
        self._state_is_new = asyncio.Event()
        self.inbox.put(Tab.OPENED)
        sender = asyncio.create_task(self._send_states(tab, self._state_is_new))
        try:
            if earlier is not None:
                await earlier.close(code=_REPLACED, drain=False)
            async for message in tab:
                if self._tab is tab and message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    self.inbox.put(message.data)
        finally:
            sender.cancel()
            if self._tab is tab:
                self._tab = None
                self.inbox.put(Tab.CLOSED)
        return tab

    async def _send_states(self, tab: web.WebSocketResponse, is_new: asyncio.Event) -> None:
        with suppress(ConnectionError):
            await tab.send_str(self.greeting)
            while await is_new.wait():
                is_new.clear()
                await tab.send_str(self._state)
