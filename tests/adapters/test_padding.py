import numpy as np
import pytest

from entity_gym import make_vec, random_actions
from entity_gym.adapters.padding import Padding, keep_first, keep_nearest
from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    EnvList,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
    batch_obs,
)
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidObservation
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32, RaggedBufferI64
from tests.adapters.games import EXAMPLE_PLACES, Jumble

SPACE = ObsSpace(entities={"Item": Entity(["x", "y"]), "Unit": Entity(["x", "y"])})
ACTIONS = {"move": CategoricalActionSpace(["a", "b", "c"]), "take": SelectEntityActionSpace()}


def scene(items, units, visible=None, **actions):
    """Items have the ids 0, 1, ... and units "a", "b", ..."""
    return Observation(
        entities={"Item": (items, range(len(items))), "Unit": (units, [*"abcdef"[: len(units)]])},
        visible=visible,
        actions=actions,
        reward=0,
        done=False,
    )


def pad(scenes, max_entities, **options):
    return Padding(SPACE, ACTIONS, max_entities, **options).pad(batch_obs(scenes, SPACE, ACTIONS))


def taking(mask=None):
    return SelectEntityActionMask(actor_types=["Unit"], actee_types=["Item"], mask=mask)


def flat(buffer):
    return buffer.as_array().ravel().tolist()


def legal_values(padded, action_space, rng):
    values = {
        name: (mask * (1 + rng.random(mask.shape))).argmax(axis=2) if mask.size else mask.sum(2)
        for name, mask in padded.masks.items()
    }
    for name in action_space.keys() - values.keys():
        values[name] = rng.uniform(-1, 1, (*padded.actors[name].shape, len(action_space[name])))
    return values


def test_shapes_flags_and_the_way_back():
    move = CategoricalActionMask(actor_ids=["b", "a"], mask=[[0, 1, 1], [0, 0, 1]])
    first = scene([(1, 2)], [(3, 4), (5, 6)], move=move)
    second = scene([(7, 8), (9, 9)], [(1, 1)], take=taking())
    padded = pad([first, second], {"Item": 3, "Unit": 2})

    assert padded.features["Item"].tolist() == [[[1, 2], [0, 0], [0, 0]], [[7, 8], [9, 9], [0, 0]]]
    assert padded.features["Item"].dtype == np.float32
    assert padded.present["Unit"].tolist() == [[True, True], [True, False]]
    assert padded.actors["move"].tolist() == [[0, 0, 0, 1, 1], [0, 0, 0, 0, 0]]
    assert padded.masks["move"][0].tolist() == [[1, 0, 0]] * 3 + [[0, 0, 1], [0, 1, 1]]
    assert padded.masks["take"][1, 3].tolist() == [1, 1, 0, 0, 0]
    assert padded.global_features.shape == (2, 0)

    ragged = padded.unpad({"move": [[9, 9, 9, 2, 1], [9] * 5], "take": [[9] * 5, [9, 9, 9, 1, 9]]})
    assert (flat(ragged["move"]), ragged["move"].size1().tolist()) == ([1, 2], [2, 0])
    assert (flat(ragged["take"]), ragged["take"].size1().tolist()) == ([1], [0, 1])


def acting_ids(obs):
    return {
        name: list(mask.actor_ids)
        for name, mask in obs.actions.items()
        if hasattr(mask, "actor_ids")
    }


def expected_slots(obs, sizes, show_hidden):
    """The id in each slot and whether it shows, worked out for one observation at a time."""
    actors = {i for ids in acting_ids(obs).values() for i in ids}
    actees = obs.actions["pick"].actee_ids if acting_ids(obs).get("pick") else []
    if actees and (pairs := obs.actions["pick"].mask) is not None:
        actees = [i for n, i in enumerate(actees) if pairs[:, n].any()]
    slots = []
    for name, size in sizes.items():
        shown = dict(zip(obs.ids[name], obs.visible[name], strict=True))
        shown = dict.fromkeys(shown, True) if show_hidden else shown
        wanted = [i for i in shown if shown[i] or i in actors or i in actees]
        ranked = sorted(wanted, key=lambda i: (i not in actors, not shown[i], i * shown[i]))
        kept = sorted((i for i in wanted if i in ranked[:size]), key=lambda i: not shown[i])
        slots += [(i, shown[i]) for i in kept] + [(None, False)] * (size - len(kept))
    return slots


