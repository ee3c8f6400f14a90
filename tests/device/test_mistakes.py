"""A mistake of a game or of its caller is an error that names the game."""

import pytest

torch = pytest.importorskip("torch")

from entity_gym.device import DeviceEnv
from entity_gym.errors import (
    DeviceError,
    InvalidAction,
    InvalidArgument,
    InvalidObservation,
    InvalidState,
    NativeError,
)
from entity_gym.native import NativeEnv
from tests.device.support import assert_same_dense, values_of
from tests.native import test_mistakes as in_c
from tests.native.support import HERE, Event, Op, declaration, packed, quickly_compiled
from tests.native.test_mistakes import ENTITIES, MOVERS, MOVES, PICKERS, PICKS, SOUND, A, B

DECLARATIONS = [declaration(*each) for each in in_c.DECLARED]
ONLY_ON_A_DEVICE = [
    (
        [(Op.ROW, A, 0, 0)] * 7,
        InvalidArgument,
        'type "A" has 9 entities, but max_entities allows 3',
    ),
    ([(Op.ROW, B, 0)] * 3 + [(Op.HIDE, B, 3)], InvalidArgument, 'type "B" has 4 entities'),
    ([(Op.ACTORS, MOVES, B)], InvalidArgument, 'of type "B", which actor_types does not list'),
    ([MOVERS, (Op.ACTOR, MOVES, A, 1)], InvalidObservation, '"Move" lists an actor twice'),
    ([*PICKERS, (Op.ACTEE, PICKS, A, 0)], InvalidObservation, '"Pick" lists an actee twice'),
    ([MOVERS, (Op.MASK, MOVES, 20, 3, *[1] * 60)], InvalidObservation, "the mask has 20 rows"),
    ([*PICKERS, (Op.MASK, PICKS, 1, 60, *[1] * 60)], InvalidObservation, "rows have 60 flags"),
]
FAULTS = [
    *[(Event.OBSERVE, [*ENTITIES, *bad], InvalidObservation, t) for bad, t in in_c.IN_OBSERVE],
    *[(Event.OBSERVE, [*ENTITIES, *bad], error, text) for bad, error, text in ONLY_ON_A_DEVICE],
    *[(Event.STEP, [(Op.REPORT, 0, 0, 9), bad], NativeError, text) for bad, text in in_c.IN_STEP],
]


def scripted(device, when=Event.STEP, fault=(), sound=SOUND, **options):
    return DeviceEnv(
        quickly_compiled(HERE.parent / "device" / "scripted.c"),
        4,
        device=device,
        first_id=10,
        max_entities=3,
        actor_types={"Move": ["A"]},
        declarations=b"".join(map(bytes, DECLARATIONS)),
        sound=packed(sound),
        fault=packed(fault),
        when=int(when),
        **options,
    )


def advance(env, actions=None):
    batch = env.act(env.random_actions() if actions is None else actions)
    env.check()
    return batch


@pytest.mark.parametrize(("when", "fault", "error", "message"), FAULTS)
def test_each_mistake_is_named_and_a_reset_recovers(when, fault, error, message, device):
    env = scripted(device, when, fault)
    env.reset()
    expected = advance(env).clone()
    message = message.replace("$", " ")
    with pytest.raises(error, match=f"^env 12: .*{message}.*in game 12 of scripted"):
        advance(env)
    with pytest.raises(InvalidState, match="call reset"):
        advance(env)
    assert_same_dense(env.reset(), scripted(device).reset())
    assert_same_dense(advance(env), expected)


def test_too_many_entities_overwrite_nothing(device):
    env = scripted(device, Event.OBSERVE, [*[(Op.ROW, A, 7, 7)] * 50, (Op.ROW, B, 5)])
    batch = env.reset()
    before = advance(env).clone()
    with pytest.raises(InvalidArgument, match="has 50 entities"):
        advance(env)
    assert batch.features["A"][2].tolist() == [[7, 7]] * 3
    batch.features["A"][2], batch.visible["A"][2] = before.features["A"][2], before.visible["A"][2]
    for field in ("features", "counts", "visible"):
        torch.testing.assert_close(getattr(batch, field), getattr(before, field))


