"""Drive replay.c from Python: with raw programs, or by replaying Python environments."""

import ctypes
import os
import shutil
from contextlib import contextmanager
from copy import deepcopy
from enum import IntEnum
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from entity_gym import env as api
from entity_gym.env._observation.indexing import refs_of_type, select
from entity_gym.env._seeding import build_seeded, derive_seed
from entity_gym.env.wrappers import players_of, reseed_env
from entity_gym.errors import NativeError
from entity_gym.native import NativeEnv, compile_library
from entity_gym.native._saved_state import seal, unseal
from entity_gym.registry import backends_of, registered_names

HERE = Path(__file__).parent
HAS_COMPILER = any(map(shutil.which, os.environ.get("CC", "cc gcc clang").split()))
needs_compiler = pytest.mark.skipif(not HAS_COMPILER, reason="needs a C compiler")
#: All registered games. Some are written in C alone.
EVERY_GAME = [
    pytest.param(name, marks=[needs_compiler] * (backends_of(name)[0] == "c"))
    for name in registered_names()
]

Event = IntEnum("Event", "INIT RESET STEP OBSERVE RENDER CLOSE", start=0)
Op = IntEnum(
    "Op",
    "FAIL REWARD TERMINATE TRUNCATE REPORT CHOICE VALUE TARGET BELOW FILL "
    "ROW HIDE ACTORS ACTOR ACTEES ACTEE ASK MASK",
)
GLOBAL = -1
METRICS = ["score", "laps", "visited"]
KINDS = {
    api.CategoricalActionSpace: 2,
    api.GlobalCategoricalActionSpace: 3,
    api.SelectEntityActionSpace: 4,
    api.ContinuousActionSpace: 5,
    api.GlobalContinuousActionSpace: 6,
}
Callback = ctypes.CFUNCTYPE(
    ctypes.c_void_p, ctypes.c_int, ctypes.c_int64, ctypes.POINTER(ctypes.c_double), ctypes.c_int
)


def quickly_compiled(source):
    """The examples run the header with full optimization."""
    return compile_library(source, flags=["-O0"])


class Label(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("low", ctypes.c_double), ("high", ctypes.c_double))


class Declaration(ctypes.Structure):
    _fields_ = (
        *[(name, ctypes.c_int) for name in ("kind", "id", "count")],
        ("name", ctypes.c_char_p),
        ("labels", ctypes.POINTER(Label)),
    )


def declarations_of(space, actions):
    """Kind, id, name and labels of each."""
    found = [(0, GLOBAL, "", space.global_features)]
    found += [(0, i, name, each.features) for i, (name, each) in enumerate(space.entities.items())]
    found += [(1, i, name, []) for i, name in enumerate(METRICS)]
    for i, (name, each) in enumerate(actions.items()):
        labels = getattr(each, "index_to_label", [])
        if hasattr(each, "low"):
            labels = list(zip(each.labels, each.low, each.high, strict=True))
        found.append((KINDS[type(each)], i, name, labels))
    return found


def declaration(kind, number, name, labels):
    labels = [(label,) if isinstance(label, str) else label for label in labels]
    array = (Label * len(labels))(*[(name.encode(), *bounds) for name, *bounds in labels])
    return Declaration(kind, number, len(labels), name.encode(), array)


def packed(program):
    """Instructions as instructions.h reads them."""
    flat = [x for op, *arguments in program for x in (op, len(arguments), *arguments)]
    return np.array([*flat, 0], np.float64)


class AnyProgrammed:
    """`answer(event, id, numbers)` returns instructions: tuples of an `Op` and its arguments.

    The next base class takes the arguments of `NativeEnv`.
    """

    def __init__(self, answer, declarations, num_envs=1, **options):
        programs, self.raised = {}, []

        def respond(event, game, numbers, count):
            try:
                program = answer(event, game, numbers[:count]) or []
            except Exception as error:
                self.raised.append(error)
                program = [(Op.FAIL,)]
            programs[game] = packed(program)
            return programs[game].ctypes.data

        self._callback = Callback(respond)
        self._declared = [declaration(*each) for each in declarations]
        super().__init__(
            quickly_compiled(HERE / "replay.c"),
            num_envs,
            callback=ctypes.cast(self._callback, ctypes.c_void_p).value,
            declarations=b"".join(map(bytes, self._declared)),
            **options,
        )


