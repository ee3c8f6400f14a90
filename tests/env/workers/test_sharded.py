"""What ParallelEnvList and RayEnvList share: shards, first-ready stepping and faults."""

import os
import signal
import threading
from contextlib import ExitStack
from dataclasses import asdict

import numpy as np
import pytest

from entity_gym import make, make_vec
from entity_gym.env import (
    AddMetricsWrapper,
    Entity,
    EnvList,
    Metric,
    ObsSpace,
    ParallelEnvList,
    VecEnvWrapper,
)
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState, WorkerError
from tests.support.batches import rollout
from tests.support.cluster import ray_env_list
from tests.support.faults import CARRY_ON, RAISE, STALL, Fragile, all_exit, orders, pids, steps
from tests.support.games import (
    Counter,
)
from tests.support.names import ArraysByEnum

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # On Windows, any signal kills.


@pytest.fixture(params=[ParallelEnvList, ray_env_list], ids=["processes", "ray"])
def spread(request):
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(request.param(*args, **options))


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


def group_sizes(values):
    return [values.count(value) for value in dict.fromkeys(values)]


@pytest.mark.parametrize(("envs", "workers", "sizes"), [(3, 2, [2, 1]), (2, 5, [1, 1])])
def test_uneven_splits(spread, envs, workers, sizes):
    vec = spread(Fragile, envs, workers)
    assert (group_sizes(pids(vec.reset())), vec.num_workers) == (sizes, len(sizes))


@pytest.mark.parametrize("workers", [1, 3])
def test_the_number_of_workers_does_not_show(spread, workers):
    expected = rollout(EnvList(lambda: make("MineSweeper"), 5, seed=4), 30)
    assert rollout(spread(lambda: make("MineSweeper"), 5, workers, seed=4), 30) == expected


def test_growth_is_shared_out(spread):
    vec = spread(Fragile, 1, 2, seed=0)
    vec.reset()
    assert group_sizes(pids(vec.resize(2))) == [1, 1]
    assert group_sizes(pids(vec.resize(6))) == [3, 3]
    vec.send(orders(0, 0, 0), [1, 4, 5])
    assert (vec.recv().env_ids.tolist(), steps(vec.act(orders(*[0] * 6)))) == (
        [1, 4, 5],
        [1, 2, 1, 1, 2, 2],
    )


def test_workers_host_any_vectorizer(spread):
    cls = type(spread(Counter, 1, 1))

    def create_shard(shard):
        return AddMetricsWrapper(EnvList(Counter, **asdict(shard)))

    with cls.hosting(create_shard, 3, 2, seed=0) as vec:
        assert rollout(vec, 4) == rollout(AddMetricsWrapper(EnvList(Counter, 3, seed=0)), 4)
    with cls.hosting(lambda shard: EnvList(lambda: Counter(1), shard.num_envs), 3, 2) as vec:
        assert rollout(vec, 1)[-1].final.env_ids.tolist() == [0, 1, 2]
    with pytest.raises(InvalidArgument, match="but built 5 environments"):
        cls.hosting(lambda shard: EnvList(Counter, 5), 2, 1)


def test_a_slow_game_does_not_stall_the_rest(spread, gate):
    vec = AddMetricsWrapper(spread(lambda: Fragile(gate), 4, 2))
    vec.reset()
    vec.send(orders(CARRY_ON, STALL, CARRY_ON, CARRY_ON))
    for step in (1, 2, 3):
        batch = vec.recv(min_workers=1)
        assert (batch.env_ids.tolist(), steps(batch)) == ([2, 3], [step, step])
        assert batch.metrics["step"] == Metric(2, 2 * step, step, step)
        vec.send(orders(CARRY_ON, CARRY_ON), batch.env_ids)
    gate.touch()
    batch = vec.recv(min_workers=2)
    assert (steps(batch), batch.metrics["step"].sum) == ([1, 1, 4, 4], 10)
    assert steps(vec.act(orders(0, 0, 0, 0))) == [2, 2, 5, 5]


