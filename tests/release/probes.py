"""Programs that run on the release and on today's code. They use public names alone, and return
plain values."""

import dataclasses
import importlib
import inspect
import io
import pickle
import pkgutil
import shutil
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

import entity_gym
from entity_gym import examples, make, make_vec, random_actions
from entity_gym.adapters.padding import Padding, keep_nearest
from entity_gym.env import (
    AddMetricsWrapper,
    Entity,
    EnvList,
    Observation,
    ObsSpace,
    TimeLimit,
    ValidatingEnv,
    VecEnvWrapper,
    action_index_to_actions,
)
from entity_gym.errors import MissingExtra
from entity_gym.examples import batched
from entity_gym.native import compile_library
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32, RaggedBufferI64
from entity_gym.registry import backends_of, registered_names
from entity_gym.runner import CliRunner
from entity_gym.serialization import SampleRecordingVecEnv, Trace

OBSERVATION_FIELDS = ("global_features", "features", "ids", "actions", "visible", "reward", "done")


def plain(value):
    """The same contents in built-in types."""
    if inspect.isclass(value):
        return value.__name__
    if isinstance(value, Observation):
        return {name: plain(getattr(value, name)) for name in OBSERVATION_FIELDS}
    if hasattr(value, "as_array"):
        return value.size1().tolist(), value.as_array().tolist()
    if hasattr(value, "tolist"):
        return value.tolist()
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [plain(each) for each in value]
    return value


def differences(old, new, path=""):
    """Where `new` lacks or changes something of `old`. It may have further keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(old[key], new.get(key, "nothing"), f"{path}/{key}") for key in old]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = [(a, b, f"{path}/{i}") for i, (a, b) in enumerate(zip(old, new, strict=True))]
    else:
        return [] if old == new else [f"{path}: {old!r:.200} became {new!r:.200}"]
    return [line for pair in pairs for line in differences(*pair)]


def play(vec, batch, steps=12):
    rng, batches = np.random.default_rng(0), [batch]
    for _ in range(steps):
        batches.append(vec.act(random_actions(batches[-1], vec.action_space(), rng)))
    return batches


def seeded_games():
    found = {}
    for name in registered_names():
        for backend in backends_of(name):
            if backend != "c" or shutil.which("cc"):
                with make_vec(name, 3, backend=backend, seed=5) as vec:
                    found[f"{name} in {backend}"] = plain(play(vec, vec.reset()))
    return found


def c_games():
    """Each example's library, a saved state, and how the game goes on from there."""
    found = {}
    for source in Path(examples.__file__).with_name("native").glob("*.c"):
        library = compile_library(source)
        with make_vec(str(library), 1, seed=5) as vec:
            play(vec, vec.reset())
            state = vec.get_state(0)
            found[source] = library, state, plain(play(vec, vec.set_state({0: state})))
    return found


def interface():
    """The public names of the public modules and classes, their arguments, and the commands."""
    found = {}
    names = [each.name for each in pkgutil.walk_packages(entity_gym.__path__, "entity_gym.")]
    for name in ["entity_gym", *names]:
        if "._" in name or name.startswith(("entity_gym.cli.", "entity_gym.main")):
            continue
        try:
            module = importlib.import_module(name)
        except MissingExtra:
            continue
        found[name] = {
            key: _described(getattr(module, key)) for key in getattr(module, "__all__", [])
        }
    main = importlib.import_module("entity_gym.cli").main
    context = click.Context(main)
    for name in main.list_commands(context):
        options = main.get_command(context, name).params
        found[name] = {
            flag: dict.fromkeys(getattr(option.type, "choices", []))
            for option in options
            for flag in option.opts
        }
    return found


def _described(value):
    if not str(getattr(value, "__module__", "")).startswith("entity_gym"):
        return {}
    if inspect.isclass(value):
        members = [name for name in dir(value) if name[0] != "_" or name == "__init__"]
        members += [name for name in getattr(value, "__dataclass_fields__", ()) if name[0] != "_"]
        return {name: _described(inspect.getattr_static(value, name, None)) for name in members}
    function = getattr(value, "__func__", value)
    if not inspect.isfunction(function):
        return {}
    return {
        each.name: {
            "place": place if each.kind <= each.POSITIONAL_OR_KEYWORD else None,
            **({} if each.default is each.empty else {"has a default": True}),
        }
        for place, each in enumerate(inspect.signature(function).parameters.values())
    }


def _stepped(vec):
    return vec, play(vec, vec.reset())[-1]


