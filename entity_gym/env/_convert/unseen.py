"""Fit an answer to `obs.without_hidden()` to `obs` itself."""

from typing import Any

import numpy as np

from entity_gym.env._observation import Observation, completed
from entity_gym.env._spaces import (
    GLOBAL_SPACES,
    ActionSpace,
    CategoricalActionSpace,
    ContinuousActionSpace,
    ObsSpace,
)
from entity_gym.env.action import CategoricalAction, ContinuousAction, SelectEntityAction


def with_unseen(
    obs: Observation, obs_space: ObsSpace, name: str, space: ActionSpace, action: Any
) -> Any:
    """`action`, which may be None, with a choice for each actor that `without_hidden` drops.

    Such an actor takes its first legal choice, or the values nearest to 0. Only an answer for
    exactly the remaining actors is changed, so that any other mistake can still be named.
    """
    if isinstance(space, GLOBAL_SPACES) or obs.actions.get(name) is None:
        return action
    if all(np.all(flags) for flags in obs.visible.values() if flags is not None):
        return action
    whole = completed(obs, obs_space, {name: space})
    mask: Any = whole.actions[name]
    whole.actions = {name: mask}
    seen: Any = whole.without_hidden().actions[name]
    actors, answered = list(mask.actor_ids), [] if action is None else list(action.actors)
    if seen == mask or len(answered) != len(seen.actor_ids) or {*answered} != {*seen.actor_ids}:
        return action
    rows = [actors.index(actor) for actor in answered]

    def filled(defaults: Any, field: str) -> list[Any]:
        values = list(defaults)
        for row, value in zip(rows, getattr(action, field) if rows else (), strict=True):
            values[row] = value
        return values

    if isinstance(space, ContinuousActionSpace):
        rest = [np.clip(0, space.low, space.high)] * len(actors)
        return ContinuousAction(actors, np.array(filled(rest, "values"), np.float32))
    allowed = np.array(mask.mask, np.bool_)
    if not allowed.size:
        return action
    firsts = allowed.argmax(axis=1)
    if isinstance(space, CategoricalActionSpace):
        probs = _probs(action, allowed, rows, list(range(len(space))))
        indices = np.array(filled(firsts, "indices"))
        return CategoricalAction(actors, indices, space.index_to_label, probs)
    actees = list(mask.actee_ids)
    given: Any = getattr(action, "probs", None)
    rates_all = np.shape(given)[1:] == (len(actees),)
    columns = [actees.index(actee) for actee in (actees if rates_all else seen.actee_ids)]
    probs = _probs(action, allowed, rows, columns)
    return SelectEntityAction(actors, filled([actees[i] for i in firsts], "actees"), probs)


def _probs(action: Any, allowed: Any, rows: list[int], columns: list[int]) -> Any:
    """The answer's probabilities, put in those rows and columns of the whole table."""
    given = getattr(action, "probs", None)
    if given is None or np.shape(given) != (len(rows), len(columns)):
        return given
    probs = np.zeros(allowed.shape, np.float32)
    probs[np.arange(len(probs)), allowed.argmax(axis=1)] = 1
    probs[rows] = 0
    probs[np.ix_(rows, columns)] = given
    return probs
