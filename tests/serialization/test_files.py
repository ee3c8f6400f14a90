"""Old data, appending, kills and full disks."""

import errno
import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import ExitStack

import numpy as np
import pytest

from entity_gym._util import replacing
from entity_gym.env import EnvList
from entity_gym.errors import InvalidArgument, InvalidState, TraceFormatError
from entity_gym.serialization import SampleRecorder, SampleRecordingVecEnv, Trace
from tests.serialization.support import (
    DATA,
    Everything,
    counters,
    outline,
    play,
    record,
    records_of,
)
from tests.support.faults import posix_only

PRELUDE = """
import os, sys
from entity_gym.serialization import SampleRecordingVecEnv
from tests.serialization.support import counters, play
"""


def python(script, *arguments):
    command = [sys.executable, "-c", PRELUDE + script, *map(str, arguments)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, cwd=DATA.parents[2], text=True, **pipes)


def test_old_data_is_kept_under_a_free_name(path):
    path.touch()
    record(counters(1), path, 1)
    for steps in (2, 3):
        with pytest.warns(RuntimeWarning, match=f"run.trace.{steps - 1}"):
            record(counters(1), path, steps)
    assert [len(Trace.load(f"{path}{end}").samples) for end in (".1", ".2", "")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 3}, "version must be"),
        ({"subsample": 0}, "subsample"),
        ({"version": 1, "append": True}, "needs version 2"),
        ({"env_kwargs": {"board": object()}}, "header cannot hold"),
        ({"env_kwargs": {"board": b"bytes"}}, "JSON values"),
        ({"seed": 2**64}, "header cannot hold"),
    ],
)
def test_wrong_settings_leave_the_file_alone(path, options, message):
    path.write_bytes(b"old")
    with pytest.raises(InvalidArgument, match=message):
        SampleRecorder(path, None, None, **options)
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: setattr(s.obs, "reward", np.array([{}])), "array of numbers"),
        (lambda s: setattr(s, "step", [0.5]), "integers"),
        (lambda s: setattr(s, "actions", {"tick": [1]}), "ragged buffers"),
        (lambda s: setattr(s, "actions", {"\ud800": s.actions["tick"]}), "Unicode"),
        (lambda s: setattr(s, "actions", {"n" * 2**21: s.actions["tick"]}), "limits"),
    ],
)
def test_a_sample_that_could_not_be_loaded_is_refused_and_the_rest_kept(tmp_path, spoil, message):
    samples = record(counters(1), tmp_path / "source", 2).samples
    spoil(bad := samples[0])
    with SampleRecorder(tmp_path / "copy", None, None) as recorder:
        recorder.record(samples[0])
        with pytest.raises(InvalidArgument, match=message):
            recorder.record(bad)
        recorder.record(samples[1])
    assert Trace.load(recorder.path).samples == samples


def test_appending_numbers_episodes_on(path):
    record(counters(2), path, 3, append=True, seed=1)
    trace = record(counters(2), path, 2, append=True, seed=2)
    assert outline(trace.episodes(True)) == [(0, 2, 30, True), (1, 1, 30, False), (2, 2, 30, True)]
    assert trace.seed == 1


def test_appending_continues_a_file_that_is_cut_anywhere(tmp_path):
    record(counters(1), tmp_path / "whole", 2, flush=True)
    data = (tmp_path / "whole").read_bytes()
    records = list(records_of(data))
    for size in sorted({3, *(r[0] + shift for r in records for shift in (0, 1, 31, 33))}):
        (path := tmp_path / str(size)).write_bytes(data[:size])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            record(counters(1), path, 1, append=True)
        assert len(caught) == (size not in [end for _, end, *_ in records])
        kept = sum(samples for _, end, _, samples, _ in records if end <= size)
        assert [e.total_reward for e in Trace.load(path).episodes()] == [*[10, 20][:kept], 10]