def _filtered(vec):
    """It shows the types in reverse order, each with only its last feature."""
    space = vec.obs_space()
    types = {name: Entity(each.features[-1:]) for name, each in reversed(space.entities.items())}
    return vec, play(vec, vec.reset(ObsSpace(space.global_features[-1:], types)), 3)[-1]


def _with_a_replaced_observation(vec):
    vec.reset()
    vec.last_obs[1] = vec.envs[1].reset()
    return vec, None


class RestoresItself:
    """The release had no `__setstate__` for a subclass to call."""

    def __setstate__(self, state):
        vars(self).update(state)


class OwnList(RestoresItself, EnvList):
    pass


class OwnBatch(RestoresItself, batched.MineSweeper):
    pass


def _adapted(adapter):
    adapter.reset()
    adapter.step(np.zeros(3, np.int64))
    return adapter


def _started(env):
    env.reseed(3)
    env.reset()
    return env


def _watched(runner):
    """The rewards that it shows in one episode."""
    with redirect_stdout(io.StringIO()) as screen:
        runner.run()
    return [line for line in screen.getvalue().splitlines() if line.startswith("Total")]


class Climber:
    """An agent needs only `act`."""

    def act(self, obs):
        game = examples.SnakeDuel()
        up = {"move": RaggedBufferI64.from_array(np.zeros((1, 1, 1), np.int64))}
        return action_index_to_actions(game.obs_space(), game.action_space(), up, obs), 0


def _runner(opponent, used):
    runner = CliRunner(_started(make("SnakeDuel")), Climber(), False, 1, opponent)
    if used:
        _watched(runner)
    return runner


def _objects():
    """By name: an object of a public class, in use."""
    mines = EnvList(lambda: examples.MineSweeper(orbital_cannon=True), 3, seed=0)
    batch = next(each for each in play(mines, mines.reset(), 200)[6:] if each.final is not None)
    spaces = mines.obs_space(), mines.action_space()
    padding = Padding(*spaces, 3, keep=keep_nearest("Robot"))
    with SampleRecordingVecEnv(make_vec("MultiSnake", 2, seed=0), "snake.trace") as recording:
        _stepped(recording)
    trace = Trace.deserialize(Path("snake.trace").read_bytes())
    found = {
        f"game {name}": _started(make(name))
        for name in registered_names()
        if "python" in backends_of(name)
    }
    found |= {f"value {name}": (env.reset(), env.action_space()) for name, env in found.items()}
    found |= {
        "game validated": _started(ValidatingEnv(make("MineSweeper"))),
        "game with a limit": _started(TimeLimit(make("MultiSnake"), 3)),
        "vectorizer EnvList": _stepped(EnvList(examples.MineSweeper, 3, seed=0)),
        "vectorizer of make_vec": _stepped(make_vec("SnakeDuel", 2, seed=0)),
        "vectorizer in NumPy": _stepped(make_vec("MultiSnake", 3, backend="numpy", seed=0)),
        "vectorizer with metrics": _stepped(AddMetricsWrapper(make_vec("Xor", 2, seed=0))),
        "vectorizer with continuous actions": _stepped(make_vec("ReachTarget", 2, seed=0)),
        "vectorizer with a filter": _filtered(make_vec("MultiSnake", 2, seed=0)),
        "vectorizer of many games": _stepped(make_vec("Xor", 300, seed=0)),
        "restart with an edit": _with_a_replaced_observation(make_vec("MineSweeper", 3, seed=0)),
        "restart in NumPy": _filtered(make_vec("MineSweeper", 3, backend="numpy", seed=0)),
        "restart of many games": _stepped(
            make_vec("MineSweeper", 300, seed=0, orbital_cannon=True)
        ),
        "restart of many that wait": _stepped(
            make_vec("MineSweeper", 300, seed=0, autoreset=False)
        ),
        "restart of many with a filter": _filtered(make_vec("MultiSnake", 300, seed=0)),
        "restart with metrics": _stepped(
            AddMetricsWrapper(make_vec("MineSweeper", 8, seed=0, autoreset=False))
        ),
        "restart of a list that restores itself": _stepped(OwnList(examples.Xor, 2, seed=0)),
        "restart of arrays that restore themselves": _stepped(OwnBatch(2, seed=0)),
        "runner that is new": _runner(None, used=False),
        "runner with random opponents": _runner(None, used=True),
        "runner with an opponent": _runner(Climber(), used=True),
        "unpad": padding.pad(batch),
        "value spaces": spaces,
        "value batch": batch,
        "value padded batch": padding.pad(batch),
        "value sample": trace.samples[1],
        "value episodes": trace.episodes(),
        "padding": (padding, batch),
        "trace": trace,
    }
    if RaggedBufferF32.__module__ != "builtins":  # The classes of ragged-buffer do not pickle.
        found["value merged samples"] = trace.train_test_split(0.5)
    if find_spec("torch") and find_spec("matplotlib"):
        from entity_gym.learn import Config, Policy

        found["module policy"] = Policy(*spaces, Config(seed=1))
    if find_spec("sb3_contrib"):
        from entity_gym.adapters.gymnasium import to_gymnasium_vector
        from entity_gym.adapters.sb3 import EntityExtractor, EntityPolicy, to_sb3

        waiting = make_vec("Xor", 3, seed=0, autoreset=False)
        found["adapter for Gymnasium"] = _adapted(to_gymnasium_vector(waiting, 2))
        found["adapter for SB3"] = _adapted(to_sb3(make_vec("Xor", 3, seed=0), 2))

        # Stable-Baselines3 pickles these into each model that it saves.
        found["class of policy"], found["class of extractor"] = EntityPolicy, EntityExtractor
    return found


