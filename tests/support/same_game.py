"""Show that a game of another backend is the same as its Python version."""

from collections import Counter
from copy import copy
from dataclasses import asdict
from itertools import combinations

import numpy as np

from entity_gym import random_actions
from entity_gym.env import EnvList
from entity_gym.env._vec_obs.flat import flatten_batch, unflatten_batch
from entity_gym.env._vec_obs.slots import whole_games
from entity_gym.examples import MultiSnake
from entity_gym.examples.multi_snake import Food
from entity_gym.ragged._arrays import position_of_rows, sequence_of_rows
from entity_gym.testing import assert_same_batch

#: Arguments under which random play gets to every rule.
SETTINGS = {
    "MineSweeper": [
        {},
        {"orbital_cannon": True, "cooldown_period": 2},
        {"width": 2, "height": 5, "nrobots": 4, "orbital_cannon": True, "cooldown_period": 0},
    ],
    "MultiSnake": [
        {},
        {"board_size": 4, "num_snakes": 1, "max_snake_length": 4, "max_steps": 6},
        {"board_size": 2, "num_snakes": 1},
        {"board_size": 2, "num_snakes": 2, "max_snake_length": 3},
        {"board_size": 5, "num_snakes": 2, "max_snake_length": 2},
        {"board_size": 4, "num_snakes": 4, "num_players": 2, "max_snake_length": 2},
    ],
    "Minefield": [
        {"width": 60, "max_steps": 40},
        {"width": 40, "max_mines": 4, "translate": True, "max_steps": 25},
        {"width": 9, "max_mines": 0, "max_steps": 10},
    ],
}


