from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym import make, make_vec
from entity_gym.env import (
    CategoricalActionMask,
    ContinuousActionMask,
    ContinuousActionSpace,
    Entity,
    EnvList,
    GlobalCategoricalActionMask,
    GlobalContinuousActionMask,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    batch_obs,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.learn import Config, Policy
from entity_gym.learn._layers import Normalizer
from tests.adapters.games import Jumble
from tests.learn.support import ENCODERS, numbers, same_weights, scrambled

SPACES = Jumble().obs_space(), Jumble().action_space()
SHOWN = [(1, 0.5, 0.25), (2, -1.0, 2.0)]


def scene(hidden=(), shown=SHOWN, actors=(1, 2), actees=(1, 2, "b"), **masks):
    """Hidden entities come first, where one could be mistaken for the origin."""
    return Observation(
        features={"A": [*hidden, *shown], "B": [(0.5,)]},
        ids={"A": [*range(-1, -len(hidden) - 1, -1), *range(1, len(shown) + 1)], "B": ["b"]},
        visible={"A": [False] * len(hidden) + [True] * len(shown)},
        global_features=[0.5],
        actions={
            "move": CategoricalActionMask(actors, mask=masks.get("move")),
            "pick": SelectEntityActionMask(actors, None, None, actees, masks.get("pick")),
            "push": ContinuousActionMask(actors),
            "vote": GlobalCategoricalActionMask(masks.get("vote")),
            "tune": GlobalContinuousActionMask(),
        },
        reward=0.0,
        done=False,
    )


def outputs(policy, *scenes):
    distributions, values = policy(batch_obs(scenes, *SPACES))
    return numbers(distributions), values


@pytest.fixture(params=ENCODERS)
def encoder(request):
    return request.param


@pytest.fixture(params=[None, "A"], ids=["absolute", "relative"])
def policy(request, encoder):
    return scrambled(Jumble(), encoder=encoder, relative_to=request.param).train()


@pytest.mark.parametrize(
    "hidden", [[(3, 1, 1)], [(4, -1e30, 1e30)], [(i, i, 0) for i in range(40)]]
)
def test_hidden_entities_change_the_value_and_not_one_bit_of_the_policy(policy, hidden):
    before, value_before = outputs(policy, scene(), scene(shown=SHOWN * 2))
    after, value_after = outputs(policy, scene(hidden), scene(shown=SHOWN * 2))
    assert set(before) == set(SPACES[1])
    assert all(torch.equal(before[name], after[name]) for name in before)
    assert abs(value_before[0] - value_after[0]) > 1e-3
    torch.testing.assert_close(value_before[1], value_after[1])
    revealed, _ = outputs(policy, scene(shown=SHOWN + hidden), scene(shown=SHOWN * 2))
    assert not any(torch.allclose(before[name], revealed[name]) for name in before)


def test_a_hidden_actor_or_actee_takes_part_without_showing_its_features(policy):
    roles = {"actors": (-1, 1), "actees": (-1, -2, 2)}
    one, _ = outputs(policy, scene([(3, 0, 0), (4, 1, 1)], **roles))
    other, _ = outputs(policy, scene([(7, 5, 5), (8, 2, 9), (0, 0, 0)], **roles))
    assert all(torch.equal(one[name], other[name]) for name in one)
    assert one["pick"].shape == (2, 3)
    assert one["pick"][:, 0].tolist() == pytest.approx(one["pick"][:, 1].tolist())
    assert one["pick"].min() > 0


def test_masks_of_every_kind_give_a_chance_of_zero(policy):
    move, pick = [[True, False, True], [False, True, False]], [[0, 1, 1], [1, 0, 1]]
    masked = scene(move=move, pick=np.array(pick, bool), vote=[False, True])
    found, _ = outputs(policy, masked, scene(actors=[2], actees=["b", 1]))
    assert (found["move"] > 0).tolist() == [*move, [True] * 3]
    assert (found["pick"] > 0).tolist() == [*pick, [1, 1, 0]]
    assert (found["vote"] > 0).tolist() == [[False, True], [True, True]]


def test_outputs_follow_the_order_of_actors_and_actees(policy):
    forward, _ = outputs(policy, scene())
    backward, _ = outputs(policy, scene(actors=(2, 1), actees=("b", 2, 1)))
    torch.testing.assert_close(forward["pick"], backward["pick"].flip(0, 1))
    torch.testing.assert_close(forward["move"], backward["move"].flip(0))
    assert not torch.allclose(forward["move"], backward["move"])


def test_a_slot_does_not_depend_on_the_others_and_every_action_is_legal(policy):
    vec, rng = EnvList(Jumble, 6, seed=0, strict=True), np.random.default_rng(0)
    batch = vec.reset()
    for _ in range(15):
        together, values = policy(batch)
        alone = [policy(batch[slot]) for slot in range(6)]
        torch.testing.assert_close(values, torch.cat([value for _, value in alone]))
        torch.testing.assert_close(values, policy.value(batch))
        for name, rows in numbers(together).items():
            own = [row for each, _ in alone for row in numbers(each).get(name, [])]
            for row, expected in zip(rows, own, strict=True):
                torch.testing.assert_close(row[: len(expected)], expected)
        batch = vec.act(policy.act(batch, rng))


def test_no_entities_no_actors_no_slots_and_very_many_entities(policy):
    empty = Observation(global_features=[0.0], reward=0.0, done=False)
    found, values = outputs(policy, empty)
    assert found == {}
    assert values.isfinite().tolist() == [True]
    assert len(outputs(policy)[1]) == 0
    crowd = [(i, i, -i) for i in range(500)]
    found, values = outputs(policy, empty, scene(shown=crowd, actees=range(10, 501)))
    assert found["pick"].shape == (2, 491)
    assert all(each.isfinite().all() for each in [*found.values(), values])


def test_positions_are_relative_to_the_first_visible_entity_of_the_type():
    policy = Policy(*SPACES, Config(encoder="attention", relative_to="A"))
    batch = batch_obs([scene([(3, 7, 7)]), scene([(3, 7, 7)], [], [], ["b"])], *SPACES)
    tokens = policy._encoder._tokens(policy._frames(batch, True), with_hidden=False)
    features = {name: rows.values for name, rows in tokens}
    assert features["A"].tolist() == [[1, 0, 0], [2, -1.5, 1.75]]
    assert features["__global__"].tolist() == [[0.5, 2, 1, 0.5, 0.25], [0.5, 0, 1, 0, 0]]
    assert batch.features["A"].as_array()[1].tolist() == [1, 0.5, 0.25]


def test_draws_follow_the_probabilities(policy):
    batch = batch_obs([scene(actors=[1])] * 4000, *SPACES)
    distributions, _ = policy(batch)
    drawn = policy.act(batch, np.random.default_rng(0))
    shares = np.bincount(drawn["move"].as_array().ravel()) / 4000
    assert shares == pytest.approx(distributions["move"].probs[0].numpy(), abs=0.03)
    push, normal = drawn["push"].as_array(), distributions["push"]
    assert push.mean(axis=0) == pytest.approx(normal.mean[0].numpy(), abs=0.08)
    assert push.std(axis=0) == pytest.approx(normal.stddev[0].numpy(), rel=0.05)
    assert set(policy.act(batch)["move"].as_array().ravel()) == {shares.argmax()}


def test_continuous_actions_start_within_any_bounds(encoder):
    space = ContinuousActionSpace(list("abcd"), [100, 5, -np.inf, 3], [300, np.inf, np.inf, 3])
    spaces = ObsSpace(entities={"a.b": Entity([])}), {"x.y": space}
    obs = Observation(
        features={"a.b": [()]}, actions={"x.y": ContinuousActionMask()}, reward=0, done=False
    )
    policy = Policy(*spaces, Config(encoder=encoder)).requires_grad_(False)
    normal = policy(batch_obs([obs], *spaces))[0]["x.y"]
    assert normal.mean[0].tolist() == pytest.approx([200, 5, 0, 3], abs=0.2, rel=0.1)
    assert (normal.stddev[0] / normal.stddev[0, 1]).tolist() == pytest.approx([100, 1, 1, 1])


def test_the_normalizer_has_the_statistics_of_all_its_rows():
    rows = np.random.default_rng(0).normal([1000, 0, 7], [5, 0.01, 0], (300, 3)).astype(np.float32)
    normalizer = Normalizer(3)
    for part in np.split(rows, [1, 1, 40]):
        normalizer.update(torch.from_numpy(part))
    assert normalizer.mean.numpy() == pytest.approx(rows.mean(axis=0), rel=1e-4)
    assert normalizer.deviation.numpy() == pytest.approx([*rows.std(axis=0)[:2], 1], rel=1e-3)


def test_only_update_normalization_changes_the_statistics(policy):
    before, batch = deepcopy(policy), batch_obs([scene()], *SPACES)
    policy(batch)
    assert same_weights(policy, before)
    policy.update_normalization(batch)
    assert not same_weights(policy, before)


def test_building_a_policy_leaves_the_random_state_of_torch_alone(encoder):
    state = torch.get_rng_state()
    first, again, other = (
        Policy(*SPACES, Config(encoder=encoder, seed=seed)) for seed in (1, 1, 2)
    )
    assert torch.equal(state, torch.get_rng_state())
    assert same_weights(first, again)
    assert not same_weights(first, other)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (scene(shown=[(1, np.inf, 0), (2, 0, 0)]), 'feature "x" of "A" is inf'),
        (scene(move=[[True] * 3, [False] * 3]), '"move" has an actor whose mask row is all false'),
        (scene(pick=[[True] * 3, [False] * 3]), '"pick" has an actor whose mask row is all false'),
    ],
)
def test_a_bad_observation_is_refused(policy, bad, message):
    with pytest.raises(InvalidObservation, match=message):
        outputs(policy, bad)