def test_misuse_of_send_and_recv(spread):
    vec = spread(Fragile, 4, 2)
    vec.reset()
    with pytest.raises(InvalidState, match="nothing was sent"):
        vec.recv(min_workers=1)
    for env_ids in ([0], [1, 0], [0, 1, 2], []):
        with pytest.raises(InvalidArgument, match="all slots of some workers"):
            vec.send(orders(*[0] * len(env_ids)), env_ids)
    with pytest.raises(InvalidAction, match="env 3: .*chose 7"):
        vec.send(orders(0, 7), [2, 3])
    vec.send(orders(0, 0), [2, 3])
    with pytest.raises(InvalidState, match="worker 1 .* has actions already"):
        vec.send(orders(0, 0, 0, 0))
    with pytest.raises(InvalidState, match="call recv first"):
        vec.render()
    for count in (0, 3):
        with pytest.raises(InvalidArgument, match="min_workers"):
            vec.recv(min_workers=count)
    assert vec.recv(min_workers=2).env_ids.tolist() == [2, 3]
    vec.send(orders(0, 0, 0, 0))
    assert steps(vec.reset()) == [0] * 4


def test_a_wrapper_that_overrides_act_refuses_first_ready(spread):
    class Lockstep(VecEnvWrapper):
        def act(self, actions, obs_filter=None):
            return super().act(actions, obs_filter)

    vec = Lockstep(spread(Fragile, 2, 2))
    vec.reset()
    with pytest.raises(InvalidArgument, match="steps all its environments together"):
        vec.send(orders(0), [0])
    vec.send(orders(0, 0))
    with pytest.raises(InvalidArgument, match="takes no min_workers"):
        vec.recv(min_workers=1)
    assert steps(vec.recv()) == [1, 1]


def test_an_exception_comes_at_once_with_its_id_and_traceback(spread, gate):
    vec = spread(lambda: Fragile(gate), 4, 2, restart=True)
    vec.reset()
    message = "(?s)^env 3 raised ZeroDivisionError: the game broke.*faults.py.*in act"
    with pytest.raises(WorkerError, match=message):
        vec.act(orders(STALL, CARRY_ON, CARRY_ON, RAISE))
    gate.touch()
    assert steps(vec.reset()) == [0] * 4
    assert steps(vec.act(orders(0, 0, 0, 0))) == [1] * 4


def test_a_failing_factory_leaves_no_process(spread, tmp_path):
    def create_env():
        (tmp_path / str(os.getpid())).touch()
        raise LookupError("no such level")

    with pytest.raises(WorkerError, match="(?s)LookupError: no such level.*in create_env"):
        spread(create_env, 2, 2)
    started = [int(path.name) for path in tmp_path.iterdir()]
    assert os.getpid() not in started
    assert started
    assert all_exit(started)


def test_a_killed_worker_is_reported_while_another_hangs(spread):
    vec = spread(Fragile, 2, 2)
    workers = pids(vec.reset())
    os.kill(workers[1], KILL)
    killed = "was killed by signal SIGKILL" if os.name == "posix" else "exited with status 15"
    cause = killed if isinstance(vec, ParallelEnvList) else "was lost"
    with pytest.raises(WorkerError, match=rf"worker 1 \(environments 1\) {cause}"):
        vec.act(orders(STALL, CARRY_ON))
    assert all_exit(workers)
    with pytest.raises(InvalidState, match="closed"):
        vec.reset()


def test_a_hanging_worker_times_out(spread):
    vec = spread(Fragile, 2, 2, timeout=2)
    workers = pids(vec.reset())
    with pytest.raises(WorkerError, match="worker 0 .* did not answer in time"):
        vec.act(orders(STALL, CARRY_ON))
    assert all_exit(workers)


def test_close_ends_a_hanging_and_a_stopped_worker(spread):
    vec = spread(Fragile, 2, 2)
    workers = pids(vec.reset())
    vec.send(orders(STALL, CARRY_ON))
    if isinstance(vec, ParallelEnvList) and os.name == "posix":  # Ray cannot end a stopped actor.
        os.kill(workers[1], signal.SIGSTOP)
    vec.close()
    vec.close()
    assert all_exit(workers)


