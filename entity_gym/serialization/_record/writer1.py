"""Write version 1, for entity-gym 0.1.10."""

import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.serialization._format import RESULT, Header, checked_size, version1
from entity_gym.serialization._record.output import Output


def _record(data: bytes) -> bytes:
    return len(data).to_bytes(8, "little") + data


class Version1Writer:
    """Writes each sample at once."""

    def __init__(self, output: Output, subsample: int) -> None:
        self._output = output
        self._keeps_slots = subsample == 1
        self._previous: Flat = {}

    @staticmethod
    def opening(header: Header) -> bytes:
        return (1).to_bytes(8, "little") + _record(version1.encode_header(header))

    def add(self, flat: Flat) -> None:
        checked_size(flat)
        if RESULT + "episode" in flat and not len(flat["episode"]):
            return
        if self._keeps_slots and RESULT + "episode" in self._previous:
            flat = flat | self._previous_results(flat)
        self._output.write(_record(version1.encode_sample(flat)))
        self._previous = flat

    def _previous_results(self, flat: Flat) -> Flat:
        """Version 1 keeps a result in the next observation of its slot, even after a reset."""
        before, after = self._previous[RESULT + "episode"], flat["episode"]
        if len(before) == len(after) and np.array_equal(before, self._previous["episode"]):
            done, same = self._previous[RESULT + "done"].astype(np.bool_), before == after
            if not np.isin(after[~same], before).any():
                reward = np.where(done | same, self._previous[RESULT + "reward"], 0)
                return {"reward": reward, "done": done}
        raise version1.cannot_hold(
            "samples whose slots change, as they do after resize, without autoreset, when one "
            "player of a game is out, or between appended runs of different sizes"
        )

    def check(self) -> None:
        if self._output.failure is not None:
            raise self._output.failure

    def flush(self) -> None:
        self.check()

    def close(self) -> None:
        self._output.close()
