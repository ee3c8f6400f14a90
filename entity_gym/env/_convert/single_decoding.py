"""Decode the actions of one environment, outside a vectorizer."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._convert.batching import Batcher
from entity_gym.env._convert.decoding import decode_actions
from entity_gym.env._convert.unseen import with_unseen
from entity_gym.env._observation import Observation
from entity_gym.env._spaces import ActionSpace, Entity, ObsSpace, entity_types
from entity_gym.env._vec_obs import ActionChecker, VecActions, requests_of
from entity_gym.env.action import Action
from entity_gym.env.common import ActionName
from entity_gym.errors import InvalidAction


def action_index_to_actions(
    obs_space: ObsSpace,
    action_spaces: Mapping[ActionName, ActionSpace],
    actions: VecActions,
    last_obs: Observation,
    index: int = 0,
    probs: Mapping[ActionName, NDArray[np.float32]] | None = None,
) -> dict[ActionName, Action]:
    """Decode one environment's part of a batch of actions.

    An action that ``actions`` lacks is empty in the result if it has no actors, and absent if it
    has some.

    :param last_obs: The observation that the actions answer.
    :param index: The environment's slot in ``actions``.
    :param probs: This environment's probabilities, to attach to the actions.
    """
    for name, buffer in actions.items():
        if not 0 <= index < buffer.size0():
            raise InvalidAction(f'action "{name}" has {buffer.size0()} sequences; no index {index}')
    # Features play no part in decoding, so a space that lists other ones will do.
    types = entity_types(obs_space)
    outline = Observation(
        features={name: [()] * last_obs.num_entities(name) for name in types},
        ids={name: ids for name, ids in last_obs.ids.items() if name in types},
        actions={name: mask for name, mask in last_obs.actions.items() if name in action_spaces},
        reward=0.0,
        done=False,
    )
    bare = ObsSpace(entities={name: Entity([]) for name in types})
    observed, ids = Batcher(bare, action_spaces).observed([outline], [index])
    spaces = {n: s for n, s in action_spaces.items() if n in actions or ids[n].counts == [0]}
    values = ActionChecker(spaces).check(
        {name: buffer[index] for name, buffer in actions.items()},
        requests_of(observed.action_masks, strict=False),
        np.array([index], np.int64),
    )
    [decoded] = decode_actions(spaces, values, ids, 1)
    for name, action in decoded.items():
        if probs is not None and name in probs and hasattr(action, "probs"):
            is_global = not hasattr(action, "actors")
            action.probs = probs[name].reshape(-1) if is_global else probs[name]
    return decoded


def whole_answer(
    actions: Mapping[ActionName, Action],
    obs: Observation,
    obs_space: ObsSpace,
    action_space: Mapping[ActionName, ActionSpace],
) -> dict[ActionName, Action]:
    """An agent's answer with what it may leave out, for a game that no vectorizer steps.

    An action that nobody takes is empty, and actors that `without_hidden` drops have a choice.
    """
    if not isinstance(actions, Mapping):
        raise InvalidAction(f"expected a dict of actions by name, got {actions!r}")
    whole = dict(actions)
    for name, space in action_space.items():
        if (action := with_unseen(obs, obs_space, name, space, actions.get(name))) is not None:
            whole[name] = action
    return whole | action_index_to_actions(obs_space, action_space, {}, obs)
