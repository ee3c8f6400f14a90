"""Files that are cut, damaged, foreign or hostile."""

import pickle
import random
import struct
import tracemalloc
import warnings

import msgpack
import msgpack_numpy
import numpy as np
import pytest

from entity_gym.errors import TraceFormatError
from entity_gym.serialization import Sample, Trace
from entity_gym.serialization._format.sample import flatten_sample
from entity_gym.serialization._format.version2 import encode_samples
from entity_gym.serialization.msgpack_ragged import ragged_buffer_decode
from tests.serialization import fuzz_reader
from tests.serialization.support import (
    DATA,
    SIGNATURE,
    counters,
    forged_record,
    record,
    records_of,
    version1_file,
    version1_records,
)

OLD_HEADER, *OLD_SAMPLES = version1_records((DATA / "cherry_pick.trace").read_bytes())
START = SIGNATURE + forged_record(1, msgpack.packb({"subsample": 1}))


@pytest.fixture
def data(path):
    record(counters(2), path, 3, flush=True)
    return path.read_bytes()


def test_a_cut_at_every_byte_loads_the_whole_records_with_a_warning(data):
    records, samples = list(records_of(data)), list(Trace.deserialize(data).samples)
    for size in range(1, len(data)):
        if size < records[0][1]:
            with pytest.raises(TraceFormatError, match="in its header"):
                Trace.deserialize(data[:size])
            continue
        whole = sum(count for _, end, _, count, _ in records if end <= size)
        with pytest.warns(RuntimeWarning, match=f"loaded the {whole} samples"):
            trace = Trace.deserialize(data[:size])
        assert len(trace.samples) == whole
        if size % 50 == 0:
            assert trace.samples == samples[:whole]


def test_a_cut_in_version_1_loads_the_whole_records_with_a_warning():
    start = len(version1_file(OLD_HEADER, OLD_SAMPLES[0]))
    data = version1_file(OLD_HEADER, *OLD_SAMPLES[:2])
    for size in range(start + 1, len(data)):
        with pytest.warns(RuntimeWarning, match=f"offset {start} is cut short"):
            assert len(Trace.deserialize(data[:size]).samples) == 1


def test_zeros_left_by_a_power_cut_count_as_a_cut(data):
    with pytest.warns(RuntimeWarning, match="only zeros"):
        assert len(Trace.deserialize(data[: list(records_of(data))[2][0]] + bytes(99)).samples) == 1


