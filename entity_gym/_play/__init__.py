"""Players of a game: agents, and a person at a terminal."""

from entity_gym._play.agents import Agent, RandomAgent, Seat
from entity_gym._play.prompts import Quit, ask_for_actions, quit_if_asked, read_answer

__all__ = [
    "Agent",
    "Quit",
    "RandomAgent",
    "Seat",
    "ask_for_actions",
    "quit_if_asked",
    "read_answer",
]
