import collections
import copy
import itertools
import math

import numpy as np
import pytest

from entity_gym import make, random_actions
from entity_gym.env import (
    ContinuousAction,
    EnvList,
    ValidatingEnv,
    action_index_to_actions,
    batch_obs,
)
from entity_gym.errors import InvalidArgument
from entity_gym.examples import ENV_REGISTRY, MineSweeper, MultiSnake, ReachTarget, Recall
from entity_gym.examples.minefield import Mine, Target, Vehicle
from entity_gym.examples.multi_snake import Food, Snake
from entity_gym.examples.pick_matching_balls import Ball
from tests.support.batches import choices, rows


def start(name, **kwargs):
    env = make(name, **kwargs)
    env.reseed(0)
    env.reset()
    return env


def play(env, **picks):
    """Step with labels or actee indices, given in the order of the action space."""
    actions = {}
    for (name, space), picked in zip(env.action_space().items(), picks.values(), strict=False):
        labels = getattr(space, "index_to_label", None)
        actions[name] = choices([labels.index(pick) if labels else pick for pick in picked])
    return env.act(
        action_index_to_actions(env.obs_space(), env.action_space(), actions, env.observe())
    )


def result(shown):
    return pytest.approx(shown.reward), shown.done, shown.truncated


RUNNING, WON, LOST = (0, False, False), (1, True, False), (0, True, False)


def test_move_to_origin():
    env = start("MoveToOrigin")
    assert math.hypot(env.x_pos, env.y_pos) == pytest.approx(1)
    env.x_pos, env.y_pos = 1, 0
    shown = play(env, horizontal=["100% left"], vertical=["10% up"])
    assert shown.features["Spaceship"][0] == pytest.approx((0.99, 0.001, -0.01, 0.001, 1))
    assert shown.reward == pytest.approx(1 - math.hypot(0.99, 0.001))
    rest = [play(env, horizontal=["hold"], vertical=["hold"]) for _ in range(31)]
    assert [(each.done, each.truncated) for each in rest[-2:]] == [(False, False), (True, True)]