def lowest_id(batch, obs_space, entity_type):
    return batch.features[entity_type].as_array()[:, 0]


@pytest.mark.parametrize(
    ("max_entities", "hide", "show_hidden"),
    [
        (4, 0, False),
        (70, 0, False),
        (None, 0, False),
        (4, 0.4, False),
        (None, 0.4, False),
        (2, 0, False),
        ({"A": 2, "B": 3}, 0.4, False),
        (3, 0.4, True),
    ],
)
def test_random_games_against_a_plain_reference(max_entities, hide, show_hidden):
    vec = EnvList(lambda: Jumble(hide), 7, seed=0, strict=True)
    spaces = vec.obs_space(), vec.action_space()
    padding = Padding(*spaces, max_entities, keep=lowest_id, show_hidden=show_hidden, strict=True)
    rng, batch, picks = np.random.default_rng(0), vec.reset(), 0
    for _ in range(40):
        padded, shown = padding.pad(batch), vec.last_obs
        values = legal_values(padded, vec.action_space(), rng)
        batch = vec.act(padded.unpad(values))
        sizes = {name: flags.shape[1] for name, flags in padded.present.items()}
        for env, (obs, game) in enumerate(zip(shown, vec.envs, strict=True)):
            slots = expected_slots(obs, sizes, show_hidden)
            check_entities(padded, env, obs, slots)
            ids = [i for i, _ in slots]
            chosen = {name: each[env] for name, each in values.items()}
            check_entity_actions(padded, env, obs, ids, chosen, game.received)
            picks += check_selection(padded, env, obs, ids, chosen["pick"], game.received["pick"])
            check_global_actions(padded, env, obs, chosen, game.received)
    assert picks > 30


def check_entities(padded, env, obs, slots):
    rows = {row[0]: np.float32(row).tolist() for each in obs.features.values() for row in each}
    features = [row.tolist() for name in "AB" for row in padded.features[name][env]]
    for row, (i, visible) in zip(features, slots, strict=True):
        assert row == (rows[i] if visible else [0] * len(row))
    assert [*padded.present["A"][env], *padded.present["B"][env]] == [v for _, v in slots]
    assert padded.global_features[env].tolist() == np.float32(obs.global_features).tolist()


def check_entity_actions(padded, env, obs, ids, chosen, received):
    for name, field in (("move", "indices"), ("push", "values")):
        actors = acting_ids(obs).get(name, [])
        assert padded.actors[name][env].tolist() == [i in actors for i in ids]
        assert list(received[name].actors) == actors
        wanted = chosen[name][[ids.index(i) for i in actors]]
        np.testing.assert_allclose(getattr(received[name], field), wanted, rtol=1e-6)
    movers = acting_ids(obs).get("move", [])
    for i, row in zip(ids, padded.masks["move"][env].tolist(), strict=True):
        if i not in movers:
            assert row == [True, False, False]
        else:
            given = obs.actions["move"].mask
            assert row == ([True] * 3 if given is None else given[movers.index(i)].tolist())


def check_selection(padded, env, obs, ids, chosen, received):
    pickers, picks = acting_ids(obs).get("pick", []), 0
    assert list(received.actors) == pickers
    for row, i in enumerate(ids):
        legal = []
        if i in pickers:
            mask, actor = obs.actions["pick"], pickers.index(i)
            pairs = enumerate(mask.actee_ids)
            legal = [j for n, j in pairs if mask.mask is None or mask.mask[actor, n]]
        slots = sorted(ids.index(j) for j in legal if j in ids)
        assert padded.masks["pick"][env, row].nonzero()[0].tolist() == (slots or [0])
        assert padded.actors["pick"][env, row] == bool(slots)
        if legal:
            assert received.actees[actor] == (ids[chosen[row]] if slots else legal[0])
            picks += 1
    return picks


