"""A faster way to step the environments that `from_gymnasium` makes.

For a small game, the `Action` and the `Observation` of a step cost more than the step. So a slot
holds what Gymnasium returned, and that becomes an `Observation` only if something needs one.
"""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any, Protocol

import numpy as np

from entity_gym.env._convert import ActionIds, bool_array, float_array
from entity_gym.env._observation import Filter
from entity_gym.env._overriding import is_ours
from entity_gym.env._spaces import GLOBAL_ENTITY
from entity_gym.env._vec_obs import Observed, Outcome, VecCategoricalActionMask, VisibleFlags
from entity_gym.env.env_list._games import PythonGames
from entity_gym.env.env_list._last_obs import Endings, LastObs
from entity_gym.env.environment import Observation
from entity_gym.ragged._internal import Array, Ints, wrap_f32, wrap_i64

#: The observation, the reward, terminated, truncated and the mask. It shares no arrays.
_Result = tuple[Any, Any, Any, Any, Any]
_REWARD, _TERMINATED = itemgetter(1), itemgetter(2)


class RawEnv(Protocol):
    """An environment with no metrics, and with one global categorical action, "action"."""

    #: Its `step` takes one of `_raw_actions`.
    _env: Any
    #: Equal for environments that can convert each other's results. None if there is no raw way.
    _raw_kind: object

    def _raw_reset(self) -> _Result: ...

    def _kept(self, stepped: Any) -> _Result:
        """The result, from what `_env.step` has just returned."""

    def _raw_actions(self, indices: Array) -> list[Any]: ...

    def _arrays_of(
        self, results: list[_Result]
    ) -> tuple[Array, dict[str, Array], dict[str, Array]] | None:
        """The global features, entities and grids. None if there are masks, or unequal shapes."""

    def _observation_of(self, result: _Result) -> Observation: ...


def raw_kind(env: Any) -> object:
    """None for a wrapper that passes attributes on, and if the caller has replaced a method."""
    if not hasattr(type(env), "_raw_reset") or not (is_ours(env.reset) and is_ours(env.act)):
        return None
    return vars(env)["_raw_kind"]


class RawGames(PythonGames):
    """Gives the same batches as its base class, to which it leaves all but the common case."""

    observations: list[Any]
    #: Empty unless all games are of one kind, and nothing is filtered.
    _raw_envs: list[RawEnv] = []  # noqa: RUF012
    _attributes = 0

    def start(self, slots: Ints, reseed: bool) -> None:
        if reseed or not self._raw_envs:
            return super().start(slots, reseed)
        for game in slots.tolist():
            try:
                self.observations[game] = self._raw_envs[game]._raw_reset()
            except Exception as error:
                self._blame(game, error)
                raise

    def step(self, block: range, values: dict[str, Array]) -> Outcome:
        indices = values["action"]
        if not self._raw_envs or len(indices) != len(block):
            self._convert(block)
            return super().step(block, values)
        if block.start == 0:
            self.endings = []
        envs = self._raw_envs[block.start : block.stop]
        self.act_all(zip(block, envs, envs[0]._raw_actions(indices)), raw=True)
        _, rewards, *flags, _ = zip(*self.observations[block.start : block.stop])
        reward, (terminated, cut) = float_array([*map(float, rewards)]), map(bool_array, flags)
        return Outcome(reward, terminated | cut, {}, cut & ~terminated)

    def act_all(self, turns: Iterable[tuple[int, Any, Any]], raw: bool = False) -> None:
        """`entity-gym bench` counts the time in this method as the games' own."""
        if not raw:
            return super().act_all(turns)
        results, game = self.observations, 0
        try:
            for game, env, action in turns:
                results[game] = env._kept(env._env.step(action))
        except Exception as error:
            self._blame(game, error)
            raise

    def outcome(self, slots: Ints) -> Outcome:
        self._convert(slots.tolist())
        return super().outcome(slots)

    def observe(self, block: range) -> Observed:
        results = self.observations[block.start : block.stop]
        if (arrays := self._arrays_of(results)) is None:
            self._convert(block)
            return super().observe(block)
        self._last_obs = None
        asked = ActionIds([1] * len(block), [])
        self.action_ids[block.start] = dict.fromkeys(self.spaces.actions, asked)
        return self._observed(*arrays, np.ones(len(block), np.int64))

    def observe_final(self, slots: Ints, autoreset: bool) -> Observed:
        listed = slots.tolist()
        results = [*map(self.observations.__getitem__, listed)]
        if (arrays := self._arrays_of(results)) is None:
            self._convert(listed)
            return super().observe_final(slots, autoreset)
        truncated = ~bool_array([*map(_TERMINATED, results)])
        if autoreset:
            rewards = [*map(float, map(_REWARD, results))]
            self.endings.append(Endings(listed, rewards, truncated.tolist(), [None] * len(listed)))
        return self._observed(*arrays, truncated.astype(np.int64))

    def retire(self, slots: Iterable[int]) -> None:
        self._convert(slots := list(slots))
        super().retire(slots)

    def last_obs(self) -> LastObs:
        self._convert(range(len(self.observations)))
        return super().last_obs()

    def apply_edits(self, resetting: bool) -> bool:
        if resetting:
            for slot in range(len(self.observations)):
                try:
                    self._convert([slot])
                except Exception:  # It has been reported, and must not stop the reset too.
                    self.observations[slot] = Observation.empty()
        replaced = super().apply_edits(resetting)
        if self._count_attributes() != self._attributes:  # A method may have been replaced.
            self._prepare(self._filter)
        return replaced

    def _count_attributes(self) -> int:
        return sum(map(len, map(vars, self._raw_envs)))

    def _prepare(self, wanted: Filter | None) -> None:
        self._convert(range(len(self.observations)))
        super()._prepare(wanted)
        kinds = set(map(raw_kind, self.envs))
        is_filtered = self._filter_for_games is not None or self.filter_for_batcher is not None
        envs: list[Any] = list(self.envs)
        self._raw_envs = envs if len(kinds) == 1 and None not in kinds and not is_filtered else []
        self._attributes = self._count_attributes()

    def _convert(self, slots: Iterable[int]) -> None:
        for slot in slots:
            if self._raw_envs and not isinstance(result := self.observations[slot], Observation):
                try:
                    self.observations[slot] = self._raw_envs[slot]._observation_of(result)
                except Exception as error:
                    self._blame(slot, error)
                    raise

    def _arrays_of(
        self, results: list[Any]
    ) -> tuple[Array, dict[str, Array], dict[str, Array]] | None:
        if not self._raw_envs or set(map(type, results)) != {tuple}:
            return None
        return self._raw_envs[0]._arrays_of(results)

    def _observed(
        self, numbers: Array, entities: dict[str, Array], grids: dict[str, Array], actors: Ints
    ) -> Observed:
        features, size = {}, len(actors)
        for name, rows in {**entities, GLOBAL_ENTITY: numbers[:, None]}.items():
            _, count, width = rows.shape
            features[name] = wrap_f32(rows.reshape(size * count, width), np.full(size, count))
        visible = VisibleFlags()
        visible.features = features
        actor = sum(rows.shape[1] for rows in entities.values())
        indices = wrap_i64(np.full((np.count_nonzero(actors), 1), actor), actors)
        masks: dict[str, Any] = {"action": VecCategoricalActionMask(indices, None)}
        return Observed(features, visible, masks, grids)
