"""Read the pickled state of an `EnvList` from before it held a backend."""

from itertools import chain
from typing import Any

import numpy as np

from entity_gym.env._convert import ActionIds, observations_of
from entity_gym.env._observation import ObsFilter
from entity_gym.env._spaces import GLOBAL_ENTITY
from entity_gym.env._vec_obs import VecObs
from entity_gym.env._vectorizer import Controller, take_controller
from entity_gym.env.env_list._games import PythonGames
from entity_gym.env.env_list._last_obs import Endings

_OBSOLETE = """_games _known_envs _filter _spaces_differ _players _first_slot _batcher
_passed_filter _obs_filter"""


def upgrade(state: dict[str, Any], block_size: int) -> Controller[Any]:
    """Moves the old attributes out of `state`, into a new controller."""
    envs = state["envs"]
    seed, first_id = state.pop("_base_seed"), state.pop("_first_id")
    games = PythonGames(state.pop("_create_env"), len(envs), seed, first_id, block_size, envs)
    games.envs, games.observations = envs, state.pop("_observations")
    games.awaiting_seed = state.pop("_awaiting_seed")
    carried = state.pop("_carried")
    games.endings = [Endings(*(carried[column::4] for column in range(4)))]
    ids_by_block = state.pop("_roles")
    for start, by_action in ids_by_block.items():
        games.action_ids[start] = {
            name: ActionIds(counts, [*chain(*actors)], [*map(len, actees)], [*chain(*actees)])
            for name, (counts, actors, actees) in by_action.items()
        }
    control = take_controller(state, games, "EnvList")
    if "_last_scene" in state:
        flags = np.zeros(state.pop("_last_size"), np.bool_)
        features, visible, masks = state.pop("_last_scene")
        batch = VecObs(features, visible, masks, flags.astype(np.float32), flags, {})
        _restore_observations(games, batch, ids_by_block)
    if (lent := state.pop("_lent", None)) is not None:
        last_obs = games.last_obs()
        last_obs.current, last_obs.original = lent
    for name in _OBSOLETE.split():
        state.pop(name, None)
    return control


def _restore_observations(games: PythonGames, batch: VecObs, ids_by_block: dict[int, Any]) -> None:
    """Above 256 games, `make_vec` kept the last batch and the ids in its masks instead."""
    spaces = games.spaces.obs, games.spaces.actions
    shown = observations_of(batch, *spaces, np.arange(len(batch)))
    for slot, kept in enumerate(games.observations):
        if kept is not None:
            continue
        obs = games.observations[slot] = shown[slot]
        _keep_only_what_was_given(obs, batch)
        start = max(first for first in ids_by_block if first <= slot)
        own_ids = {}
        for name, mask in obs.actions.items():
            _, actors, actees = ids_by_block[start][name]
            for attribute, ids in (("actor_ids", actors), ("actee_ids", actees)):
                if ids:
                    own_ids.update(zip(getattr(mask, attribute), ids[slot - start]))
                    setattr(mask, attribute, ids[slot - start])
        for name, rows in obs.features.items():
            obs.ids[name] = [own_ids.get((name, row), object()) for row in range(len(rows))]
        if games.filter_for_batcher is not None:
            _widen(obs, games.filter_for_batcher)


def _keep_only_what_was_given(obs: Any, batch: VecObs) -> None:
    """Drop the all-true flags and masks of a complete observation, or the next batch has them."""
    obs.visible = {name: obs.visible[name] for name in batch.visible}
    for name, mask in obs.actions.items():
        if getattr(batch.action_masks[name], "mask", True) is None:
            mask.mask = None


def _widen(obs: Any, obs_filter: ObsFilter) -> None:
    """Put zeros in place of the features that the filter has dropped, and will drop again."""
    space = obs_filter.kept_types
    for name, columns in obs_filter.columns.items():
        if name == GLOBAL_ENTITY:
            wide = np.zeros(len(space.global_features), np.float32)
            wide[columns], obs.global_features = obs.global_features, wide
        else:
            wide = np.zeros(
                (obs.num_entities(name), len(space.entities[name].features)), np.float32
            )
            wide[:, columns], obs.features[name] = obs.features[name], wide