MASKED = [*SOUND, (Op.MASK, MOVES, 2, 3, 1, 0, 1, 1, 1, 1)]


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("Move", (2, 1), 3, '"Move": row 1 chose 3; expected 0 to 2'),
        ("Move", (2, 0), -1, "row 0 chose -1"),
        ("Move", (2, 0), 2**32, "row 0 chose 4294967296"),
        ("Move", (2, 0), 1, "row 0 chose 1, which is masked"),
        ("Pick", (2, 3), 2, '"Pick": row 3 chose place 2, which holds no actee'),
        ("Pick", (2, 3), 3, "chose place 3, which holds no actee"),
        ("Pick", (2, 3), 6, "chose 6; expected 0 to 5"),
        ("Push", (2, 3, 1), torch.nan, '"Push": row 3 gave NaN for dimension 1'),
    ],
)
def test_a_bad_action_steps_no_game(name, place, value, message, device):
    env = scripted(device, sound=MASKED, strict=True)
    env.reset()
    actions = env.random_actions()
    actions[name][place] = value
    with pytest.raises(InvalidAction, match=f"^env 12: action .*{message}"):
        advance(env, actions)
    with pytest.raises(InvalidAction, match='"Move" has 2 actors but got no values'):
        advance(env, {})
    assert advance(env).reward.tolist() == [1] * 4  # The reward counts the steps.


def test_an_actor_with_no_legal_choice_has_no_random_action(device):
    env = scripted(device, sound=[*SOUND, (Op.MASK, MOVES, 2, 3, *[0] * 6)])
    env.reset()
    with pytest.raises(InvalidObservation, match='"Move" has an actor whose mask row is all false'):
        advance(env)


@pytest.mark.parametrize(
    "read",
    [
        DeviceEnv.check,
        DeviceEnv.reset,
        DeviceEnv.render,
        DeviceEnv.close,
        lambda env: env.get_state(0),
        lambda env: env.act({}),
        lambda env: env._games.memory.batch.to("cpu"),
        lambda env: env.layout.to_vec_obs(env._games.memory.batch),
    ],
    ids=["check", "reset", "render", "close", "get_state", "act", "to", "to_vec_obs"],
)
def test_until_the_host_sees_an_error_no_game_moves_and_rewards_are_nan(
    read, write_game, device, monkeypatch
):
    source = write_game(step='if (game->id == 1 && state->steps == 2) eg_fail(game, "oh");')
    env = DeviceEnv(source, 3, device=device)
    batch = env.reset()
    with monkeypatch.context() as ahead_of_the_device:
        ahead_of_the_device.setattr(env._games, "take_failure", lambda: None)
        assert not env.act({}).reward.isnan().any()
        assert env.act({}).reward[1].isnan()
        shown = values_of(batch)
        assert env.act({}).reward.isnan().all()
        assert values_of(batch) == shown
    with pytest.raises(NativeError, match="^env 1: oh"):
        read(env)


def test_a_message_is_formatted_as_in_c(write_game, device):
    calls = [
        '"%d %u %lld %zu %x %#x %c %% %5d|%-5d|%05d %hhu", -1, -1, -(1LL << 40), (size_t)-1, 255u, '
        "255u, 'q', 42, 42, 42, 257",
        '"%f %.2f %g %e %8.3f", 0.5f, 2.675, 1e-7, -12345.678, 1.0 / 0.0',
        '"%s|%6s|%.3s|%.*s|%*d|ü", "a", "%d", "abcdef", 2, "xyz", 4, 7',
    ]
    step = "".join(f"if (game->id == {i}) eg_fail(game, {call});" for i, call in enumerate(calls))
    source = write_game(step=step)
    for game in range(len(calls)):
        env, vec = (
            DeviceEnv(source, 1, device=device, first_id=game),
            NativeEnv(source, 1, first_id=game),
        )
        env.reset(), vec.reset()
        with pytest.raises(NativeError) as in_c:
            vec.act({})
        with pytest.raises(NativeError) as on_device:
            advance(env)
        assert str(on_device.value) == f"{in_c.value} (in game {game} of game.c)"