def test_appending_refuses_what_it_would_spoil(path):
    record(counters(1), path, 2, flush=True)
    good = path.read_bytes()
    for data, inner, options, error, message in [
        (good, EnvList(Everything, 1), {}, InvalidArgument, "action_space"),
        (good, counters(1), {"subsample": 2}, InvalidArgument, "subsample"),
        (good[:-60] + b"?" * 4 + good[-56:], counters(1), {}, TraceFormatError, "offset"),
        (b"notes of the day\n", counters(1), {}, TraceFormatError, "text"),
        ((DATA / "cherry_pick.trace").read_bytes(), counters(1), {}, InvalidArgument, "version 1"),
    ]:
        path.write_bytes(data)
        with pytest.raises(error, match=message):
            SampleRecordingVecEnv(inner, path, append=True, **options)
        assert path.read_bytes() == data


@posix_only
def test_two_recorders_cannot_append_to_one_file(path):
    with SampleRecorder(path, None, None), pytest.raises(InvalidState, match="another recorder"):
        SampleRecorder(path, None, None, append=True)


@posix_only
@pytest.mark.parametrize("afterwards", ["input()", "while True: pass"])
def test_a_killed_recorder_has_written_all_but_its_last_second(path, afterwards):
    script = f"""
vec = SampleRecordingVecEnv(counters(*[1] * 600), sys.argv[1])
play(vec, vec.reset(), 5)
print(flush=True)
{afterwards}
"""
    with python(script, path) as recorder:
        recorder.stdout.readline()
        time.sleep(1)
        # A machine that is overloaded gets longer; the recorder gets no further call.
        deadline = time.monotonic() + 10
        while path.stat().st_size < 400 and time.monotonic() < deadline:
            time.sleep(0.1)
        recorder.kill()
    assert recorder.returncode == -signal.SIGKILL
    with pytest.warns(RuntimeWarning, match="killed"):
        episodes = Trace.load(path).episodes()
    assert [e.total_reward for e in episodes] == [10 * (n // 600 + 1) for n in range(3000)]


@posix_only
def test_a_program_that_forks_and_never_closes_loses_nothing(path):
    script = """
vec = SampleRecordingVecEnv(counters(1), sys.argv[1])
batch = play(vec, vec.reset(), 2)
if not os.fork():
    play(vec, batch, 1)
os.wait()
play(vec, batch, 1)
"""
    with python(script, path) as recorder:
        assert "belongs to another process" in recorder.communicate()[1]
    assert [e.total_reward for e in Trace.load(path).episodes()] == [10, 20, 30]


def test_a_forgotten_recorder_closes_its_file(path):
    vec = SampleRecordingVecEnv(counters(1), path)
    play(vec, vec.reset(), 2)
    del vec
    gc.collect()
    assert len(Trace.load(path).samples) == 2


@posix_only
@pytest.mark.parametrize("version", [1, 2])
def test_a_write_that_does_not_fit_is_an_error_and_keeps_the_earlier_records(path, version):
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
with SampleRecordingVecEnv(counters(9), sys.argv[1], version=int(sys.argv[2])) as vec:
    play(vec, vec.reset(), 1000, flush=True)
"""
    with python(script, path, version) as recorder:
        last_line = recorder.communicate()[1].splitlines()[-1]
    assert last_line.startswith(f"OSError: [Errno {errno.EFBIG}]")
    assert f"readable up to offset {path.stat().st_size}: '{path}'" in last_line
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*without being closed")
        steps = [sample.step for sample in Trace.load(path).samples]
    assert len(steps) >= 2
    assert steps == [[step] for step in range(len(steps))]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported_by_close_at_the_latest(path):
    with pytest.raises(OSError, match="No space left"):
        SampleRecorder("/dev/full", None, None)
    vec = SampleRecordingVecEnv(counters(1), path)
    play(vec, vec.reset(), 2, flush=True)
    with open("/dev/full", "wb") as full:
        os.dup2(full.fileno(), vec.sample_recorder._output._file.fileno())
    play(vec, vec.last_obs, 1)
    with pytest.raises(OSError, match="No space left"):
        vec.close()
    with pytest.warns(RuntimeWarning, match="loaded the 2 samples"):
        Trace.load(path)


def interrupt_at_call(number):
    """A tracer that raises where Python looks for Ctrl-C: on the way into a function."""
    calls = itertools.count()

    def tracer(frame, event, argument):
        in_writer = frame.f_code.co_filename.endswith(("threading.py", "writer2.py"))
        if in_writer and next(calls) == number:
            raise KeyboardInterrupt

    return tracer


def test_ctrl_c_at_any_moment_leaves_the_recorder_able_to_close(tmp_path):
    record(counters(3), tmp_path / "source", 1)
    sample = Trace.load(tmp_path / "source").samples[0]

    def session(path, number, interrupted):
        with SampleRecorder(path, None, None) as recorder:
            recorder.record(sample)
            sys.settrace(interrupt_at_call(number))
            try:
                recorder.record(sample)
                recorder.flush()
            except KeyboardInterrupt:
                interrupted.append(True)
            sys.settrace(None)

    for number in itertools.count():
        path, interrupted = tmp_path / str(number), []
        thread = threading.Thread(target=session, args=(path, number, interrupted), daemon=True)
        thread.start()
        thread.join(20)
        assert not thread.is_alive(), f"close hangs after an interruption at call {number}"
        assert len(Trace.load(path).samples) in ((1, 2) if interrupted else (2,))
        if not interrupted:
            break
    assert number > 5


@pytest.mark.parametrize("flushes", [False, True])
def test_so_does_a_ctrl_c_that_leaves_its_lock_held(tmp_path, flushes):
    def session():
        with SampleRecordingVecEnv(counters(3), tmp_path / "t") as vec:
            vec.sample_recorder._writer._lock.acquire()
            play(vec, vec.reset(), 1, flushes)

    thread = threading.Thread(target=session, daemon=True)
    thread.start()
    thread.join(20)
    assert not thread.is_alive()
    assert len(Trace.load(tmp_path / "t").samples) == 1


def test_a_file_that_is_being_recorded_is_never_moved(path):
    with SampleRecordingVecEnv(counters(2), path) as vec:
        batch = vec.reset()
        with pytest.raises(InvalidState, match="another recorder is writing"):
            SampleRecorder(path, None, None)
        play(vec, batch, 2)
    assert (os.listdir(path.parent), len(Trace.load(path).samples)) == ([path.name], 2)


def test_recorders_that_race_for_a_path_lose_nothing(tmp_path):
    script = """
import warnings
from entity_gym.errors import InvalidState
from entity_gym.serialization import SampleRecorder
warnings.simplefilter("ignore")
print(flush=True)
for line in sys.stdin:
    try:
        SampleRecorder(line.strip(), None, None, seed=int(sys.argv[1])).close()
        print(sys.argv[1], flush=True)
    except InvalidState:
        print(flush=True)
"""
    with ExitStack() as stack:
        racers = [stack.enter_context(python(script, number)) for number in range(4)]
        for racer in racers:
            racer.stdout.readline()
        for race in range(100):
            (path := tmp_path / f"{race}.trace").write_bytes(b"old data")
            for racer in racers:
                racer.stdin.write(f"{path}\n")
                racer.stdin.flush()
            answers = [racer.stdout.readline() for racer in racers]
            assert all(answers), [racer.communicate()[1] for racer in racers]
            files = [each.read_bytes() for each in tmp_path.glob(f"{race}.trace*")]
            files.remove(b"old data")
            winners = [int(answer) for answer in answers if answer.strip()]
            assert sorted(Trace.deserialize(data).seed for data in files) == winners != []


def test_a_loaded_trace_outlives_a_recording_to_its_path_until_it_is_closed(path):
    record(counters(2), path, 4)
    with Trace.load(path) as trace:
        with pytest.warns(RuntimeWarning, match="held data"):
            record(counters(2), path, 1)
        episodes = trace.episodes()
    assert [episode.steps for episode in episodes] == [2, 2]
    with pytest.raises(InvalidState, match="is closed; load it again"):
        trace.episodes()
    trace.close()


def test_a_file_is_replaced_once_its_reader_is_done(path):
    """Only Windows has to wait, as when `eval` reads a checkpoint that `train` is saving."""
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        (timer := threading.Timer(0.2, reader.close)).start()
        with replacing(path, patience=30) as file:
            file.write(b"new")
        timer.join()
    assert path.read_bytes() == b"new"
