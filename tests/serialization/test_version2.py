"""The format keeps every value, and stays as specified."""

import json
import struct
import zlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from entity_gym.env import (
    Metric,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecObs,
    VecSelectEntityActionMask,
)
from entity_gym.ragged._backend import wrap
from entity_gym.serialization import Sample, SampleRecorder, StepResult, Trace
from entity_gym.serialization._format.sample import flatten_sample
from tests.serialization.support import DATA, SIGNATURE, Everything, records_of, rows

NAMES = st.text("a/.é\0", max_size=2) | st.sampled_from(["metrics", "final.done", "x.lengths"])
INTEGERS = st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-129, 256), max_size=3)
VECTORS = arrays(st.sampled_from(["?", "u1", "i4", "u8", "f2", "f4", "f8"]), st.integers(0, 3))


@st.composite
def buffers(draw, dtype):
    lengths = np.array(draw(st.lists(st.integers(0, 2), max_size=3)), np.int64)
    return wrap(draw(arrays(dtype, (int(lengths.sum()), draw(st.integers(0, 2))))), lengths)


def named(values):
    return st.dictionaries(NAMES, values, max_size=2)


F32, I64, BOOL = buffers(np.float32), buffers(np.int64), buffers(np.bool_)
MASKS = (
    st.builds(VecCategoricalActionMask, I64, st.none() | BOOL)
    | st.builds(VecSelectEntityActionMask, I64, I64, st.none() | BOOL)
    | st.builds(VecContinuousActionMask, I64)
)
METRICS = st.builds(Metric, st.integers(0, 9), st.floats(), st.floats(), st.floats())


def batches(final):
    parts = named(F32), named(BOOL), named(MASKS), VECTORS, VECTORS, named(METRICS)
    return st.builds(VecObs, *parts, st.none() | VECTORS, final, st.none() | VECTORS)


FINALS = st.none() | batches(st.none())
RESULTS = st.none() | st.builds(StepResult, INTEGERS, VECTORS, VECTORS, VECTORS, FINALS, INTEGERS)
SAMPLES = st.builds(
    Sample,
    *(batches(FINALS), INTEGERS, INTEGERS),
    *(named(I64 | F32), named(F32), st.none() | named(F32), RESULTS),
)


def bits(sample):
    """Unlike `==`, this tells dtypes, signs of zero and NaNs apart."""
    flat = {k: (a.dtype, a.shape, a.tobytes()) for k, a in flatten_sample(sample).items()}
    return flat, list(sample.obs.features), list(sample.obs.action_masks)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(SAMPLES, max_size=3))
def test_any_samples_come_back_bit_for_bit(tmp_path_factory, samples):
    with SampleRecorder(tmp_path_factory.mktemp("round") / "trip", None, None) as recorder:
        for sample in samples:
            recorder.record(sample)
    expected = list(map(bits, samples))
    assert list(map(bits, Trace.load(recorder.path).samples)) == expected
    assert [bits(Sample.deserialize(sample.serialize())) for sample in samples] == expected


@pytest.mark.parametrize(
    "values",
    [
        *([edge, 0] for bits in (7, 8, 15, 31) for edge in (2**bits - 1, 2**bits, -(2**bits) - 1)),
        *([value, 1.0] for value in (-0.0, 256.0, -129.0, 32768.0, 0.5, np.nan, np.inf)),
    ],
)
def test_narrowing_changes_no_value(path, values):
    sample = Sample(VecObs({}, {}, {}, np.array(values), np.zeros(2, bool), {}), [], [], {}, {}, {})
    with SampleRecorder(path, None, None) as recorder:
        recorder.record(sample)
    assert bits(Trace.load(path).samples[0]) == bits(sample)


def test_the_kept_file_of_version_2_still_opens():
    """Never write version2.trace anew: it stands for the files that people already have.

    version2.json holds what the environments gave and took while it was recorded.
    """
    trace, game = Trace.load(DATA / "version2.trace"), Everything()
    assert (trace.obs_space, trace.action_space) == (game.obs_space(), game.action_space())
    assert (trace.env_name, trace.env_kwargs, trace.seed) == ("Everything", {"level": [1]}, 3)
    found = [
        {
            "entities": rows(e.entities["A"]),
            "actions": {name: rows(buffer) for name, buffer in e.actions.items()},
            "rewards": e.rewards.tolist(),
            "complete": e.complete,
            "truncated": e.truncated,
            "final": e.final and rows(e.final.features["A"])[0],
        }
        for e in trace.episodes(include_incomplete=True)
    ]
    assert found == json.loads((DATA / "version2.json").read_text())


def read_as_specified(data):
    """The arrays of each sample, by docs/trace-format.md alone."""
    assert data.startswith(SIGNATURE)
    for start, end, kind, count, body in records_of(data):
        checksums = zlib.crc32(data[start + 32 : end]), zlib.crc32(data[start : start + 28])
        assert struct.unpack_from("<II", data, start + 24) == checksums
        if kind == 2:
            at = 4 + struct.unpack_from("<I", body)[0]
            description, columns = msgpack.unpackb(body[4:at]), []
            for column in description["columns"]:
                stored = np.dtype(column["stored"]).newbyteorder("<")
                values = np.frombuffer(body, stored, np.prod(column["shape"]), at)
                at += values.nbytes
                values = values.astype(column["dtype"]).reshape(column["shape"])
                columns.append((column["name"], iter(values.tolist())))
            assert (at, len(description["samples"])) == (len(body), count)
            for parts in description["samples"]:
                pairs = zip(parts[::2], parts[1::2], strict=True)
                yield {columns[c][0]: [next(columns[c][1]) for _ in range(n)] for c, n in pairs}


def test_what_is_written_today_follows_the_specification(path):
    kept = Trace.load(DATA / "version2.trace")
    with SampleRecorder(path, kept.action_space, kept.obs_space) as recorder:
        for sample in kept.samples:
            recorder.record(sample)
    found = list(read_as_specified(path.read_bytes()))
    assert found == list(read_as_specified((DATA / "version2.trace").read_bytes()))
    assert [sample["result.reward"] for sample in found] == [
        sample.result.reward.tolist() for sample in kept.samples
    ]
    specification = (DATA.parents[2] / "docs" / "trace-format.md").read_text(encoding="utf-8")
    for key in set().union(*found):
        field = key.partition("/")[0].removeprefix("result.final.").removesuffix(".lengths")
        assert f"`{field}" in specification