def test_every_flipped_bit_is_found_and_located(data):
    records, samples = list(records_of(data)), list(Trace.deserialize(data).samples)
    for at in range(len(data)):
        start = max([0, 8, *(r[0] for r in records)], key=lambda offset: (offset <= at, offset))
        for bit in range(8):
            flipped = data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]
            with pytest.raises(TraceFormatError, match=f"offset {start} "):
                Trace.deserialize(flipped)
        if at >= records[0][1] and at % 7 == 0:
            with pytest.warns(RuntimeWarning, match=f"offset {start} is damaged"):
                recovered = Trace.deserialize(flipped, recover=True)
            assert recovered.samples == samples[: sum(r[3] for r in records if r[1] <= at)]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"step,reward\n0,1.5\n", "is a text file"),
        (b"hi\n", "is a text file"),
        (struct.pack("<Q", 3) + SIGNATURE[8:], "version 3, which is newer"),
        (version1_file(OLD_HEADER, version=7), "version 7, which is newer"),
        (pickle.dumps(np.zeros(3)), "is not a trace"),
        (bytes(100), "offset 8 is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(path, contents, message):
    path.write_bytes(contents)
    with pytest.raises(TraceFormatError, match=f"run.trace.*{message}"):
        Trace.load(path, recover=True)


class Trap:
    """Creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def old_sample_with(reward):
    sample = msgpack.unpackb(OLD_SAMPLES[0])
    sample["obs"]["data"]["reward"] = reward
    return msgpack.packb(sample)


def test_nothing_is_ever_unpickled(tmp_path):
    sprung = tmp_path / "sprung"
    pickled = msgpack_numpy.encode(np.array([Trap(sprung)]))
    sample = old_sample_with(pickled)
    header = msgpack.packb({"act_space": None, "obs_space": None, "subsample": pickled})
    disguised = old_sample_with(pickled | {b"kind": b"", b"type": "|O"})
    for load in [
        lambda: Trace.deserialize(version1_file(OLD_HEADER, sample)),
        lambda: Trace.deserialize(version1_file(header)),
        lambda: Trace.deserialize(version1_file(OLD_HEADER, disguised)).episodes(),
        lambda: Sample.deserialize(sample),
        lambda: msgpack.unpackb(sample, object_hook=ragged_buffer_decode),
    ]:
        with pytest.raises(TraceFormatError, match="object dtype"):
            load()
    with pytest.warns(RuntimeWarning, match="object dtype"):
        trace = Trace.deserialize(version1_file(OLD_HEADER, OLD_SAMPLES[0], sample), recover=True)
    assert len(trace.samples) == 1
    assert not sprung.exists()
    msgpack_numpy.unpackb(sample)
    assert sprung.exists()


def with_description(description):
    return START + forged_record(2, struct.pack("<I", len(description)) + description, 1)


def with_columns(*shapes, dtype="float32"):
    columns = [{"name": "a", "dtype": dtype, "stored": dtype, "shape": shape} for shape in shapes]
    return with_description(msgpack.packb({"columns": columns, "samples": [[0, 1]]}))


def old_array(shape):
    return {b"nd": True, b"type": "<f4", b"kind": b"", b"shape": shape, b"data": b""}


DEEP = b"\x91" * 100_000 + b"\x00"
HOSTILE = {
    "stored size": (START + forged_record(2, b"x", 1, stored_bytes=2**32 - 1), "limit is 536,"),
    "decompressed size": (START + forged_record(2, b"x", 1, body_bytes=2**31), "limit is 536,"),
    "bomb": (START + forged_record(2, bytes(20 << 20), 1, body_bytes=99), "to the 99 bytes"),
    "header size": (SIGNATURE + forged_record(1, b"x", body_bytes=5 << 20), "limit is 4,"),
    "sample count": (START + forged_record(2, b"x", 2**32 - 1), "more samples"),
    "description size": (START + forged_record(2, b"\xff" * 9, 1), "limit is 4,"),
    "extent": (with_columns([2**40, 0]), "limit is 67,"),
    "shape": (with_columns([2**20, 2**20]), "limit is 536,"),
    "shape within the limit": (with_columns([2**20, 100]), "shapes claim 419,"),
    "empty rows": (with_columns([2**26, 0], [2**26, 0]), "limit is 536,"),
    "dimensions": (with_columns([1] * 5), "1 to 4 dimensions"),
    "dtype": (with_columns([1], dtype="object"), "unknown dtype"),
    "depth": (with_description(DEEP), "nested too deeply"),
    "header depth": (SIGNATURE + forged_record(1, b"\x81\xa1a" * 33 + b"\0"), "limit is 32"),
    "list lengths": (with_description(b"\xdd\0\0\xff\xff" * 500 + bytes(70_000)), "claims more"),
    "old size": (version1_file(OLD_HEADER) + struct.pack("<Q", 2**62), "limit is 536,"),
    "old shape": (
        version1_file(OLD_HEADER, old_sample_with(old_array([2**40, 0]))),
        "limit is 67,",
    ),
    "old data": (version1_file(OLD_HEADER, old_sample_with(old_array([2**25]))), "has 0 bytes"),
    "old depth": (version1_file(OLD_HEADER, DEEP), "nested too deeply"),
    "old class": (version1_file(OLD_HEADER.replace(b"ObsSpace", b"os.execv")), "'os.execv'"),
}


@pytest.mark.parametrize("claim", HOSTILE)
def test_a_claim_past_a_limit_is_refused_before_memory_is_allocated(claim):
    data, message = HOSTILE[claim]
    tracemalloc.start()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*without being closed")
            with pytest.raises(TraceFormatError, match=rf"offset \d+ .*{message}"):
                list(Trace.deserialize(data).samples)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("lengths", [[7, 6], [-1, 13], [2**63 - 1, 2**63 - 1, 14], [6]])
def test_lengths_that_do_not_fit_their_rows_never_reach_a_buffer(lengths):
    sample = msgpack.unpackb(OLD_SAMPLES[0])
    cherries = sample["obs"]["data"]["features"]["Cherry"]
    cherries["__lengths__"] = msgpack_numpy.encode(np.array(lengths, np.int64))
    trace = Trace.deserialize(version1_file(OLD_HEADER, msgpack.packb(sample)))
    for read in (lambda: trace.samples[0], trace.episodes, lambda: list(trace.batches(1))):
        with pytest.raises(TraceFormatError, match="offset .*'features/Cherry'"):
            read()


def test_unknown_fields_are_ignored(path):
    trace = record(counters(1), path, 2)
    flats = list(map(flatten_sample, trace.samples))
    flats[0] |= dict.fromkeys(["weather", "result.final.step"], np.zeros(5))
    data = START + forged_record(2, encode_samples(flats), 2) + forged_record(3, b"")
    assert Trace.deserialize(data).episodes() == trace.episodes()


def test_the_fuzz_target_accepts_its_seeds_and_survives_mutations():
    rng, outcomes = random.Random(0), set()
    for seed in fuzz_reader.seeds():
        assert fuzz_reader.read_every_way(seed) == (1 if seed[0] == fuzz_reader.SERIALIZED else 7)
        for _ in range(12):
            mutant = bytearray(seed)
            mutant[rng.randrange(1, len(seed))] = rng.choice([0, 1, 0x80, 0x90, 0xC0, 0xFF])
            outcomes.add(fuzz_reader.read_every_way(bytes(mutant)))
    for _ in range(100):
        outcomes.add(fuzz_reader.read_every_way(fuzz_reader.with_altered_arrays(rng)))
    assert {0, 7} < outcomes