@pytest.mark.parametrize("fault", ["kill", "hang", "kill before render"])
def test_restart_reports_the_lost_episodes_as_truncated(spread, fault):
    vec = spread(Fragile, 3, 2, seed=0, restart=True, timeout=2 if fault == "hang" else None)
    first = vec.reset()
    last = vec.act(orders(0, 0, 0))
    if fault != "hang":
        os.kill(pids(last)[0], KILL)

    def go_on():
        if fault == "kill before render":
            assert len(vec.render()) == 3
        return vec.act(orders(STALL if fault == "hang" else CARRY_ON, 0, 0))

    with pytest.warns(RuntimeWarning, match="(?s)worker 0 .* was restarted"):
        batch = go_on()
    assert (steps(batch), batch.reward.tolist()) == ([0, 0, 2], [0, 0, 2])
    assert batch.done.tolist() == batch.truncated.tolist() == [True, True, False]
    assert (batch.final.features, batch.final.truncated.all()) == (last[:2].features, True)
    assert batch[0].features["A"] != first[0].features["A"]
    assert all_exit(pids(last)[:1])
    assert steps(vec.act(orders(0, 0, 0))) == [1, 1, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeout": 0}, "timeout must be a positive number"),
        ({"restart": True, "autoreset": False}, "needs autoreset=True"),
    ],
)
def test_bad_options(spread, options, message):
    with pytest.raises(InvalidArgument, match=message):
        spread(Counter, 1, 1, **options)


def test_a_factory_that_cannot_be_pickled(spread):
    lock = threading.Lock()
    with pytest.raises(InvalidArgument, match="cannot be sent to a worker"):
        spread(lambda: lock and Counter(), 1, 1)


@pytest.mark.filterwarnings("ignore:(?s).*was restarted")
@pytest.mark.parametrize("call", [lambda vec: vec.reset_where([1]), lambda vec: vec.resize(4)])
def test_a_restart_outside_a_step_also_starts_a_new_episode(spread, call):
    vec = AddMetricsWrapper(spread(Fragile, 2, 2, restart=True))
    vec.reset()
    os.kill(pids(vec.act(orders(0, 0)))[0], KILL)
    batch = call(vec)
    assert (batch.final.env_ids.tolist(), batch.truncated[0]) == ([0], True)
    assert (steps(vec.act(orders(*[0] * len(vec))))[0], vec.total_steps[0]) == (1, 1)


@pytest.mark.filterwarnings("ignore:(?s).*was restarted")
def test_a_restart_never_gives_a_final_under_the_old_filter(spread):
    vec = spread(Fragile, 2, 2, restart=True)
    os.kill(pids(vec.reset())[0], KILL)
    with pytest.raises(WorkerError, match="just as the filter changed"):
        vec.act(orders(0, 0), ObsSpace(entities={"A": Entity(["y", "x"])}))
    assert steps(vec.reset()) == [0, 0]


@pytest.mark.parametrize("backend", ["python", "numpy"])
def test_growth_in_small_steps_makes_few_shards_and_the_same_games(backend):
    alone = make_vec("MineSweeper", 1, backend=backend, seed=0)
    with make_vec("MineSweeper", 1, processes=2, backend=backend, seed=0) as vec:
        assert vec.reset() == alone.reset()
        for size in range(2, 65):
            if size % 9 == 0:
                vec.reseed(size)
                alone.reseed(size)
            assert vec.resize(size).features == alone.resize(size).features
        assert [b.features for b in rollout(vec, 3)] == [b.features for b in rollout(alone, 3)]
        members = vec._entity_gym.backend.pool.members
        assert sum(len(member.shards) for member in members) <= 8
        assert vec.envs_per_process <= 43


class WithoutPerGame(ArraysByEnum):
    def __init__(self, num_envs, **options):
        super().__init__(num_envs, **options)
        self.score = np.zeros(num_envs)

    def reset_games(self, games):
        self.score[games] = 0


def test_games_that_cannot_resize_grow_by_new_shards():
    with make_vec(f"{__name__}:WithoutPerGame", 1, processes=1) as vec:
        vec.reset()
        assert [len(vec.resize(size)) for size in range(2, 6)] == [2, 3, 4, 5]


@pytest.mark.filterwarnings("ignore:(?s).*was restarted")
def test_a_worker_that_is_lost_as_its_shard_grows(spread):
    vec = spread(Fragile, 1, 1, restart=True)
    vec.reset()
    os.kill(pids(vec.resize(2))[0], KILL)
    assert vec.resize(3).truncated.tolist() == [True, True, False]
    assert steps(vec.act(orders(0, 0, 0))) == [1, 1, 1]
