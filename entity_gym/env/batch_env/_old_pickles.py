"""Load old pickles of a `BatchEnv`, which keep the attributes of `ArrayGames` on the env itself."""

from typing import Any

from entity_gym.env._vectorizer import Controller, Slots, Spaces, take_controller
from entity_gym.env.batch_env._games import ArrayGames


def upgrade(env: object) -> Controller[Any]:
    """Moves the old attributes out of `env`, into a new controller."""
    state = vars(env)
    spaces = Spaces(state["_full_space"], state["_own_actions"])
    slots = Slots(state.pop("_first_id"), len(state["_stale"]), state["num_players"], None)
    games = ArrayGames(env, spaces, slots, state.pop("_base_seed"))
    games.rng, games.state = state.pop("rng"), state.pop("_game_state")
    games.awaiting_seed, games.stale = state.pop("_awaiting_seed"), state.pop("_stale")
    games.reader, games.has_started = state.pop("_scene_reader"), "_requests" in state
    control = take_controller(state, games, type(env).__name__)
    for name in ("_step_reports", "_reset_reports", "_entity_gym_owners"):
        del state[name]
    return control