def use(name, value):
    """What one of `_objects` does next."""
    kind = name.split()[0]
    if kind == "game":
        return plain(value.reset())
    if kind == "vectorizer":
        return plain(play(*value))
    if kind == "restart":
        return plain(play(value[0], value[0].reset_where([0]), 3))
    if kind == "adapter":
        return plain([value.step(np.zeros(3, np.int64))[:3] for _ in range(3)])
    if kind == "runner":
        return [_watched(value) for _ in range(5)]
    if kind == "unpad":
        return plain(value.unpad({name: m.argmax(axis=2) for name, m in value.masks.items()}))
    if kind == "padding":
        return plain(value[0].pad(value[1]))
    if kind == "trace":
        return plain(value.episodes(include_incomplete=True))
    if kind == "module":
        return plain(dict(value.state_dict()))
    return plain(value)


def pickles():
    found = {name: pickle.dumps(value) for name, value in _objects().items()}
    return {name: (data, use(name, pickle.loads(data))) for name, data in found.items()}


#: Hidden entities, select-entity actions, continuous ones, and each kind of `relative_to`.
TRAINED = {
    "MineSweeper": {"orbital_cannon": True},
    "PickMatchingBalls": {},
    "ReachTarget": {},
    "TreasureHunt": {},
    "MultiSnake": {},
}
BRIEF = {"num_envs": 4, "rollout_steps": 4, "epochs": 1, "learning_rate": 0.03}


class Foggy(VecEnvWrapper):
    """Hides every third entity, whether it acts or is the origin."""

    def after_step(self, batch, slots):
        for name, rows in batch.features.items():
            if name != "__global__":
                flags = np.arange(rows.items())[:, None] % 3 != 1
                batch.visible[name] = RaggedBufferBool.from_flattened(flags, rows.size1())
        return batch

    after_reset = after_step


def foggy(name):
    return Foggy(make_vec(name, 4, seed=0, **TRAINED[name]))


def judged(name, policy, agent):
    """What a policy makes of some steps of its game, and what its agent does."""
    vec, rng, found = foggy(name), np.random.default_rng(0), []
    batch = vec.reset()
    for _ in range(4):
        distributions, values = policy(batch)
        chances = {n: getattr(d, "probs", None) for n, d in distributions.items()}
        numbers = {n: distributions[n].mean if p is None else p for n, p in chances.items()}
        found.append({n: each.detach().numpy() for n, each in (numbers | {"": values}).items()})
        batch = vec.act(random_actions(batch, vec.action_space(), rng))
    game = make(name, **TRAINED[name])
    game.reseed(0)
    actions, predicted = agent.act(game.reset())
    for action, each in actions.items():
        fields = [
            f for f in ("index", "indices", "values", "probs") if getattr(each, f, None) is not None
        ]
        found.append({f"{action} {f}": np.array(getattr(each, f), float) for f in fields})
    return [*found, {"predicted": np.array(predicted)}]


def trained_runs():
    from entity_gym.learn import Config, PolicyAgent, train

    found = {}
    for name in TRAINED:
        config = Config.for_env(name, **BRIEF, steps=32)
        policy = train(foggy(name), config, name)
        agent = PolicyAgent(policy, seed=0)
        stored = Path(name, "checkpoint.npz").read_bytes(), pickle.dumps((config, policy, agent))
        found[name] = *stored, judged(name, policy, agent)
    return found
