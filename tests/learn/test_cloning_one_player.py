import pytest

pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from click.testing import CliRunner

from entity_gym.cli.clone import clone as clone_command
from entity_gym.env import EnvList
from entity_gym.errors import InvalidArgument
from entity_gym.learn import clone, load_policy
from entity_gym.ragged._internal import lengths_of
from tests.learn.test_cloning import CONFIG, OLD_TRACES, record
from tests.support.batches import choices
from tests.support.games import Counter, Relay


def by_seat(batch):
    """Player p always takes the choice p."""
    actors = lengths_of(batch.action_masks["Move"].actors)
    return {"Move": choices(*[[slot % 3] * count for slot, count in enumerate(actors)])}


@pytest.fixture
def trace(tmp_path):
    """Its games differ in length, and so do the episodes of their players."""
    record(tmp_path / "trace", EnvList(Relay, 3, seed=0), 17, by_seat)
    return record(tmp_path / "trace", EnvList(Relay, 4, seed=0), 30, by_seat, append=True)


def choices_in_every_seat(policy):
    vec, taken = EnvList(Relay, 1, seed=0), []
    batch = vec.reset()
    for _ in range(3):
        actions = policy.act(batch, None)
        taken += actions["Move"].as_array().ravel().tolist()
        batch = vec.act(actions)
    return taken


@pytest.mark.parametrize(("player", "taken"), [(None, [0, 1, 2]), (0, [0] * 3), (2, [2] * 3)])
def test_it_learns_from_the_one_seat(trace, player, taken):
    policy, metrics = clone(trace, CONFIG, epochs=12, player=player)
    assert (metrics["held_out_accuracy"], choices_in_every_seat(policy)) == (1, taken)


def test_the_command_takes_a_seat(trace, tmp_path):
    line = [str(trace), "--out", str(tmp_path / "run"), "--epochs", "12", "--threads", "1"]
    result = CliRunner().invoke(
        clone_command, [*line, "--player", "1", "--set", "learning_rate=0.01"]
    )
    assert result.exit_code == 0, result.output
    assert choices_in_every_seat(load_policy(tmp_path / "run")) == [1, 1, 1]


def test_a_seat_that_the_trace_lacks_is_refused(trace, tmp_path):
    for player, message in [(3, "player must be 0 to 2, got 3"), (-1, "at least 0, got -1")]:
        with pytest.raises(InvalidArgument, match=message):
            clone(trace, CONFIG, player=player)
    with pytest.raises(InvalidArgument, match="no actions .* to learn from for player 0"):
        clone(trace, CONFIG, player=0, min_return=1000)
    alone = record(tmp_path / "alone", EnvList(Counter, 2, seed=0), 3)
    for path in (alone, OLD_TRACES / "cherry_pick.trace"):
        with pytest.raises(InvalidArgument, match="does not tell players apart"):
            clone(path, CONFIG, player=0)
