"""Reading one episode without reading the records before it."""

import pytest

from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.serialization import Trace
from entity_gym.serialization._internal import Chunks, episodes_to_show
from tests.serialization.support import counters, record, records_of, rows


def shown(trace, *numbers):
    return episodes_to_show(Chunks(trace.samples, False), trace.subsample, numbers)


def facts(episode):
    final = episode.final and rows(episode.final.features["Clock"])
    frames = rows(episode.entities["Clock"]), str(episode.rewards)
    return episode.number, episode.total_reward, episode.complete, frames, final


@pytest.mark.parametrize("subsample", [1, 3])
def test_the_index_finds_each_episode_whole(tmp_path, subsample):
    for steps in (9, 6):
        record(
            counters(2, 5), tmp_path / "t", steps, True, subsample=subsample, append=True, seed=0
        )
    trace = Trace.load(tmp_path / "t", skim=True)
    expected = list(map(facts, trace.episodes(include_incomplete=True)))
    assert len(expected) == 12
    assert [facts(shown(trace, number)[number]) for number in range(12)] == expected
    together = shown(trace, *range(3, 12))
    assert [facts(together[number]) for number in range(3, 12)] == expected[3:]
    with pytest.raises(InvalidArgument, match="no episode 12; its numbers go from 0 to 11"):
        shown(trace, 11, 12)


def test_skimming_reads_only_the_records_that_are_needed(tmp_path):
    record(counters(2), tmp_path / "t", 8, flush=True).close()
    data = bytearray((tmp_path / "t").read_bytes())
    start, end, *_ = list(records_of(data))[3]  # The first step of episode 1.
    data[end - 1] ^= 1
    (tmp_path / "t").write_bytes(data)
    with pytest.raises(TraceFormatError, match=f"offset {start} is damaged"):
        Trace.load(tmp_path / "t")
    trace = Trace.load(tmp_path / "t", skim=True)
    assert shown(trace, 2)[2].total_reward == 110
    with pytest.raises(TraceFormatError, match=f"offset {start} is damaged"):
        shown(trace, 1)


def test_skimming_notices_a_cut(tmp_path):
    record(counters(2), tmp_path / "t", 4, flush=True).close()
    data = (tmp_path / "t").read_bytes()
    (tmp_path / "t").write_bytes(data[: list(records_of(data))[3][1] - 1])
    with pytest.warns(RuntimeWarning, match="cut short.*loaded the 2 samples"):
        Trace.load(tmp_path / "t", skim=True)
