"""Conformance checks for one environment."""

import inspect
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from functools import partial

import numpy as np

from entity_gym._util import counted
from entity_gym.env import (
    Entity,
    Environment,
    EnvList,
    Grid,
    Observation,
    ObsSpace,
    ValidatingEnv,
    VecObs,
)
from entity_gym.env._internal import (
    GLOBAL_ENTITY,
    build_seeded,
    check_spaces,
    filters_itself,
    for_each_player,
    layout_of,
    name_of,
    plain_obs_space,
)
from entity_gym.env.wrappers import EnvWrapper
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import wrap_f32
from entity_gym.testing._check import CannotCheck, Check, require_check_names
from entity_gym.testing._rollouts import DEFAULT_MAX_STEPS, first_divergence, play_randomly


def check_env(
    env: Environment | Callable[[], Environment],
    *,
    seed: int = 0,
    max_steps: int = DEFAULT_MAX_STEPS,
    determinism: bool = True,
    skip: Collection[str] = (),
) -> None:
    """Play random episodes, and raise ``InvalidObservation`` for the first fault.

    It checks the spaces, every observation, ``render`` and the ``_filter`` methods if there are
    any, and that one seed always gives one game.

    :param env: An environment, which stays open, or a function that builds one. With a function,
        two separate environments must agree too.
    :param max_steps: Stop waiting for episodes to end after this many steps; if none has, warn.
    :param determinism: Set it to false for an environment that cannot be seeded.
    :param skip: Checks to leave out: ``"spaces"``, ``"observations"``, ``"render"``,
        ``"determinism"`` or ``"filters"``.
    """
    require_check_names(skip)
    skip = {*skip} if determinism else {*skip, "determinism"}
    with ExitStack() as built:

        def build() -> Environment:
            assert callable(env)
            return built.enter_context(closing(build_seeded(env, seed)))

        first, others = (env, None) if isinstance(env, Environment) else (build(), build)
        for check in EnvChecks(first, others, seed, max_steps).all():
            if check.name not in skip:
                with suppress(CannotCheck):
                    check.run()


class EnvChecks:
    """:param build: Gives another environment like `env`, if that is possible."""

    def __init__(
        self, env: Environment, build: Callable[[], Environment] | None, seed: int, max_steps: int
    ) -> None:
        self._env, self._build, self._seed, self._max_steps = env, build, seed, max_steps
        self._name = name_of(env)
        self._batches: list[VecObs] = []
        self._is_deterministic = False

    def all(self) -> list[Check]:
        steps: dict[str, Callable[[], str | None]] = {
            "spaces": partial(_check_spaces, self._env),
            "observations": self._observations,
            "render": self._render,
            "determinism": self._determinism,
            "filters": self._filters,
        }
        return [Check(name, partial(self._naming_the_game, step)) for name, step in steps.items()]

    def _naming_the_game(self, step: Callable[[], str | None]) -> str | None:
        try:
            return step()
        except InvalidObservation as error:
            problem = str(error).removeprefix(f"{self._name}: ")
            raise InvalidObservation(f"{self._name}: {problem}") from error

    def _observations(self) -> str:
        self._batches = _check_episodes(self._env, self._seed, self._max_steps)
        episodes = sum(bool(batch.done.all()) for batch in self._batches)
        if not episodes:
            message = f"no episode ended in {self._max_steps} steps, so none was checked to its end"
            warnings.warn(f"{self._name}: {message}", stacklevel=4)
        return f"{len(self._batches) - 1} random steps, {episodes} whole episodes"

    def _render(self) -> str | None:
        if not self._batches:
            self._env.reset()
        return _check_render(self._env)

    def _determinism(self) -> str:
        batches = self._batches or list(_play(self._env, self._seed, self._max_steps))
        for env in (self._env, self._build()) if self._build else (self._env,):
            _check_repeats(env, batches, self._seed, self._max_steps)
        self._is_deterministic = True
        return "one seed gives one game"

    def _filters(self) -> str | None:
        if not filters_itself(self._env):
            return None
        if not self._is_deterministic:
            raise CannotCheck("it compares two runs, so it needs determinism")
        return _check_filter_methods(self._env, self._seed, self._max_steps)


def _play(
    env: Environment, seed: int, max_steps: int, obs_filter: ObsSpace | None = None
) -> Iterator[VecObs]:
    vec = EnvList(lambda: env, 1, seed=seed, strict=True)
    return play_randomly(vec, seed, max_steps, obs_filter)


