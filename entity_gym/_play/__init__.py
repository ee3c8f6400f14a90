"""Players of a game: agents, the players of a batch and their matches, and a person's prompts."""

from entity_gym._play.agents import Agent, PlayerView, RandomAgent, checked_answer, start_episode
from entity_gym._play.evaluation import Evaluation, evaluate_player
from entity_gym._play.matches import outcomes
from entity_gym._play.matching import require_same_spaces
from entity_gym._play.players import BatchPlayer, Decision, part_of
from entity_gym._play.prompts import Quit, ask_for_actions, quit_if_asked, read_answer
from entity_gym._play.running import RunningGames
from entity_gym._play.sources import CHECKPOINT, RANDOM, Bot, Player, load_player, random_player
from entity_gym._play.table import Table, require_several_players, versus
from entity_gym._play.tournament import Standings, Tournament
