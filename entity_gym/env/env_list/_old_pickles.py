"""Read the pickled state of an `EnvList` from before it held a backend."""

from itertools import chain
from typing import Any

from entity_gym.env._convert import ActionIds
from entity_gym.env._vectorizer import take_controller
from entity_gym.env.env_list._games import PythonGames
from entity_gym.env.env_list._last_obs import Endings

_OBSOLETE = (
    "_known_envs _filter _spaces_differ _players _first_slot _batcher _passed_filter _obs_filter"
)


def upgraded(state: dict[str, Any], block_size: int) -> dict[str, Any]:
    envs = state.pop("envs")
    seed, first_id = state.pop("_base_seed"), state.pop("_first_id")
    games = PythonGames(state.pop("_create_env"), len(envs), seed, first_id, block_size, envs)
    games.observations = state.pop("_observations")
    games.awaiting_seed = state.pop("_awaiting_seed")
    carried = state.pop("_carried")
    games.endings = [Endings(*(carried[column::4] for column in range(4)))]
    for start, by_action in state.pop("_roles").items():
        games.action_ids[start] = {
            name: ActionIds(counts, [*chain(*actors)], [*map(len, actees)], [*chain(*actees)])
            for name, (counts, actors, actees) in by_action.items()
        }
    control = take_controller(state, games, "EnvList")
    if (lent := state.pop("_lent", None)) is not None:
        last_obs = games.last_obs()
        last_obs.current, last_obs.original = lent
    for name in _OBSOLETE.split():
        state.pop(name, None)
    return state | {"_entity_gym": control, "_games": games}