def assert_same_game(
    create_python, other, copy_state, steps, *, tolerance=1e-6, seed=0, policy=None
):
    """Step `other` and as many Python games with the same random actions, masked ones included.

    `copy_state(python_game, other, index)` runs only when an episode starts, so a fault in hidden
    state shows later on. A Python game that draws numbers during a step needs a method
    `follow(features, row)`: before it steps, it can read the other game's draws from the buffers.
    `policy(python_games)` gives the actions instead, to reach what random play does not.

    Returns the numbers of `steps`, `ends`, `truncations` and `rewards`, in slots.
    """
    players, rng, seen = other.num_players, np.random.default_rng(seed), Counter()
    python = EnvList(create_python, len(other) // players, seed=seed, autoreset=other.autoreset)
    assert (other.obs_space(), other.action_space()) == (python.obs_space(), python.action_space())
    assert asdict(other.obs_space()) == asdict(python.obs_space()), "the hints differ"
    python.reset()
    other.reset()
    started = np.ones(len(other), bool)
    for step in range(steps):
        if started.any():
            for game in np.flatnonzero(started[::players]).tolist():
                copy_state(python.envs[game], other, game)
            expected = python.reset_where([])
            _assert_same(expected, other.reset_where([]), tolerance, f"before step {step}")
        if policy is None:
            actions = random_actions(_unmasked(expected), python.action_space(), rng)
        else:
            actions = policy(python.envs)
        actual = other.act(actions)
        _let_follow(python.envs, actual, players)
        expected = python.act(actions)
        started = whole_games(expected.done, players)
        # An automatic reset draws from each backend's own stream.
        hidden = started if other.autoreset and started.any() else None
        _assert_same(expected, actual, tolerance, f"step {step}", hidden)
        if not other.autoreset:
            started = started & (step % 3 == 0)  # Finished games wait for a while.
            if started.any():
                python.reset_where(started)
                other.reset_where(started)
        seen.update(steps=len(other), rewards=np.count_nonzero(expected.reward))
        if expected.final is not None:
            seen.update(ends=len(expected.final), truncations=int(expected.final.truncated.sum()))
    return seen


class FollowingSnake(MultiSnake):
    """Puts new food where the other backend did, provided that the cell is free."""

    def follow(self, features, row):
        self.shown = features["Food"], row

    def _replace_food(self):
        buffer, row = self.shown
        shown = {color: (x, y) for x, y, color in buffer[row].as_array().astype(int).tolist()}
        old, board = list(self.food), range(self.board_size)
        super()._replace_food()
        taken = {cell for snake in self.snakes for cell in snake.segments}
        taken |= {food.position for food in old}
        for index, food in enumerate(self.food):
            if food not in old:
                cell = shown.get(food.color)
                assert cell is not None, f"no new food of colour {food.color}"
                assert cell not in taken, f"new food on the taken cell {cell}"
                assert all(axis in board for axis in cell), f"new food off the board at {cell}"
                taken.add(cell)
                self.food[index] = Food(food.color, cell)


def assert_same_resets(create_python, other, *, resets=8, seed=0):
    """Compare `resets` first batches of `other`, which should have some 1,000 games, with Python's.

    Looks at the entity counts, each feature of each entity, the distances between entities, and
    each value and the sum of each grid.
    """
    python = EnvList(create_python, len(other) // other.num_players, seed=seed)
    other.reseed(seed)
    # The players of one game are not independent samples.
    firsts = np.arange(0, len(other), other.num_players)
    expected, actual = (
        _statistics([vec.reset()[firsts] for _ in range(resets)]) for vec in (python, other)
    )
    for name, sample in expected.items():
        assert_same_distribution(sample, actual[name], name)


def assert_same_distribution(first, second, name):
    """For samples of one size. Equal distributions fail about once in a million."""
    assert len(first) == len(second)
    values, codes = np.unique(np.concatenate([first, second]), return_inverse=True)
    counts = [np.bincount(half, minlength=len(values)) for half in np.split(codes, 2)]
    # Kolmogorov and Smirnov's test sees a shift; the second sees one value that is off.
    gap = abs(counts[0].cumsum() - counts[1].cumsum())
    assert gap.max() <= 2.7 * np.sqrt(2 * len(first)), (
        f"{name}: {gap.max() / len(first):.1%} more on one side of {values[gap.argmax()]}"
    )
    scores = abs(counts[0] - counts[1]) / np.sqrt(counts[0] + counts[1])
    worst = scores.argmax()
    assert scores[worst] <= 5.5, (
        f"{name}: {values[worst]} came {counts[0][worst]} and {counts[1][worst]} times"
    )


def _statistics(batches, most_rows=6):
    found, points = {}, {}
    for name in batches[0].features:
        lengths = np.concatenate([batch.features[name].size1() for batch in batches])
        values = np.concatenate([batch.features[name].as_array() for batch in batches])
        found[f"the number of {name}"] = lengths
        table = np.full((max(most_rows, lengths.max()), values.shape[1], len(lengths)), np.nan)
        table[position_of_rows(lengths), :, sequence_of_rows(lengths)] = values
        for row, features in enumerate(table[:most_rows]):
            found |= {f"{name} {row}, feature {i}": column for i, column in enumerate(features)}
            if len(features) >= 2:
                points[f"{name} {row}"] = features[:2]
    distances = {
        f"the distance from {a} to {b}": np.hypot(*(points[a] - points[b]))
        for a, b in combinations(points, 2)
    }
    if distances:
        found |= distances | {"the least distance": np.fmin.reduce(list(distances.values()))}
    for name in batches[0].grids:
        grids = np.concatenate([batch.grids[name] for batch in batches])
        found[f"the sum of {name}"] = grids.sum(axis=(1, 2, 3))
        values = grids.reshape(len(grids), -1).T
        found |= {f"{name}, value {i}": column for i, column in enumerate(values)}
    return {name: np.nan_to_num(sample, nan=np.inf) for name, sample in found.items()}


def _unmasked(batch):
    batch = copy(batch)
    batch.action_masks = {name: copy(mask) for name, mask in batch.action_masks.items()}
    for mask in batch.action_masks.values():
        if hasattr(mask, "mask"):
            mask.mask = None
    return batch


def _let_follow(games, batch, players):
    if hasattr(games[0], "follow"):
        ended = [] if batch.final is None else batch.final.env_ids.tolist()
        for index, game in enumerate(games):
            slot = index * players
            source, row = (batch.final, ended.index(slot)) if slot in ended else (batch, slot)
            game.follow(source.features, row)


def _assert_same(expected, actual, tolerance, when, hidden=None):
    """Leaves out the entities, masks and grids of the `hidden` slots."""
    left, right = flatten_batch(expected), flatten_batch(actual)
    for key in left.keys() & right.keys():
        assert left[key].dtype == right[key].dtype, f"{when}: the dtype of {key}"
    if hidden is not None:
        expected, actual = _blanked(expected, hidden), _blanked(actual, hidden)
    try:
        assert_same_batch(expected, actual, tolerance=tolerance)
    except AssertionError as error:
        raise AssertionError(f"{when}: {error}") from None


def _blanked(batch, hidden):
    flat = flatten_batch(batch)
    for key in [key for key in flat if ".lengths/" in key and not key.startswith("final.")]:
        rows = key.replace(".lengths/", "/", 1)
        flat[rows], flat[key] = flat[rows][~hidden.repeat(flat[key])], flat[key] * ~hidden
    for key in [key for key in flat if key.startswith("grids/")]:
        flat[key] = flat[key] * ~hidden[:, None, None, None]
    return unflatten_batch(flat)