def check_global_actions(padded, env, obs, chosen, received):
    for name in ("vote", "tune"):
        assert padded.actors[name][env].tolist() == [name in obs.actions]
        assert (name in received) == (name in obs.actions)
    allowed = [[True, False]]
    if "vote" in received:
        assert received["vote"].index == chosen["vote"][0]
        given = obs.actions["vote"].mask
        allowed = [[True, True]] if given is None else given.tolist()
    assert padded.masks["vote"][env].tolist() == allowed
    if "tune" in received:
        np.testing.assert_allclose(received["tune"].values, chosen["tune"][0], rtol=1e-6)


@pytest.mark.parametrize(("name", "max_entities"), EXAMPLE_PLACES.items())
def test_what_the_masks_allow_is_legal_in_every_example(name, max_entities):
    vec, rng = make_vec(name, 5, seed=0, strict=True), np.random.default_rng(0)
    padding = Padding(vec.obs_space(), vec.action_space(), max_entities, strict=True)
    batch = vec.reset()
    for _ in range(40):
        padded = padding.pad(batch)
        for each, mask in batch.action_masks.items():
            assert padded.actors[each].sum(axis=1).tolist() == mask.actors.size1().tolist()
        batch = vec.act(padded.unpad(legal_values(padded, vec.action_space(), rng)))
        if batch.final is not None:
            assert len(padding.pad(batch.final).global_features) == batch.done.sum()


@pytest.mark.parametrize("max_entities", [4, None])
def test_padded_actions_unpad_to_themselves(max_entities):
    vec, rng = EnvList(Jumble, 7, seed=0), np.random.default_rng(0)
    padding = Padding(vec.obs_space(), vec.action_space(), max_entities, strict=True)
    batch = vec.reset()
    for _ in range(30):
        padded, actions = padding.pad(batch), random_actions(batch, vec.action_space(), rng)
        assert padded.unpad(padded.pad_actions(actions)) == actions
        batch = vec.act(actions)


def test_padded_actions_mark_a_dropped_actee_and_refuse_wrong_values():
    def picking(*indices, cls=RaggedBufferI64, dtype=np.int64):
        return {"take": cls.from_array(np.array(indices, dtype).reshape(1, -1, 1))}

    padded = pad([scene([(1, 1)] * 3, [(0, 0)] * 2, take=taking())], 2, keep=keep_first)
    assert padded.pad_actions(picking(1, 2))["take"].tolist() == [[0, 0, 1, -1]]
    for wrong, message in (
        ({}, "one value for each actor"),
        (picking(1), "one value for each actor"),
        (picking(1, 3), "beyond its list of actees"),
        (picking(1, 1, cls=RaggedBufferF32, dtype=np.float32), "needs int64 of width 1"),
    ):
        with pytest.raises(InvalidAction, match=message):
            padded.pad_actions(wrong)


def test_overflow_names_the_environment_the_type_and_the_count():
    scenes = [scene([], []), scene([(0, 0)] * 4, [])]
    with pytest.raises(InvalidArgument, match='env 1: type "Item" has 4 entities.* allows 3'):
        pad(scenes, 3)
    with pytest.raises(InvalidArgument, match='type "Item" has 4'):
        pad(scenes, 3, keep={"Unit": keep_first})


