"""What all vectorizers share: the order of calls and the reset rule."""

from entity_gym.env._vectorizer.backend import Backend, Spaces, private_spaces
from entity_gym.env._vectorizer.call_order import CLOSED, INTERRUPTED, SENT, CallOrder
from entity_gym.env._vectorizer.games import Games, Slots
from entity_gym.env._vectorizer.old_pickles import require_old_state, take_controller
from entity_gym.env._vectorizer.reset_rule import LocalBackend
from entity_gym.env._vectorizer.vectorizer import Controller, Vectorizer
