"""One game with maps, in Python and in arrays. Each cell tells the step and the player."""

import numpy as np

from entity_gym.env import (
    Actors,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    CategoricalActionMask,
    CategoricalActionSpace,
    DenseEntities,
    Entity,
    Environment,
    Grid,
    Observation,
    ObsSpace,
)

CELLS = np.arange(12, dtype=np.uint8).reshape(2, 3, 2)


def maze_space():
    return ObsSpace(
        entities={"Rat": Entity(["x", "y", "kind"], ["x", "y"], categories={"kind": ["a", "b"]})},
        grids={
            "tiles": Grid(["low", "high"], 3, 2),
            "walls": Grid(["wall"], 3, 2, categories={"wall": ["open", "wall"]}),
            "heat": Grid(["heat"], 1, 1),
        },
        bounds=[0, 0, 3, 2],
    )


def maps_at(step):
    return {"tiles": CELLS + step, "walls": CELLS[..., :1] > step, "heat": [[[step / 2]]]}


class Maze(Environment):
    """The action "stop" ends the episode. It shows one array again and again."""

    def obs_space(self):
        return maze_space()

    def action_space(self):
        return {"do": CategoricalActionSpace(["go", "stop"])}

    def reset(self):
        self.step = 0
        return self.observe(False)

    def act(self, actions):
        self.step += 1
        return self.observe(actions["do"].labels == ["stop"])

    def observe(self, done):
        grids = maps_at(self.step)
        reused = vars(self).setdefault("reused", CELLS.copy())
        reused[:] = grids["tiles"]
        return Observation(
            features={"Rat": [[self.step, 0, 1]]},
            grids=grids | {"tiles": reused},
            actions={"do": CategoricalActionMask()},
            reward=0,
            done=done,
        )


class ArrayMaze(BatchEnv):
    obs_space, action_space = Maze.obs_space, Maze.action_space

    def __init__(self, num_envs, **options):
        super().__init__(num_envs, **options)
        self.step = self.per_game(0)

    def reset_games(self, games):
        self.step[games] = 0

    def step_games(self, actions):
        self.step += 1
        return BatchOutcome(np.zeros(len(self)), actions["do"][:, 0] == 1)

    def observe_games(self, games):
        steps = self.step[games].tolist()
        return BatchObservation(
            entities={"Rat": DenseEntities([[[step, 0, 1]] for step in steps])},
            actions={"do": Actors("Rat")},
            grids={name: np.array([maps_at(step)[name] for step in steps]) for name in maps_at(0)},
        )


def steps_shown(grids):
    """The step of each map of a batch or an episode, after a check of all their cells."""
    steps = grids["tiles"][:, 0, 0, 0].tolist()
    assert [each.dtype.name for each in grids.values()] == ["uint8", "bool", "float32"]
    for name, cells in grids.items():
        assert cells.tolist() == [np.asarray(maps_at(step)[name]).tolist() for step in steps]
    return steps