def test_an_actor_is_never_dropped():
    units = [(1, 1), (2, 2), (3, 3)]
    last_moves = scene([], units, move=CategoricalActionMask(actor_ids=["c"]))
    assert pad([last_moves], 2, keep=keep_first).features["Unit"].tolist() == [[[1, 1], [3, 3]]]
    infinite = pad([last_moves], 1, keep=lambda *_: [-np.inf, -np.inf, np.inf])
    assert infinite.features["Unit"].tolist() == [[[3, 3]]]
    with pytest.raises(InvalidArgument, match='type "Unit" has 3 actors.* allows 2'):
        pad([scene([], units, move=CategoricalActionMask())], 2, keep=keep_first)


def test_the_nearest_are_kept_and_indices_follow():
    items = [(9, 9), (5, 6), (0, 0), (4, 5), (20, 21)]
    scenes = [
        scene(items, [(5, 5)], take=taking()),
        scene(items, [(0, 1), (20, 20)]),
        scene(items, [(0, 1), (20, 20)], visible={"Unit": [True, False]}),
        scene(items, []),
    ]
    padded = pad(scenes, 2, keep=keep_nearest("Unit"))
    assert padded.features["Item"].tolist() == [
        [[5, 6], [4, 5]],
        [[0, 0], [20, 21]],
        [[0, 0], [4, 5]],
        [[9, 9], [5, 6]],
    ]
    assert flat(padded.unpad({"take": np.ones((4, 4), int)})["take"]) == [3]
    one_anchor_each = pad(scenes[::2], 2, keep=keep_nearest("Unit"))
    assert one_anchor_each.features["Item"].tolist() == padded.features["Item"][::2].tolist()
    assert pad(scenes[:1], 1, keep=keep_nearest(None)).features["Item"].tolist() == [[[0, 0]]]


def test_nearest_to_a_position_among_the_global_features():
    space = ObsSpace(["y", "x"], {"Item": Entity(["x", "y"])})
    obs = Observation(
        features={"Item": [(1, 8), (8, 1)]}, global_features=[1, 8], reward=0, done=False
    )
    padding = Padding(space, {}, 1, keep=keep_nearest("__global__"))
    assert padding.pad(batch_obs([obs], space, {})).features["Item"].tolist() == [[[8, 1]]]


def test_hidden_entities_leave_no_trace_and_need_no_slot():
    hiding = scene([(7, 7), (1, 2), (8, 8)], [(0, 0)], visible={"Item": [False, True, False]})
    padded = pad([hiding, scene([(1, 2)], [(0, 0)])], 2)
    for by_name in (padded.features, padded.present, padded.actors, padded.masks):
        for array in by_name.values():
            np.testing.assert_array_equal(array[0], array[1])
    assert pad([hiding], 3, show_hidden=True).features["Item"][0, :, 0].tolist() == [7, 1, 8]


def test_a_hidden_actee_can_be_picked_but_not_seen():
    padded = pad([scene([(7, 7), (1, 2)], [(0, 0)], {"Item": [False, True]}, take=taking())], 2)
    assert padded.features["Item"].tolist() == [[[1, 2], [0, 0]]]
    assert padded.present["Item"].tolist() == [[True, False]]
    assert padded.masks["take"][0, 2].tolist() == [1, 1, 0, 0]
    assert flat(padded.unpad({"take": [[0, 0, 1, 0]]})["take"]) == [0]


@pytest.mark.parametrize("max_entities", [None, 2, 4])
def test_a_hidden_actee_that_nobody_may_pick_leaves_no_trace(max_entities):
    items, visible = [(7, 7), (1, 2), (8, 8)], {"Item": [False, True, False]}
    fog = pad([scene(items, [(0, 0)], visible, take=taking([[False, True, True]]))], max_entities)
    clear = pad([scene(items[1:], [(0, 0)], {"Item": [True, False]}, take=taking())], max_entities)
    for field in ("features", "present", "actors", "masks"):
        np.testing.assert_equal(getattr(fog, field), getattr(clear, field))
    assert flat(fog.unpad({"take": np.ones(fog.actors["take"].shape, int)})["take"]) == [2]


