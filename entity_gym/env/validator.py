"""A wrapper that checks every observation."""

from typing import Any

from entity_gym.env._observation import ObservationChecker, as_self_filtered, one_per_player
from entity_gym.env._overriding import overrides
from entity_gym.env._spaces import layout_of
from entity_gym.env.environment import Environment, Observation, ObsSpace
from entity_gym.env.wrappers import EnvWrapper, name_of, players_of
from entity_gym.errors import InvalidObservation

__all__ = ["ValidatingEnv"]


class ValidatingEnv(EnvWrapper):
    """Raises :class:`~entity_gym.errors.InvalidObservation` for an observation that is wrong.

    On top of what batching always refuses, it reports NaN features and rewards, actors with no
    legal choice, a category index out of range, duplicate ids, and ids that do not match the rows.
    As the outermost wrapper in a vectorizer it costs little, since the whole batch is then checked
    at once.
    """

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._checker = ObservationChecker(env.obs_space(), env.action_space(), thorough=True)
        self._players = players_of(env)
        self._filtered: tuple[object, ObservationChecker] | None = None

    def _after_act(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        try:
            checker = self._checker if obs_filter is None else self._checker_for(obs_filter)
            if self._players is None:
                checker.check(obs)
            else:
                _check_players(checker, obs, self._players)
        except InvalidObservation as error:
            raise InvalidObservation(f"{name_of(self)}: {error}") from None
        return obs

    _after_reset = _after_act

    def _checker_for(self, obs_filter: ObsSpace) -> ObservationChecker:
        layout = layout_of(obs_filter)
        if self._filtered is None or self._filtered[0] != layout:
            space = as_self_filtered(self.obs_space(), obs_filter)
            self._filtered = layout, ObservationChecker(space, self.action_space(), thorough=True)
        return self._filtered[1]

    @staticmethod
    def _unwrap(env: Any) -> Any:
        """The game inside a plain ValidatingEnv, for a vectorizer that does the checking itself."""
        if type(env) is ValidatingEnv and not overrides(env, EnvWrapper, "reset", "act"):
            return env.env
        return None


def _check_players(checker: ObservationChecker, shown: Any, players: int) -> None:
    for player, obs in enumerate(one_per_player(shown, players)):
        try:
            checker.check(obs)
        except InvalidObservation as error:
            raise InvalidObservation(f"player {player}: {error}") from None
