"""The commands show a game's hints and grids, live and from a trace."""

import json

import numpy as np
import pytest

from entity_gym.env import (
    Entity,
    Environment,
    Grid,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.rendering import render_observation
from tests.cli.test_commands import run

ENV = "--env", f"{__name__}:Patrol"


class Patrol(Environment):
    """A guard walks right for two steps, with a wall in its wake and a dog beside it."""

    def obs_space(self):
        kinds = {"kind": ["guard", "dog"]}
        return ObsSpace(
            entities={
                "Walker": Entity(["u", "v", "kind"], position=["u", "v"], categories=kinds),
                "Pet": Entity(["u", "v", "kind"], ["u", "v"], anchor="Walker", categories=kinds),
            },
            grids={"map": Grid(["tile"], 3, 1, categories={"tile": ["ground", "wall"]})},
        )

    def action_space(self):
        return {"call": SelectEntityActionSpace()}

    def reset(self):
        self.step = 0
        return self.observe(0)

    def act(self, actions):
        self.step += 1
        return self.observe(self.step)

    def observe(self, step):
        return Observation(
            features={"Walker": [[step, 0, 0]], "Pet": [[1, 1, 1], [50, 50, 1]]},
            visible={"Pet": [True, False]},
            grids={"map": (np.arange(3) < step).reshape(1, 3, 1)},
            actions={"call": SelectEntityActionMask(actor_types=["Walker"], actee_types=["Pet"])},
            reward=0.0,
            done=step == 2,
        )


@pytest.fixture
def trace(tmp_path):
    assert run("record", *ENV, "--steps", "2", str(tmp_path / "trace")).exit_code == 0
    return str(tmp_path / "trace")


def test_prompts_show_labels():
    output = run("play", *ENV, typed="q\n").output
    assert "Choose call for Walker 0, kind=guard\n  [0] ('Pet', 0) u=1, v=1, kind=dog\n" in output


def test_replay_has_one_view_that_holds_the_map_and_all_that_is_visible(trace):
    output = run("replay", trace, typed="\n\n").output
    assert output.count("x 0 to 3, y 0 to 1") == 3
    assert "  1  . d . .\n  0  G . . .\n" in output
    assert "  1  . . . d\n  0  # # G .\n" in output.partition("Final observation")[2]


def test_a_gif_has_each_step_with_its_map_and_its_number(trace, tmp_path):
    image, game = pytest.importorskip("PIL.Image"), Patrol()
    output = run("replay", trace, "--gif", str(tmp_path / "a.gif")).output
    assert "  kind: guard is disc, dog is square\n" in output
    with image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 3
        for step in range(3):
            gif.seek(step)
            drawn = render_observation(
                game.observe(step), game.obs_space(), (0, 0, 3, 1), step=step
            )
            # A GIF has only 256 colours.
            assert abs(np.array(gif.convert("RGB"), int) - drawn).max() < 32


def test_inspect_shows_hints_and_grids(trace):
    assert (
        "Entity Pet: u, v, kind\n  position u, v from the anchor Walker\n"
        "  kind is one of guard, dog\n"
        "Grid map (3 wide, 1 high): tile\n  tile is one of ground, wall\n"
    ) in run("inspect", trace).output
    space = json.loads(run("inspect", "--json", trace).output)["obs_space"]
    assert (space["entities"][1]["anchor"], space["grids"][0]["width"]) == ("Walker", 3)