def test_with_show_hidden_a_keep_rule_sees_hidden_anchors():
    batch = batch_obs([scene([(9, 9), (0, 0)], [(0, 1)], {"Unit": [False]})], SPACE, ACTIONS)
    for show_hidden, kept in ((True, [0, 0]), (False, [9, 9])):
        padding = Padding(SPACE, ACTIONS, 1, keep=keep_nearest("Unit"), show_hidden=show_hidden)
        assert padding.pad(batch).features["Item"].tolist() == [[kept]]


@pytest.mark.parametrize("slot", [3, 4], ids=["empty", "no actee"])
def test_a_pick_of_a_slot_without_an_actee_is_the_first_legal_one(slot):
    scenes = [scene([(1, 1)] * 3, [(0, 0)], take=taking([[False, True, True]]))]
    sizes, values = {"Item": 4, "Unit": 1}, {"take": [[0, 0, 0, 0, slot]]}
    assert flat(pad(scenes, sizes).unpad(values)["take"]) == [1]
    with pytest.raises(
        InvalidAction, match=f'env 0: action "take": row 4 chose place {slot}, which'
    ):
        pad(scenes, sizes, strict=True).unpad(values)


def test_a_masked_choice_is_passed_on():
    move = CategoricalActionMask(actor_types=["Unit"], mask=[[1, 0, 0]])
    padded = pad([scene([(1, 1)] * 2, [(0, 0)], move=move, take=taking([[False, True]]))], None)
    ragged = padded.unpad({"move": [[0, 0, 2]], "take": [[0, 0, 0]]})
    assert (flat(ragged["move"]), flat(ragged["take"])) == ([2], [0])


@pytest.mark.parametrize("max_entities", [2, None])
def test_actor_types_narrow_the_rows(max_entities):
    move = CategoricalActionMask(actor_ids=["b"])
    scenes = [
        scene([(1, 1)], [(0, 0)] * 2, move=move),
        scene([(1, 1)] * 2, [(0, 0)], take=taking()),
    ]
    padded = pad(scenes, max_entities, actor_types={"move": ["Unit"], "take": ["Unit"]})
    assert padded.actors["move"].tolist() == [[False, True], [False, False]]
    assert padded.masks["take"][1].tolist() == [[1, 1, 0, 0], [1, 0, 0, 0]]
    ragged = padded.unpad({"move": [[0, 2], [0, 0]], "take": [[0, 0], [1, 0]]})
    assert (flat(ragged["move"]), flat(ragged["take"])) == ([2], [1])
    with pytest.raises(InvalidArgument, match='env 0: action "move" has an actor of type "Unit"'):
        pad(scenes, max_entities, actor_types={"move": ["Item"]})


def test_the_caller_owns_the_arrays_and_the_batch():
    batch = batch_obs([scene([(1, 1), (2, 2)], [(0, 0)], take=taking())], SPACE, ACTIONS)
    padding = Padding(SPACE, ACTIONS, 2)
    padded = padding.pad(batch)
    for by_name in (padded.features, padded.present, padded.actors, padded.masks):
        for array in by_name.values():
            array[...] = 0
    assert padding.pad(batch).present["Item"].all()
    batch.action_masks["take"].clear()
    assert flat(padded.unpad({"take": [[0, 0, 1, 0]]})["take"]) == [1]
    with pytest.raises(InvalidAction, match='"take" has actors but got no values'):
        padded.unpad({})


@pytest.mark.parametrize("max_entities", [2, None])
def test_a_batch_of_no_environments(max_entities):
    padded = pad([], max_entities)
    assert padded.features["Item"].shape == (0, max_entities or 0, 2)
    assert padded.unpad({})["take"].size0() == 0


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"take": [[0, 2]]}, "row 1 chose place 2; expected 0 to 1"),
        ({"take": [[0, -1]]}, "chose place -1"),
        ({"take": [[0, 0, 0]]}, r"needs shape \(1, 2\), got \(1, 3\)"),
        ({"take": [0, 0]}, "needs shape"),
        ({"take": [[0, 0.5]]}, "needs integers, got float64"),
        ({"take": [[0, 0]], "jump": [[0, 0]]}, 'unknown action "jump"'),
        ([[0, 0]], "must map names to arrays"),
    ],
)
def test_wrong_actions_are_refused(actions, message):
    with pytest.raises(InvalidAction, match=message):
        pad([scene([(1, 1)], [(0, 0)], take=taking())], 1).unpad(actions)


