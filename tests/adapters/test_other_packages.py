"""Other people's environments, by name."""

import json
import shlex
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from entity_gym import make, make_vec
from entity_gym.cli import main
from entity_gym.env import GlobalCategoricalAction
from entity_gym.errors import InvalidArgument
from entity_gym.serialization import Trace
from tests.adapters.test_from_gymnasium import Echo
from tests.adapters.test_from_pettingzoo import episode
from tests.support.batches import rollout

pytestmark = pytest.mark.filterwarnings("ignore:obs.mission, a MissionSpace")

MINIGRID = "gymnasium:MiniGrid-Empty-5x5-v0"
HIGHWAY = "gymnasium:highway-v0"
BREAKOUT = "gymnasium:MinAtar/Breakout-v1"
SPREAD = "pettingzoo:mpe2.simple_spread_v4"
QUIET_ROAD = {"vehicles_count": 2, "duration": 2, "simulation_frequency": 1}
TINY = "--set num_envs=2 --set rollout_steps=4 --set minibatch_size=8 --set layers=1"
FILE = """
import gymnasium

def cart(steps=9):
    return gymnasium.make("CartPole-v1", max_episode_steps=steps)
"""


def needs(package):
    return pytest.mark.skipif(find_spec(package) is None, reason=f"needs {package}")