def _check_spaces(env: Environment) -> str:
    obs_space, action_space = deepcopy((env.obs_space(), env.action_space()))
    try:
        check_spaces(obs_space, action_space)
        plain_obs_space(obs_space)  # It checks the hints that were assigned later.
    except InvalidArgument as error:
        raise InvalidObservation(str(error)) from None
    if GLOBAL_ENTITY in obs_space.entities:
        raise InvalidObservation(f'the type name "{GLOBAL_ENTITY}" is reserved')
    _require_distinct("the global features", obs_space.global_features)
    for name, entity in obs_space.entities.items():
        _require_distinct(f'the features of type "{name}"', entity.features)
    for name, space in action_space.items():
        labels = getattr(space, "index_to_label", getattr(space, "labels", [""]))
        if len(labels) == 0:
            raise InvalidObservation(f'action "{name}" has no labels; give at least one')
        _require_distinct(f'the labels of action "{name}"', labels)
    types = counted(len(obs_space.entities), "entity type")
    if obs_space.grids:
        types += f", {counted(len(obs_space.grids), 'grid')}"
    return f"{types}, {counted(len(action_space), 'action')}"


def _require_distinct(owner: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if not isinstance(name, str):
            raise InvalidObservation(f"{owner} must be strings, got {name!r}")
        if times > 1:
            raise InvalidObservation(f'{owner} hold "{name}" {times} times; names must differ')


def _check_episodes(env: Environment, seed: int, max_steps: int) -> list[VecObs]:
    spaces = layout_of(env.obs_space()), deepcopy(env.action_space())
    batches: list[VecObs] = []
    try:
        for batch in _play(ValidatingEnv(_StartChecker(env)), seed, max_steps):
            batches.append(batch)
    except InvalidObservation as error:
        problem = str(error).removeprefix("env 0: ")
        problem = problem.removeprefix(f"{name_of(env)}: ")
        raise InvalidObservation(f"step {len(batches)}: {problem}") from error
    if spaces != (layout_of(env.obs_space()), env.action_space()):
        raise InvalidObservation("the spaces changed during play; they must stay the same")
    return batches


class _StartChecker(EnvWrapper):
    def _after_reset(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        if np.any(for_each_player(lambda each: getattr(each, "done", False), obs)):
            raise InvalidObservation("reset returned done=True; an episode cannot start finished")
        return obs


def _check_render(env: Environment) -> str | None:
    try:
        image = env.render(mode="rgb_array") if _takes_mode(env.render) else env.render()
    except NotImplementedError:
        return None
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.ndim not in (2, 3):
        shown = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else repr(image)
        raise InvalidObservation(f"render must return a uint8 image, got {shown}")
    return f"an image of shape {image.shape}"


def _takes_mode(render: Callable[..., object]) -> bool:
    parameters = inspect.signature(render).parameters.values()
    return any(each.name == "mode" or each.kind == each.VAR_KEYWORD for each in parameters)


def _check_repeats(env: Environment, batches: list[VecObs], seed: int, max_steps: int) -> None:
    if divergence := first_divergence(batches, _play(env, seed, max_steps)):
        raise InvalidObservation(
            f"not deterministic: two runs with one seed differ {divergence}. Draw random numbers "
            "from self.rng or self.np_rng, or override reseed, and set all state in reset"
        )


def _check_filter_methods(env: Environment, seed: int, max_steps: int) -> str:
    space = env.obs_space()
    backwards = {name: Entity(entity.features[::-1]) for name, entity in space.entities.items()}
    grids = {name: Grid(g.channels[::-1], g.width, g.height) for name, g in space.grids.items()}
    wanted = ObsSpace(space.global_features[::-1], backwards, grids)
    expected = list(_play(env, seed, max_steps))
    for batch in expected:
        for each in filter(None, (batch, batch.final)):
            for name, buffer in each.features.items():
                each.features[name] = wrap_f32(buffer.as_array()[:, ::-1].copy(), buffer.size1())
            each.grids = {name: cells[..., ::-1] for name, cells in each.grids.items()}
    if divergence := first_divergence(expected, _play(env, seed, max_steps, wanted)):
        raise InvalidObservation(
            f"reset_filter or act_filter ignores a filter that reverses the features: {divergence}"
        )
    return "reset_filter and act_filter follow the filter"