@pytest.mark.parametrize(
    ("max_entities", "options", "message"),
    [
        (-1, {}, "max_entities must be an integer of at least 0"),
        (2.5, {}, "max_entities must be an integer"),
        ({"Item": 1}, {}, r"lacks the types \['Unit'\]"),
        ({"Item": 1, "Unit": 1, "Uni": 1}, {}, 'there is no type "Uni"'),
        (1, {"keep": "nearest"}, "keep must be a rule"),
        (1, {"keep": keep_nearest}, "keep must be a rule"),
        (1, {"keep": {"Itme": keep_first}}, 'there is no type "Itme"'),
        (1, {"keep": keep_nearest("Hero")}, 'unknown type "Hero"'),
        (1, {"keep": keep_nearest("Unit", ["z"])}, r"needs the features \['z'\]"),
        (1, {"keep": lambda *_: [1]}, r"each of its 2 entities, got shape \(1,\)"),
        (1, {"keep": lambda *_: [1, np.nan]}, "got NaN"),
        (2, {"actor_types": {"move": "Unit"}}, "must map actions to lists of types"),
        (2, {"actor_types": {"run": ["Unit"]}}, 'no non-global action "run"'),
        (2, {"actor_types": {"move": ["Hero"]}}, 'no type "Hero"'),
    ],
)
def test_wrong_settings_are_refused(max_entities, options, message):
    with pytest.raises(InvalidArgument, match=message):
        pad([scene([(1, 1), (2, 2)], [(0, 0)])], max_entities, **options)


def test_visible_flags_for_only_some_environments_are_refused():
    batch = batch_obs([scene([(1, 1)], []), scene([(2, 2)] * 2, [])], SPACE, ACTIONS)
    batch.visible["Item"] = RaggedBufferBool.from_flattened(np.array([[False]]), np.int64([1, 0]))
    with pytest.raises(InvalidObservation, match='"Item" needs one visible flag for each entity'):
        Padding(SPACE, ACTIONS, 2).pad(batch)


def test_a_batch_of_other_spaces_is_refused():
    reordered = ObsSpace(entities=dict(reversed(SPACE.entities.items())))
    with pytest.raises(InvalidArgument, match="make the padding from the filter"):
        Padding(SPACE, ACTIONS, 2).pad(batch_obs([scene([], [])], reordered, ACTIONS))
    with pytest.raises(InvalidArgument, match=r"the batch has the actions \[\]"):
        Padding(SPACE, ACTIONS, 2).pad(batch_obs([scene([], [])], SPACE, {}))


@pytest.mark.parametrize(
    ("field", "indices", "message"),
    [
        ("actors", [2, 4], 'env 0: action "take" names entity 4, but there are 4'),
        ("actors", [2, 2], "lists an actor twice"),
        ("actees", [1, 1], "lists an actee twice"),
    ],
)
def test_indices_that_have_no_slot_of_their_own_are_refused(field, indices, message):
    obs = scene([(1, 1)] * 2, [(0, 0)] * 2, take=taking([[True, False]] * 2))
    batch = batch_obs([obs], SPACE, ACTIONS)
    wrong = RaggedBufferI64.from_array(np.array(indices, np.int64).reshape(1, 2, 1))
    setattr(batch.action_masks["take"], field, wrong)
    with pytest.raises(InvalidObservation, match=message):
        Padding(SPACE, ACTIONS, 2).pad(batch)
