"""A fuzz target: whatever the bytes, a trace loads or raises TraceFormatError.

    pip install atheris
    python -m tests.serialization.fuzz_reader CORPUS_FOLDER -max_total_time=600

The first byte of an input chooses what the rest stands for. Parts of version 2 are given right
checksums and are compressed, since a fuzzer would never get past those by itself.
"""

import json
import random
import sys
import warnings
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(["entity_gym"]) if __name__ == "__main__" else nullcontext():
    from entity_gym.cli._statistics import summarize
    from entity_gym.errors import TraceFormatError
    from entity_gym.serialization import Sample, Trace
    from entity_gym.serialization._format import version2 as _version2
    from entity_gym.serialization._format.keys import lengths_key
    from entity_gym.serialization._load.reader import open_reader
    from entity_gym.serialization._load.source import MemorySource
    from tests.serialization import support

FILE, HEADER_2, SAMPLES_2, HEADER_1, SAMPLE_1, SERIALIZED = range(6)
VERSION_2 = (support.DATA / "version2.trace").read_bytes()
VERSION_1 = (support.DATA / "minesweeper_subsampled.trace").read_bytes()
RECORDS_2 = [(kind, samples, body) for _, _, kind, samples, body in support.records_of(VERSION_2)]
RECORDS_1 = list(support.version1_records(VERSION_1))


def seeds():
    yield bytes([FILE]) + VERSION_2
    yield bytes([HEADER_2]) + RECORDS_2[0][2]
    for kind, samples, body in RECORDS_2:
        if kind == 2:
            yield bytes([SAMPLES_2, samples]) + body
    for name in ("cherry_pick", "minesweeper_subsampled", "rock_paper_scissors"):
        header, *samples = support.version1_records((support.DATA / f"{name}.trace").read_bytes())
        yield bytes([FILE]) + support.version1_file(header, *samples[:3])
        yield bytes([HEADER_1]) + header
        yield bytes([SAMPLE_1]) + samples[1]
        yield bytes([SERIALIZED]) + samples[1]


def with_altered_arrays(rng):
    """A well-formed record whose arrays do not make sense, which changing bytes seldom gives."""
    _, count, body = rng.choice([record for record in RECORDS_2 if record[0] == 2])
    flats = _version2.decode_samples(body, count)
    for _ in range(rng.randint(1, 3)):
        chosen = rng.sample(flats, rng.choice([1, count]))
        key, other = (rng.choice(list(chosen[0])) for _ in range(2))
        dtype, number = rng.choice(["?", "u1", "i1", "i8", "f4"]), rng.choice([-1, 0, 1, 2**62])
        change = rng.choice(
            [
                lambda array: array[1:],
                lambda array: array[::-1],
                lambda array: array[..., :0],
                lambda array: array.ravel(),
                lambda array: array[..., None],
                lambda array: array.repeat(2, axis=-1),
                lambda array, dtype=dtype: array.astype(dtype),
                lambda array, number=number: np.full(array.shape, number).astype(array.dtype),
                "drop",
                "copy",
            ]
        )
        for flat in (flat for flat in chosen if key in flat):
            pairs = [(key, other), (lengths_key(key), lengths_key(other))]
            if change == "drop":
                for name, _ in pairs:
                    flat.pop(name, None)
            elif change == "copy":
                flat.update({to: flat[name] for name, to in pairs if to and name in flat})
            else:
                with np.errstate(all="ignore"):
                    flat[key] = change(flat[key])
    return bytes([SAMPLES_2, count]) + _version2.encode_samples(flats, narrow=False)


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    if rng.random() < 0.5:
        return with_altered_arrays(rng)[:max_size]
    return atheris.Mutate(data, max_size)


def as_file(mode, data):
    if mode in (HEADER_1, SAMPLE_1):
        header = data if mode == HEADER_1 else RECORDS_1[0]
        return support.version1_file(header, RECORDS_1[1], *[data] * (mode == SAMPLE_1))
    if mode in (HEADER_2, SAMPLES_2):
        records = [(1, 0, data) if mode == HEADER_2 else RECORDS_2[0], RECORDS_2[1]]
        records += [(2, sum(data[:1]), data[1:])] * (mode == SAMPLES_2)
        forged = [support.forged_record(kind, body, samples) for kind, samples, body in records]
        return b"".join([support.SIGNATURE, *forged, support.forged_record(3, b"")])
    return data


def read_every_way(data):
    """Returns how many of the ways to read it succeeded."""
    mode, data = sum(data[:1]) % 6, data[1:]
    file = as_file(mode, data)
    ways = [
        lambda: list(Trace.deserialize(file).samples),
        lambda: list(Trace.deserialize(file, recover=True).samples),
        lambda: Trace.deserialize(file).episodes(include_incomplete=True),
        lambda: list(Trace.deserialize(file).iter_episodes(include_incomplete=True)),
        lambda: list(Trace.deserialize(file).batches(8, seed=0, min_return=0)),
        lambda: Trace.deserialize(file).train_test_split(0.5),
        lambda: json.dumps(summarize(open_reader(MemorySource(file)), False), allow_nan=False),
    ]
    succeeded = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        for way in [lambda: Sample.deserialize(data)] if mode == SERIALIZED else ways:
            with suppress(TraceFormatError):
                way()
                succeeded += 1
    return succeeded


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    options = [*sys.argv, "-malloc_limit_mb=1024", "-max_len=32768"]
    atheris.Setup(options, lambda data: read_every_way(data) and None, custom_mutator=mutate)
    atheris.Fuzz()
