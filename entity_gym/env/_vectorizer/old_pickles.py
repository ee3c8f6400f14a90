"""Read the pickled state of a vectorizer from before it held a backend.

This happens on first use, because a subclass may have a `__setstate__` of its own.
"""

from typing import Any

from entity_gym.env._observation import filter_of
from entity_gym.env._vectorizer.backend import Spaces
from entity_gym.env._vectorizer.call_order import CallOrder
from entity_gym.env._vectorizer.games import Games
from entity_gym.env._vectorizer.reset_rule import LocalBackend
from entity_gym.env._vectorizer.vectorizer import Controller

_OBSOLETE = "_full_space _own_actions _full_layout _filter_layout _action_checker _env_ids _blocks"


def require_old_state(vec: object) -> None:
    """For a vectorizer that turns out to have no controller."""
    if "_action_checker" not in vars(vec):
        raise AttributeError(f"{type(vec).__name__} has not called super().__init__")


def take_controller(state: dict[str, Any], games: Games, name: str) -> Controller[Any]:
    """Removes from `state` what all such vectorizers had, and puts it into the new objects."""
    order = CallOrder(name, state.pop("_blocked"))
    control = Controller(LocalBackend(games), state.pop("_strict"), order)
    control.public_spaces = Spaces(state.pop("_obs_space"), state.pop("_action_space"))
    control.requests, control.sent = state.pop("_requests", {}), state.pop("_sent", {})
    control.filter = filter_of(state.pop("_wanted"), games.spaces.obs)
    games.set_filter(control.filter, resetting=True)
    games.slots.set_finished(state.pop("_finished"), True)
    games.slots.truncated = state.pop("_cut_off")
    for name in (*_OBSOLETE.split(), "_any_finished"):
        state.pop(name, None)
    return control
