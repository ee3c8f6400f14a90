"""Games whose traces are easy to predict, and ways to record and to forge files."""

import struct
import zlib
from pathlib import Path

import numpy as np

from entity_gym import random_actions
from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    ContinuousActionMask,
    ContinuousActionSpace,
    Entity,
    Environment,
    EnvList,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionMask,
    GlobalContinuousActionSpace,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.ragged import RaggedBufferF32, RaggedBufferI64
from entity_gym.serialization import SampleRecordingVecEnv, Trace

DATA = Path(__file__).parent / "data"
SIGNATURE = b"\x02\0\0\0\0\0\0\0ENTGYM\r\n"


class Counter(Environment):
    """Shows its step and how many it has taken in all. Its nth action ever pays 10 n."""

    def __init__(self, length=3):
        self.length = length
        self.taken = 0

    def obs_space(self):
        return ObsSpace(entities={"Clock": Entity(["step", "taken"])})

    def action_space(self):
        return {"tick": CategoricalActionSpace(["a", "b"])}

    def reset(self):
        self.step = 0
        return self.observe(0.0)

    def act(self, actions):
        self.step += 1
        self.taken += 1
        return self.observe(10.0 * self.taken)

    def observe(self, reward):
        return Observation(
            features={"Clock": [[self.step, self.taken]]},
            actions={"tick": CategoricalActionMask()},
            reward=reward,
            done=self.step == self.length,
        )


class Everything(Environment):
    """Every kind of action, with masks and flags on some steps only."""

    def obs_space(self):
        return ObsSpace(["step"], {"A": Entity(["x", "y"]), "B/b": Entity([])})

    def action_space(self):
        return {
            "move": CategoricalActionSpace(["left", "right", "stay"]),
            "aim": SelectEntityActionSpace(),
            "push": ContinuousActionSpace(["dx", "dy"], [-1, -1], [1, 1]),
            "mode": GlobalCategoricalActionSpace(["on", "off"]),
            "gain": GlobalContinuousActionSpace(["level"], [0], [np.inf]),
        }

    def reset(self):
        self.step = 0
        return self.observe()

    def act(self, actions):
        self.step += 1
        return self.observe()

    def observe(self):
        rng = self.rng
        a, b = rng.randrange(3), rng.randrange(1, 4)

        def flags(rows, width):
            if rows and rng.random() < 0.2:
                return [[True] + [rng.random() < 0.5 for _ in range(width - 1)]] * rows
            return None

        return Observation(
            global_features=[self.step],
            features={"A": [[rng.random(), row] for row in range(a)], "B/b": [[]] * b},
            visible={"A": [rng.random() < 0.5 for _ in range(a)]} if rng.random() < 0.2 else {},
            actions={
                "move": CategoricalActionMask(actor_types=["A"], mask=flags(a, 3)),
                "aim": SelectEntityActionMask(None, ["A"], ["B/b"], mask=flags(a, b)),
                "push": ContinuousActionMask(actor_types=["B/b"]),
                "mode": GlobalCategoricalActionMask(),
                "gain": GlobalContinuousActionMask(),
            },
            reward=float(rng.randrange(5)) if self.step else 0.0,
            done=self.step == 4 or (self.step > 0 and rng.random() < 0.25),
            truncated=self.step == 4,
            metrics={"spread": rng.random()} if rng.random() < 0.3 else {},
        )


def counters(*lengths, **options):
    games = iter([Counter(length) for length in lengths])
    return EnvList(lambda: next(games, None) or Counter(), len(lengths), **options)


def play(vec, batch, steps, flush=False):
    """Random steps. With `flush`, each sample gets a record of its own."""
    rng = np.random.default_rng(0)
    for _ in range(steps):
        batch = vec.act(random_actions(batch, vec.action_space(), rng))
        if flush:
            vec.sample_recorder.flush()
    return batch


def record(inner, path, steps, flush=False, **options):
    with SampleRecordingVecEnv(inner, path, **options) as vec:
        play(vec, vec.reset(), steps, flush)
    return Trace.load(path)


def outline(episodes):
    return [(e.number, e.steps, e.total_reward, e.complete) for e in episodes]


def rows(buffer):
    """A buffer as nested lists."""
    values, ends = buffer.as_array().tolist(), buffer.size1().cumsum().tolist()
    return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def floats(values, lengths):
    return RaggedBufferF32.from_flattened(np.array(values, np.float32), np.array(lengths, np.int64))


def integers(values, lengths):
    return RaggedBufferI64.from_flattened(np.array(values, np.int64), np.array(lengths, np.int64))


def forged_record(kind, body, samples=0, stored_bytes=None, body_bytes=None):
    """A record of version 2 with right checksums, whatever it claims."""
    stored = zlib.compress(body, 1)
    sizes = stored_bytes or len(stored), body_bytes or len(body)
    fields = struct.pack("<IIIIQI", kind, *sizes, samples, 0, zlib.crc32(stored))
    return fields + struct.pack("<I", zlib.crc32(fields)) + stored


def records_of(data):
    """The start, end, kind, number of samples and body of each record of version 2."""
    start = len(SIGNATURE)
    while start < len(data):
        kind, stored, _, samples = struct.unpack_from("<IIII", data, start)
        end = start + 32 + stored
        yield start, end, kind, samples, zlib.decompress(data[start + 32 : end])
        start = end


def version1_records(data):
    """The header, then each sample."""
    start = 8
    while start < len(data):
        end = start + 8 + int.from_bytes(data[start : start + 8], "little")
        yield data[start + 8 : end]
        start = end


def version1_file(*records, version=1):
    return struct.pack("<Q", version) + b"".join(struct.pack("<Q", len(r)) + r for r in records)
