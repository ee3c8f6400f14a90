"""Play a game in a browser. The server has a thread of its own; the game keeps the caller's."""

from socket import socket
from typing import TYPE_CHECKING

from entity_gym.viewer._live.clock import FASTEST_RATE
from entity_gym.viewer._live.match import Match
from entity_gym.viewer._live.session import Session

if TYPE_CHECKING:
    from entity_gym.viewer._live.server import Server

__all__ = ["FASTEST_RATE", "Match", "Session", "server_on"]


def server_on(listener: socket) -> "Server":
    """Only this needs the extra "web"."""
    from entity_gym.viewer._live.server import Server

    return Server(listener)