@pytest.mark.parametrize("count", [2, 5, 32])
def test_cherry_pick(count):
    env = start("CherryPick", num_cherries=count)
    assert env.observe().ids == {
        "Cherry": [("Cherry", i) for i in range(count)],
        "Player": ["Player"],
    }
    picks = [play(env, pick=[np.argmax(env.cherries)]) for _ in range(count // 2)]
    assert sum(each.reward for each in picks) == pytest.approx(1)
    assert [each.done for each in picks] == [False] * (count // 2 - 1) + [True]
    assert picks[-1].num_entities("Cherry") == count - count // 2


@pytest.mark.parametrize(
    ("colors", "steps", "reward"), [([0, 1, 1, 1], 2, 1 / 3), ([0, 0, 1, 1], 3, 1), ([2] * 4, 4, 1)]
)
def test_pick_matching_balls(colors, steps, reward):
    env = start("PickMatchingBalls", max_balls=4)
    env.balls = [Ball(color) for color in colors]
    picks = [play(env, pick=[0]) for _ in range(steps)]
    assert [result(each) for each in picks] == [RUNNING] * (steps - 1) + [(reward, True, False)]
    assert picks[0].actions["Pick Ball"].actee_ids == [1, 2, 3]


def test_ball_features_and_counts():
    for one_hot, row in ((False, [2] * 6 + [1]), (True, [0, 0, 1, 0, 0, 0, 1])):
        env = make("PickMatchingBalls", balls=[Ball(2, True)], one_hot=one_hot)
        assert env.observe().features["Ball"].tolist() == [row]
    env = start("PickMatchingBalls", max_balls=5, randomize=True)
    assert {env.reset().num_entities("Ball") for _ in range(99)} == {3, 4, 5}


def test_minefield_moves_and_ends():
    env = start("Minefield", max_steps=3)
    env.vehicle, env.target, env.mines = Vehicle(), Target(50, 0), [Mine(0, 50)]
    assert play(env, move=["move forward"]).features["Vehicle"].tolist() == [[3, 0, 0, 1]]
    play(env, move=["turn left"])
    assert env.vehicle.direction == pytest.approx(math.tau - math.pi / 8)
    assert result(play(env, move=["turn right"])) == (0, True, True)
    env.mines = [Mine(7, 0)]
    assert result(env.observe()) == LOST
    env.mines, env.target = [], Target(7, 0)
    assert result(env.observe()) == WON


def test_minefield_starts():
    env = start("Minefield", width=40, translate=True)
    for _ in range(200):
        shown = env.reset()
        x, y = env.vehicle.x_pos, env.vehicle.y_pos
        assert max(abs(x), abs(y)) <= 20
        assert (shown.done, shown.features["Vehicle"][0, :2].tolist()) == (False, [0, 0])
        [target], mines = shown.features["Target"], shown.features["Mine"]
        assert target == pytest.approx((env.target.x_pos - x, env.target.y_pos - y))
        pairs = [*itertools.combinations(mines, 2), *itertools.product(mines, [target, (0, 0)])]
        assert all(math.dist(*pair) >= 15 for pair in pairs)


def snakes(bodies, food, **kwargs):
    env = start("MultiSnake", num_snakes=len(bodies), **kwargs)
    env.snakes = [Snake(color, list(body)) for color, body in enumerate(bodies)]
    env.food = [Food(color, cell) for color, cell in enumerate(food)]
    return env


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("bodies", "moves", "expected"),
    [
        ([[(1, 1)], [(5, 5)]], ["up", "left"], RUNNING),
        ([[(8, 7)], [(5, 5)]], ["up", "left"], (0.05, False, False)),
        ([[(9, 8)], [(5, 5)]], ["up", "left"], LOST),  # The other's food.
        ([[(0, 1)], [(5, 5)]], ["left", "left"], LOST),
        ([[(3, 5)], [(5, 5)]], ["right", "left"], LOST),
        ([[(4, 5)], [(5, 5)]], ["right", "right"], LOST),
        ([[(1, 1), (1, 2)], [(5, 5)]], ["down", "left"], LOST),
    ],
)
def test_multi_snake_in_either_order(order, bodies, moves, expected):
    env = snakes(bodies[::order], [(8, 8), (9, 9)][::order])
    shown = play(env, move=moves[::order])
    assert result(shown) == expected
    assert shown.num_entities("Food") == 2
    assert shown.num_entities("SnakeBody") == len(bodies[0]) - 1 + (shown.reward > 0)


def test_multi_snake_lengths_players_and_limit():
    env = snakes([[(0, 0), (0, 1)], [(5, 5)]], [(0, 2), (5, 7)], max_snake_length=2)
    assert (result(play(env, move=["up", "up"])), len(env.snakes[0].segments)) == (RUNNING, 2)
    env.food[0].position = (9, 9)
    assert result(play(env, move=["up", "up"])) == (0.5, True, False)

    env = snakes([[(0, 0)], [(5, 5)]], [(9, 9), (5, 6)], num_players=2, max_steps=1)
    assert result(play(env, move=["up", "up"])) == (0, True, True)
    second = env.observe(player=1)
    assert (second.reward, second.features["SnakeHead"]) == (0.05, [(0, 1, 1), (5, 6, 0)])


def test_multi_snake_on_a_full_board():
    env = snakes([[(0, 0), (0, 1), (1, 1)]], [(1, 0)], board_size=2)
    assert play(env, move=["down"]).num_entities("Food") == 0


def test_multi_armed_bandit():
    env = start("MultiArmedBandit")
    pulls = [play(env, pull=[arm]) for arm in "ABCDEAAA" * 4]
    assert [each.reward for each in pulls[:5]] == [1 / 32, 0, 0, 0, 0]
    assert [each.done for each in pulls] == [False] * 31 + [True]
    assert (pulls[-1].global_features, pulls[-1].truncated) == ([32], True)


def one_step_games(name, count=2000, **kwargs):
    """Each first observation, with the result of every label from that state."""
    env = start(name, **kwargs)
    labels = next(iter(env.action_space().values())).index_to_label
    for number in range(count):
        shown = env.reset()
        tried = labels if number < 40 else []
        yield shown, {label: result(play(copy.deepcopy(env), pick=[label])) for label in tried}


def assert_only(label, results, prize=WON):
    assert results == {each: prize if each == label else LOST for each in results}


def assert_frequencies(seen, expected):
    counts = collections.Counter(seen)
    assert {key: n / len(seen) for key, n in counts.items()} == pytest.approx(expected, abs=0.04)


def test_not_hotdog():
    seen = []
    for shown, results in one_step_games("NotHotdog"):
        seen.append("Hotdog" if shown.num_entities("Hotdog") else shown.features["Object"][0][0])
        assert_only("hotdog" if seen[-1] else "not_hotdog", results)
        assert shown.actions["unused_action"].actor_types == []
    assert_frequencies(seen, {"Hotdog": 0.25, 1: 0.25, 0: 0.5})


def test_xor():
    seen = []
    for shown, results in one_step_games("Xor"):
        [(a,), (b,)], [negate] = shown.features["Input"], shown.global_features
        seen.append((a, b, negate))
        assert_only(str(a ^ b ^ negate), results)
    assert_frequencies(seen, dict.fromkeys(itertools.product((0, 1), repeat=3), 1 / 8))


def test_count():
    seen, masks = [], []
    for shown, results in one_step_games("Count", masked_choices=4):
        seen.append(shown.num_entities("Bean"))
        [mask] = shown.actions["count"].mask
        masks.append(tuple(mask))
        assert (mask[seen[-1]], any(mask[4:])) == (True, False)
        assert_only(str(seen[-1]), results)
    assert_frequencies(seen, dict.fromkeys(range(4), 0.25))
    assert len(set(masks)) == 15
    assert_frequencies(list(map(sum, masks)), dict.fromkeys(range(1, 5), 0.25))


def test_floor_is_lava():
    seen, directions = [], []
    for shown, results in one_step_games("FloorIsLava"):
        cells = {name: block.astype(int).tolist() for name, block in shown.features.items()}
        [(x, y)], [safe] = cells["Player"], cells["HighGround"]
        cells = set(map(tuple, [safe, *cells["Lava"]]))
        assert {max(abs(cx - x), abs(cy - y)) for cx, cy in cells} == {1}
        assert (max(abs(x), abs(y)) <= 1000, list(shown.ids)) == (True, ["Player"])
        directions.append(["s", "", "n"][safe[1] - y + 1] + ["w", "", "e"][safe[0] - x + 1])
        assert_only(directions[-1], results)
        seen.append(len(cells))
    assert_frequencies(seen, dict.fromkeys(range(1, 9), 1 / 8))
    assert_frequencies(directions, dict.fromkeys(directions, 1 / 8))


@pytest.mark.parametrize("cheat", [False, True])
def test_rock_paper_scissors(cheat):
    seen = []
    for shown, results in one_step_games("RockPaperScissors", cheat=cheat):
        seen.append(shown.features["Opponent"][0].tolist().index(1))
        assert shown.visible == {"Opponent": [cheat]}
        assert_only(["paper", "scissors", "rock"][seen[-1]], results, (2, True, False))
    assert_frequencies(seen, {0: 0.5, 1: 0.3, 2: 0.2})


def test_minesweeper():
    env = start("MineSweeper", width=3, height=4, nmines=10)
    assert sorted(env.mines + env.robots) == list(itertools.product(range(3), range(4)))
    env.mines, env.robots = [(0, 1), (1, 1), (2, 2)], [(0, 0), (2, 3)]
    assert env.observe().actions["Move"].mask == [[1, 0, 0, 1, 1], [0, 1, 1, 0, 1]]
    shown = play(env, move=["Defuse Mines", "Up"])
    assert shown.features == {"Mine": [(1, 1), (2, 2)], "Robot": [(0, 0), (2, 3)]}
    shown = play(env, move=["Right", "Down"])
    assert (shown.features["Robot"], shown.ids["Robot"]) == ([(1, 0)], [("Robot", 0)])
    assert result(play(copy.deepcopy(env), move=["Up"])) == LOST
    env.mines = [(1, 1)]
    assert result(play(env, move=["Defuse Mines"])) == WON


def test_the_orbital_cannon():
    env = start("MineSweeper", orbital_cannon=True, cooldown_period=2)
    env.mines, env.robots = [(5, 5), (4, 4)], [(0, 0), (0, 1)]
    wait = ["Defuse Mines"] * 2
    assert play(env, move=wait).features["Orbital Cannon"] == [(1,)]
    assert play(env, move=wait).features["Orbital Cannon"] == [(0,)]
    assert play(copy.deepcopy(env), move=["Up", "Right"], fire=[2]).features["Robot"] == [(1, 1)]
    shown = play(env, move=wait, fire=[1])
    assert (shown.features["Mine"], shown.features["Orbital Cannon"]) == ([(5, 5)], [(2,)])
    play(env, move=wait)
    assert env.reset().features["Orbital Cannon"] == [(2,)]


def test_treasure_hunt():
    env = start("TreasureHunt", max_steps=12)
    for _ in range(50):
        env.reset()
        cells = {(0, 0), *env.traps, *env.treasure}
        assert (len(cells), np.abs(list(cells)).max() <= 5) == (11, True)
    env.traps, env.treasure = [(-1, 0)], [(0, 1), (0, 2)]
    assert result(play(copy.deepcopy(env), move=["left"])) == LOST
    walker = copy.deepcopy(env)
    walk = [play(walker, move=["right"]) for _ in range(12)]
    assert (walk[-1].global_features, result(walk[-1])) == ([10, 0], (0, True, True))
    assert [result(play(env, move=["up"])) for _ in range(2)] == [(1, False, False), WON]


def test_reach_target():
    def fly(env, velocity):
        return env.act({"velocity": ContinuousAction([("Drone", 0)], np.array([velocity]))})

    env = start("ReachTarget")
    flight = [fly(env, np.multiply(env.target, 0.95)) for _ in range(10)]
    assert [result(each) for each in flight[-2:]] == [(0.095, False, False), (0.095, True, False)]
    assert result(fly(start("ReachTarget", max_steps=1), (0, 0))) == (0, True, True)


def until_asked(env):
    """The observations from now to the question, each as a batch."""
    shown = [env.observe()]
    while not shown[-1].actions:
        shown.append(env.act({}))
    return [batch_obs([each], env.obs_space(), env.action_space()) for each in shown]


def test_recall_pays_only_for_the_cue():
    env = start("Recall")
    env.cue = 2
    assert rows(until_asked(env)[0].features["Cue"]) == [[[2]]]
    colors = "red", "blue", "yellow", "green"
    answers = [play(copy.deepcopy(env), answer=[color]) for color in colors]
    assert [result(each) for each in answers] == [LOST, LOST, WON, LOST]


def test_no_policy_without_memory_beats_chance_in_recall():
    env, later = start("Recall"), collections.defaultdict(list)
    for _ in range(2000):
        env.reset()
        first, *rest = until_asked(env)
        assert first.action_masks["answer"].actors.items() == 0
        later[len(rest), env.cue].append(rest)
    # Each cue is as likely after each delay, and looks like the others once it is gone.
    assert sorted(later) == list(itertools.product(range(2, 7), range(4)))
    assert all(70 < len(episodes) < 130 for episodes in later.values())
    for (delay, _), episodes in later.items():
        assert all(each == later[delay, 0][0] for each in episodes)


@pytest.mark.parametrize("cls", [*ENV_REGISTRY.values(), ReachTarget, Recall])
def test_returned_observations_never_change_and_render_has_one_shape(cls):
    vec, rng = EnvList(cls, 1, seed=0, autoreset=False), np.random.default_rng(0)
    spaces, kept, images = (vec.obs_space(), vec.action_space()), [], [vec.render()]
    batch = vec.reset()
    for _ in range(40):
        kept.append((vec.last_obs, batch_obs(vec.last_obs, *spaces)))
        images.append(vec.render(mode="rgb_array"))
        done = batch.done[0]
        batch = vec.reset_where([0]) if done else vec.act(random_actions(batch, spaces[1], rng))
    assert all(batch_obs(shown, *spaces) == then for shown, then in kept)
    assert {(image.shape, image.dtype.name) for image in images} == {((1, 256, 256, 3), "uint8")}
    assert len({image.tobytes() for image in images}) > 1 or cls.__name__ == "RockPaperScissors"


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("MoveToOrigin", {"x_pos": "left"}),
        ("CherryPick", {"num_cherries": 1}),
        ("PickMatchingBalls", {"max_balls": 2, "randomize": True}),
        ("Minefield", {"width": 3}),
        ("Minefield", {"max_mines": -1}),
        ("MultiSnake", {"num_snakes": 3, "num_players": 2}),
        ("MultiSnake", {"num_snakes": 3, "board_size": 2}),
        ("MultiSnake", {"max_snake_length": 1}),
        ("Count", {"masked_choices": 11}),
        ("Count", {"masked_choices": 0}),
        ("MineSweeper", {"nmines": 35}),
        ("MineSweeper", {"width": 2.5}),
        ("RockPaperScissors", {"cheat": "false"}),
        ("TreasureHunt", {"max_steps": 0}),
        ("Recall", {"num_cues": 1}),
        ("Recall", {"min_delay": 0}),
        ("Recall", {"max_delay": 1}),
    ],
)
def test_impossible_arguments(name, kwargs):
    with pytest.raises(InvalidArgument, match=next(iter(kwargs))):
        make(name, **kwargs)


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        *((name, {}) for name in [*ENV_REGISTRY, "ReachTarget", "Recall", "SnakeDuel"]),
        ("MultiSnake", {"num_snakes": 10}),
        ("PickMatchingBalls", {"one_hot": True}),
        ("Minefield", {"translate": True}),
    ],
)
def test_positions_are_declared_and_categories_hold(name, kwargs):
    vec, rng = (
        EnvList(lambda: ValidatingEnv(make(name, **kwargs)), 2, seed=0),
        np.random.default_rng(0),
    )
    for entity in vec.obs_space().entities.values():
        placed = entity.features[:1] in (["x"], ["x_pos"])
        assert entity.position == (entity.features[:2] if placed else None)
    batch = vec.reset()
    for _ in range(20):
        batch = vec.act(random_actions(batch, vec.action_space(), rng))


def test_hints_follow_the_arguments_and_the_class_still_has_a_space():
    assert MineSweeper(width=4, height=9).obs_space().bounds == [-0.5, -0.5, 3.5, 8.5]
    assert make("Minefield", translate=True).obs_space().entities["Mine"].anchor == "Vehicle"
    for cls in (MineSweeper, MultiSnake):
        assert (cls.obs_space(), cls.obs_space().bounds) == (cls().obs_space(), None)


def test_snake_duel():
    vec = EnvList(lambda: make("SnakeDuel"), 1, seed=0)
    vec.reset()
    game = vec.envs[0].game
    game.snakes = [Snake(0, [(0, 1)]), Snake(1, [(5, 5)])]
    game.food = [Food(0, (9, 9)), Food(1, (5, 6))]
    batch = vec.act({"move": choices([1], [0])})
    assert batch.reward.tolist() == pytest.approx([0, 0.05])
    assert rows(batch.features["SnakeHead"]) == [[[0, 0, 0], [5, 6, 1]], [[0, 0, 1], [5, 6, 0]]]
    assert rows(batch.action_masks["move"].actors) == [[[0]], [[1]]]
    assert vec.act({"move": choices([1], [0])}).done.tolist() == [True, True]
