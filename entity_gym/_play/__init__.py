"""Players of a game: agents, and a person at a terminal."""

from entity_gym._play.agents import Agent, PlayerView, RandomAgent, start_episode
from entity_gym._play.matching import require_same_spaces
from entity_gym._play.players import (
    AgentsPlayer,
    BatchPlayer,
    Decision,
    FunctionPlayer,
    RandomPlayer,
    Versus,
)
from entity_gym._play.prompts import Quit, ask_for_actions, quit_if_asked, read_answer