GAMES = pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        pytest.param(MINIGRID, {"max_steps": 4}, marks=needs("minigrid")),
        pytest.param(HIGHWAY, {"config": QUIET_ROAD}, marks=needs("highway_env")),
        pytest.param(BREAKOUT, {"sticky_action_prob": 0.9}, marks=needs("minatar")),
        pytest.param(SPREAD, {"max_cycles": 3}, marks=needs("mpe2")),
        pytest.param(
            "pettingzoo:mpe2.simple_speaker_listener_v4", {"max_cycles": 3}, marks=needs("mpe2")
        ),
        ("cart.py:cart", {"steps": 3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cart.py").write_text(FILE)


def run(command, typed=""):
    result = CliRunner().invoke(main, shlex.split(command), typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@GAMES
def test_check_play_and_record(name, kwargs):
    env = f"--env {name} --kwargs '{json.dumps(kwargs)}' --seed 1"
    assert "passed all checks" in run(f"check {env} --max-steps 12")
    assert "Total reward" in run(f"play {env}", "1\n" * 99)
    run(f"record {env} --steps 7 played.trace")
    trace = Trace.load("played.trace")
    assert (trace.env_name, trace.obs_space) == (name, make(name, **kwargs).obs_space())
    assert "Step" in run("replay played.trace")


@needs("torch")
@needs("matplotlib")
@GAMES
def test_train_resume_and_eval(name, kwargs):
    run(f"train --env {name} --kwargs '{json.dumps(kwargs)}' --out run --steps 8 {TINY}")
    assert json.dumps(kwargs) in run("train --out run --resume --steps 48")
    result = json.loads(run("eval run --episodes 2 --json").splitlines()[-1])
    assert result["episodes"] >= 2


@needs("minigrid")
def test_minigrid_is_turned_so_that_rows_are_y():
    from minigrid.wrappers import FullyObsWrapper, RGBImgObsWrapper

    env = make("gymnasium:minigrid:MiniGrid-Empty-5x5-v0")
    labels = env.obs_space().grids["image"].categories["object"]
    # The agent stands at the bottom centre of its view, with a wall on its left.
    cells = env.reset().grids["image"]
    assert [labels[each] for each in cells[6, 2:5, 0]] == ["wall", "empty", "empty"]
    assert env.action_space()["action"].index_to_label[:3] == ["left", "right", "forward"]

    whole = make(lambda: FullyObsWrapper(gymnasium.make("MiniGrid-DistShift1-v0")))
    cells = whole.reset().grids["image"]
    assert (cells.shape, cells.dtype, labels[cells[1, 7, 0]]) == ((7, 9, 3), np.uint8, "goal")
    pixels = make(lambda: RGBImgObsWrapper(gymnasium.make("MiniGrid-DistShift1-v0"), 2))
    assert pixels.reset().grids["image"].shape == (14, 18, 3)
    assert not pixels.obs_space().grids["image"].categories


@needs("highway_env")
def test_the_vehicles_of_highway_env_are_entities():
    env = make(HIGHWAY, config=QUIET_ROAD)
    vehicle = env.obs_space().entities["Vehicle"]
    assert (vehicle.features, vehicle.position) == (["presence", "x", "y", "vx", "vy"], ["x", "y"])
    assert env.action_space()["action"].index_to_label[3] == "FASTER"
    env.reseed(5)
    expected, _ = gymnasium.make("highway-v0", config=QUIET_ROAD).reset(seed=5)
    shown = {name: rows.tolist() for name, rows in env.reset().features.items()}
    assert shown == {"Ego": expected[:1].tolist(), "Vehicle": expected[1:3].tolist()}
    assert (vehicle.anchor, expected[3:].any()) == ("Ego", False)

    view = {"type": "OccupancyGrid", "grid_size": [[-10, 30], [-5, 10]]}
    env = make(HIGHWAY, config=QUIET_ROAD | {"observation": view})
    grid = env.obs_space().grids["obs"]
    assert (grid.channels[0], grid.width, grid.height) == ("presence", 8, 3)
    assert env.reset().grids["obs"][1, 2, 0] == 1


@needs("minatar")
def test_minatar_keeps_its_bools_and_colours():
    env = make(BREAKOUT, render_mode="rgb_array", sticky_action_prob=0, disable_env_checker=True)
    assert env.obs_space().grids["obs"].channels == ["paddle", "ball", "trail", "brick"]
    env.reset()
    left = env.action_space()["action"].index_to_label.index("left")
    cells = env.act({"action": GlobalCategoricalAction(left, "left")}).grids["obs"]
    assert (cells.dtype, np.argwhere(cells[..., 0]).tolist()) == (bool, [[9, 3]])
    assert env.render().max() > 100


@needs("mpe2")
def test_mpe2_gives_the_episode_that_it_gives_alone():
    from mpe2 import simple_spread_v4

    env, alone = make(SPREAD, max_cycles=3), simple_spread_v4.parallel_env(max_cycles=3)
    env.reseed(4)
    alone.reset(seed=4)
    for step in episode(env)[1:]:
        shown, rewards, *_ = alone.step(dict.fromkeys(alone.agents, 2))
        assert np.array_equal([obs.global_features for obs in step], [*shown.values()])
        assert [obs.reward for obs in step] == [*rewards.values()]
    assert not alone.agents
    with pytest.raises(InvalidArgument, match=f'did you mean "{SPREAD}"'):
        make("pettingzoo:mpe2.simple_spread_v3")


@needs("pygame")
def test_a_board_game_takes_turns_under_its_masks():
    vec = make_vec("pettingzoo:classic.tictactoe_v3", 1, seed=0, autoreset=False, strict=True)
    batches = rollout(vec, 9)
    masks = [batch.action_masks["action"] for batch in batches[:4]]
    assert [mask.actors.size1().tolist() for mask in masks] == [[1, 0], [0, 1]] * 2
    assert [mask.mask.as_array().sum() for mask in masks] == [9, 8, 7, 6]
    assert sorted(sum(batch.reward for batch in batches)) == [-1, 1]


def test_workers_find_the_name_too():
    name, options = "gymnasium:CartPole-v1", {"seed": 0, "max_episode_steps": 3}
    with make_vec(name, 2, processes=1, **options) as vec:
        batches = rollout(vec, 4)
    assert batches == rollout(make_vec(name, 2, **options), 4)
    assert batches[3].truncated.all()


def test_a_class_of_gymnasium_is_structured():
    space = gymnasium.spaces.Box(0, 1, (2, 3))
    assert list(make(Echo, observation_space=space).obs_space().entities) == ["obs"]


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("gymnasium:CartPol-v1", {}, 'did you mean "gymnasium:CartPole-v1"'),
        ("gymnasium:Zzz-v0", {}, 'write "gymnasium:module:ID"'),
        ("gymnasium:absent:Zzz-v0", {}, 'no module "absent"; is its package installed'),
        ("gymnasium:cart.py:Zzz-v0", {}, 'write just "file.py:function"'),
        ("gymnasium:CartPole-v1", {"colour": 1}, "cannot be built.*'colour'"),
        ("CartPole-v1", {}, 'did you mean "gymnasium:CartPole-v1"'),
        ("pettingzoo:json", {}, 'no function "parallel_env" or "env"'),
        ("pettingzoo:", {}, "needs the name of a module"),
    ],
)
def test_a_wrong_name_says_what_to_type(name, kwargs, message):
    with pytest.raises(InvalidArgument, match=message):
        make(name, **kwargs)