def test_a_message_that_is_too_long_is_cut(write_game, device):
    call = f'eg_fail(game, "%s %s{" %d" * 40}", "{"a" * 600}", "b"{", 1" * 40});'
    env = DeviceEnv(write_game(step=call), 1, device=device)
    env.reset()
    with pytest.raises(NativeError, match="^env 0: a{511} ( 1){28}( %d){12} "):
        advance(env)


def test_a_failed_assert_names_its_game(write_game, device):
    source = write_game(
        top="#include <assert.h>", setup="eg_players(setup, 2);", step="assert(game->id != 1);"
    )
    env = DeviceEnv(source, 2, device=device)
    env.reset()
    with pytest.raises(NativeError, match=r"^game 1: assert\(game->id != 1\) failed in step, line"):
        advance(env)


def test_what_a_game_cannot_do_calls_for_no_reset(device):
    env = scripted(device)
    env.reset()
    with pytest.raises(NotImplementedError, match="has no .render"):
        env.render()
    assert advance(env).reward.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Xor", {}, '"Xor" has no backend "c"'),
        ("MineSweeper", {"device": "tpu"}, 'device must be "cuda"'),
        ("MineSweeper", {"device": "meta"}, 'device must be "cuda"'),
        ("MineSweeper", {"max_entities": -1}, "max_entities must be an integer of at least 0"),
        ("MineSweeper", {"max_entities": "5"}, "max_entities must be an integer"),
        ("MineSweeper", {"max_entities": {"Mines": 5}}, 'there is no type "Mines"'),
        ("MineSweeper", {"max_entities": 10**12}, "can be at most 1048576"),
        ("MineSweeper", {"actor_types": ["Robot"]}, "must map actions to lists of types"),
        ("MineSweeper", {"mines": 3}, "unexpected keyword argument 'mines'|unknown key"),
        ("MineSweeper", {"seed": 0.5}, "a seed must be an integer"),
    ],
)
def test_bad_arguments(name, options, message):
    with pytest.raises(InvalidArgument, match=message):
        DeviceEnv(name, 1, **{"device": "cpu", **options})


def test_a_game_without_maxima_is_told_how_to_get_them(write_game):
    source = write_game(setup='EG_ENTITY(setup, 1, "Other");')
    with pytest.raises(InvalidArgument, match=r"types \['Other'\].*eg_max_entities.*max_entities"):
        DeviceEnv(source, 1, device="cpu")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("eg_max_entities(setup, 1, 5)", "got the type 1, but setup has declared 1 so far"),
        ("eg_max_entities(setup, 0, -5)", '"Thing" cannot have at most -5 entities'),
        ("eg_actor_type(setup, 1, 0)", "got the action 1, but setup has declared 1 so far"),
        ("eg_actor_type(setup, 0, 0)", '"go" is global'),
        ('eg_int(setup, "max_entities", 1, 1, 9)', 'has a key "max_entities"'),
    ],
)
def test_bad_declarations_of_shapes(call, message, write_game):
    source = write_game(setup=f'EG_GLOBAL_CATEGORICAL(setup, 0, "go", "on"); {call};')
    with pytest.raises(InvalidArgument, match=message):
        DeviceEnv(quickly_compiled(source), 1, device="cpu", max_entities=2)


def test_too_little_memory_is_refused_with_the_size(device):
    with pytest.raises(DeviceError, match=r"1,099,511,627,776 games of MineSweeper need .* GiB"):
        DeviceEnv("MineSweeper", 2**40, device=device)
