import pytest

from entity_gym import make, make_vec, register, registry
from entity_gym.env import EnvList
from entity_gym.errors import InvalidArgument
from entity_gym.examples import ENV_REGISTRY, MineSweeper, batched
from tests.support.batches import rollout
from tests.support.games import (
    Counter,
)

GAME_FILE = """
from __future__ import annotations
from dataclasses import dataclass
from entity_gym.examples import Xor
from {sibling} import LEVEL

@dataclass
class Mine(Xor):
    level: int = LEVEL
"""


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry._names, "_registry", dict(registry._names._registry))


def test_the_registry_holds_the_13_examples_and_the_new_ones():
    assert len(ENV_REGISTRY) == 13
    assert {*ENV_REGISTRY, "ReachTarget", "Recall"} <= set(registry.registered_names())
    assert all(type(make(name.lower())) is cls for name, cls in ENV_REGISTRY.items())


def test_make_vec_passes_arguments_on():
    vec = make_vec("MineSweeper", 2, seed=1, nmines=3)
    assert rollout(vec, 9) == rollout(EnvList(lambda: MineSweeper(nmines=3), 2, seed=1), 9)


@pytest.mark.parametrize("processes", [0, 1])
def test_a_class_or_a_function_stands_for_itself(processes):
    assert make(Counter, length=7).length == 7
    expected = rollout(make_vec("MineSweeper", 2, seed=1, nmines=3), 9)
    for factory in (MineSweeper, lambda nmines: MineSweeper(nmines=nmines)):
        with make_vec(factory, 2, seed=1, processes=processes, nmines=3) as vec:
            assert rollout(vec, 9) == expected
    assert isinstance(make_vec(batched.MineSweeper, 2), batched.MineSweeper)


def test_register():
    register("Mine", Counter)
    assert make("Mine", length=7).length == 7
    with pytest.raises(InvalidArgument, match="already registered"):
        register("Mine", MineSweeper)
    register("Mine", "entity_gym.examples:MineSweeper", replace=True)
    assert type(make("Mine")) is MineSweeper


def test_a_file_can_import_its_neighbours(tmp_path, monkeypatch):
    (tmp_path / "level_of_mine.py").write_text("LEVEL = 3")
    (tmp_path / "game.py").write_text(GAME_FILE.format(sibling="level_of_mine"))
    monkeypatch.chdir(tmp_path)
    assert make("game.py:Mine").level == 3
    with pytest.raises(InvalidArgument, match='has no "Mien"; did you mean "Mine"'):
        make("game.py:Mien")
    with pytest.raises(InvalidArgument, match='name the class too: "game.py:Mine"$'):
        make("game.py")


def test_entry_points(tmp_path, monkeypatch):
    info = tmp_path / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[entity_gym.envs]\nPlug = tests.support.games:Counter\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert type(make("plug")) is Counter
    register("Plug", "entity_gym.examples.batched:MineSweeper", backend="numpy")
    assert registry.backends_of("Plug") == ["python", "numpy"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("MineSweper", {}, 'did you mean "MineSweeper"'),
        ("zzz", {}, "the choices are"),
        ("game.py", {}, "name the class too"),
        ("nowhere.py:Game", {}, "there is no file"),
        ("no.such.module:Game", {}, "there is no module"),
        ("builtins:object", {}, "must give an Environment"),
        ("entity_gym.env:Environment", {}, "lacks the methods"),
        ("Count", {"colour": 1}, "'colour'.*masked_choices"),
        (Counter, {"colour": 1}, '"Counter" got an unexpected'),
        (Counter(), {}, "or a class or a function"),
        ("Count", {"backend": "c"}, 'has no backend "c"'),
    ],
)
def test_bad_names_and_arguments(name, options, message):
    with pytest.raises(InvalidArgument, match=message):
        make_vec(name, 1, **options)