class AnyReplay(AnyProgrammed):
    """Takes the arguments of `EnvList`. Python plays the games, and C does everything else."""

    def __init__(self, create_env, num_envs, seed=None, **options):
        self._create, self._games, self._shown = create_env, {}, {}
        self._seed = seed
        sample = create_env()
        self._types, self._spaces = list(sample.obs_space().entities), sample.action_space()
        self._teams = players_of(sample)
        declarations = declarations_of(sample.obs_space(), self._spaces)
        options |= {"seed": seed, "players": self._teams or 1}
        super().__init__(self._answer, declarations, num_envs, **options)

    def reseed(self, seed):
        super().reseed(seed)
        self._seed = seed

    def act(self, actions, obs_space=None):
        try:
            return super().act(actions, obs_space)
        except NativeError:
            if self.raised:
                raise self.raised.pop() from None
            raise

    def render(self, **options):
        self._entity_gym.order.require_open("render")
        self._render_options = options
        return super().render(size=len(self._games[0].render(**options)))

    def _answer(self, event, game, numbers):
        seed = None if self._seed is None else derive_seed(self._seed, game)
        if event == Event.INIT:
            self._games[game] = build_seeded(self._create, seed)
            return reseed_env(self._games[game], seed)
        env = self._games[game]
        if event == Event.CLOSE:
            return env.close()
        if event == Event.RENDER:
            return [(Op.FILL, *env.render(**self._render_options).ravel())]
        if event == Event.OBSERVE:
            return self._describe(self._shown[game][int(numbers[0])])
        if event == Event.RESET:
            if numbers[0]:
                reseed_env(env, int(numbers[0]) if seed is None else seed)
            shown = env.reset()
        else:
            numbers = iter(numbers)
            actions = [self._decode(obs, numbers) for obs in self._shown[game]]
            shown = env.act(actions if self._teams else actions[0])
        self._shown[game] = deepcopy(shown if self._teams else [shown])
        return list(self._results(self._shown[game], event == Event.STEP))

    def _results(self, observations, stepped):
        for player, obs in enumerate(observations):
            for name, value in obs.metrics.items():
                yield Op.REPORT, player, METRICS.index(name), value
            if stepped:
                yield Op.REWARD, player, obs.reward
                if obs.done:
                    yield Op.TRUNCATE if obs.truncated else Op.TERMINATE, player

    def _describe(self, obs):
        program = [(Op.ROW, GLOBAL, *obs.global_features)] if len(obs.global_features) else []
        for name, rows in obs.features.items():
            number = self._types.index(name)
            program += [(Op.ROW, number, *row) for row in ([] if rows is None else rows)]
            flags = obs.visible.get(name, [])
            program += [(Op.HIDE, number, row) for row, flag in enumerate(flags) if not flag]
        for name, mask in obs.actions.items():
            action = list(self._spaces).index(name)
            if not hasattr(mask, "actor_ids"):
                program.append((Op.ASK, action))
            program += self._list(obs, action, mask, "actor", Op.ACTORS, Op.ACTOR)
            program += self._list(obs, action, mask, "actee", Op.ACTEES, Op.ACTEE)
            if getattr(mask, "mask", None) is not None:
                rows = np.atleast_2d(mask.mask)
                program.append((Op.MASK, action, *rows.shape, *rows.ravel()))
        return program

    def _list(self, obs, action, mask, role, by_type, by_row):
        if not hasattr(mask, f"{role}_ids"):
            return []
        if getattr(mask, f"{role}_ids") is None:
            names = getattr(mask, f"{role}_types")
            names = self._types if names is None else names
            return [(by_type, action, self._types.index(name)) for name in names]
        chosen = select(obs, self._types, mask, role)
        return [(by_row, action, self._types.index(each.type), each.row) for each in chosen]

    def _decode(self, obs, numbers):
        actions = {}
        for name, space in self._spaces.items():
            count, kind = int(next(numbers)), KINDS[type(space)]
            width = 1 if kind < 4 else 2 if kind == 4 else len(space)
            values = np.array(list(islice(numbers, count * width))).reshape(count, width)
            indices, values = values.astype(np.int64), values.astype(np.float32)
            actors = []
            if count and kind in (2, 4, 5):
                named = select(obs, self._types, obs.actions[name], "actor")
                actors = [each.id for each in named[: int(count)]]
            if kind == 2:
                actions[name] = api.CategoricalAction(actors, indices[:, 0], space.index_to_label)
            elif kind == 4:
                actees = [refs_of_type(obs, self._types[t])[row].id for t, row in indices]
                actions[name] = api.SelectEntityAction(actors, actees)
            elif kind == 5:
                actions[name] = api.ContinuousAction(actors, values)
            elif kind == 3 and count:
                index = indices.item()
                actions[name] = api.GlobalCategoricalAction(index, space.index_to_label[index])
            elif count:
                actions[name] = api.GlobalContinuousAction(values[0])
        return actions


class Programmed(AnyProgrammed, NativeEnv):
    pass


class Replay(AnyReplay, NativeEnv):
    pass


def probe(num_envs, level=1, **options):
    return NativeEnv(quickly_compiled(HERE / "probe.c"), num_envs, level=level, **options)


@contextmanager
def edited_state(vec, game):
    """The bytes of a game's own `State`. Changes to them take effect at the end."""
    contents = bytearray(unseal(vec.get_state(game), vec._entity_gym.backend.description.digest))
    yield memoryview(contents)[8 + vec.num_players :]
    vec.set_state({game: seal(bytes(contents), vec._entity_gym.backend.description.digest)})