def test_a_batch_of_another_game_is_refused(encoder):
    with pytest.raises(InvalidArgument, match='not "Mine"'):
        scrambled(make("Xor"), encoder=encoder)(make_vec("MineSweeper", 1).reset())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gama": 0.5}, 'did you mean "gamma"'),
        ({"gamma": 1.5}, "gamma must be from 0 to 1, got 1.5"),
        ({"learning_rate": "fast"}, "learning_rate must be from 0"),
        ({"learning_rate": 0}, "learning_rate must be above 0"),
        ({"max_grad_norm": 0}, "max_grad_norm must be above 0"),
        ({"steps": 0}, "steps must be an integer of at least 1"),
        ({"encoder": "attention", "heads": 3}, "heads=3 must divide width=32"),
        ({"encoder": "view"}, 'encoder must be "views" or "attention"'),
        ({"memory": -1}, "memory must be an integer of at least 0"),
        ({"neighbors": 0}, "neighbors must be an integer of at least 1"),
        ({"bfloat16": 1}, "bfloat16 must be true or false"),
        ({"position_features": "x"}, "position_features must be like"),
        ({"relative_to": "B"}, r"relative_to=\"B\" must be a type with .*\['x', 'y'\]"),
    ],
)
def test_a_bad_setting_is_refused(settings, message, encoder):
    with pytest.raises(InvalidArgument, match=message):
        Policy(*SPACES, Config.for_env("Jumble", **{"encoder": encoder} | settings))


def test_threads_build_the_same_weights_and_leave_the_global_generator_alone(encoder):
    spaces, before = (Jumble().obs_space(), Jumble().action_space()), torch.get_rng_state()
    config = Config(encoder=encoder, width=128, memory=4)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: Policy(*spaces, config), range(12))
    assert all(same_weights(first, other) for other in others)
    assert torch.equal(torch.get_rng_state(), before)
