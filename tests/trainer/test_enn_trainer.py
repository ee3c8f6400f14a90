"""enn-trainer and rogue-net, unmodified, each run in a process of its own as a user runs them."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from entity_gym.serialization import Trace
from tests.native.support import needs_compiler

pytestmark = pytest.mark.skipif(find_spec("enn_trainer") is None, reason="needs enn_trainer")

ROOT = Path(__file__).parents[2]
#: Where `.ci/install-extras` puts the old release and a NumPy that it works with.
OLD_RELEASE = [Path(sys.prefix, name) for name in ("entity-gym-0.1.10", "numpy-1.26")]
SETTINGS = {
    "ENTITY_GYM_RAGGED": "native",
    "WANDB_MODE": "disabled",
    "WANDB_ERROR_REPORTING": "false",
    "PYTHONHASHSEED": "0",
    # The trainer's own tests have thresholds, so every processor should round alike.
    "OMP_NUM_THREADS": "1",
    "ATEN_CPU_CAPABILITY": "default",
    "MKL_CBWR": "COMPATIBLE",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
}
SMALL = ["rollout.num_envs=16", "rollout.steps=16", "optim.bs=64", "net.d_model=16"]
CANNON = ["env.id=MineSweeper", 'env.kwargs={"orbital_cannon": true}']

# The value and the probabilities for one observation, which any release can build.
EVALUATE = """
import sys
import enn_trainer, entity_gym
from entity_gym.env import CategoricalActionMask, Observation, SelectEntityActionMask

obs = Observation(
    features={"Mine": [[0, 1], [4, 4]], "Robot": [[1, 1], [5, 0]], "Orbital Cannon": [[0]]},
    ids={"Mine": [0, 1], "Robot": [2, 3], "Orbital Cannon": [4]},
    actions={
        "Move": CategoricalActionMask(actor_types=["Robot"]),
        "Fire Orbital Cannon": SelectEntityActionMask(
            actor_types=["Orbital Cannon"], actee_types=["Mine", "Robot"]
        ),
    },
    reward=0.0,
    done=False,
)
actions, value = enn_trainer.load_agent(sys.argv[1]).act(obs)
print(entity_gym.__file__)
print(value, *[p for action in actions.values() for p in action.probs.ravel().tolist()])
"""


def python(folder, *arguments, path=(ROOT,), typed=""):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **SETTINGS, "PYTHONPATH": os.pathsep.join(map(str, path))},
        input=typed,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def train(folder, *settings, processes=1, **options):
    """The step count and the mean return after each update."""
    arguments = "-m", "enn_trainer.train", *SMALL, f"rollout.processes={processes}", *settings
    arguments += ("--checkpoint-dir=checkpoints",)
    lines = re.findall(
        r"(\d+)/\d+ \|.* episodic_reward (\S+)", python(folder, *arguments, **options)
    )
    return {int(step): float(mean_return) for step, mean_return in lines}


def checkpoint_in(folder):
    [checkpoint] = (folder / "checkpoints").iterdir()
    return checkpoint


def test_its_own_training_tests_pass(tmp_path):
    arguments = "-m", "pytest", "-q", "--pyargs", "enn_trainer.tests.test_training"
    assert "10 passed" in python(tmp_path, *arguments, "-p", "no:cacheprovider")


def test_it_learns_on_two_processes_and_resumes_from_a_checkpoint(tmp_path):
    settings = ("env.id=NotHotdog", "optim.lr=0.005", "ppo.ent_coef=0")
    first = train(tmp_path, *settings, "total_timesteps=2048", processes=2)
    assert first[256] < 0.7
    assert first[2048] > 0.95
    resumed = train(tmp_path, *settings, "total_timesteps=2560", processes=2)
    assert list(resumed) == [2304, 2560]
    assert resumed[2304] > 0.95
    assert "restart: 1" in (checkpoint_in(tmp_path) / "state.ron").read_text()


def test_it_records_a_trace_and_clones_from_it(tmp_path):
    recording = 'capture_samples="run.trace"', "capture_logits=true"
    returns = train(tmp_path, "env.id=MoveToOrigin", "total_timesteps=4096", *recording)
    episodes = Trace.load(tmp_path / "run.trace").episodes()
    assert [episode.steps for episode in episodes] == [32] * 128
    last_returns = [episode.total_reward for episode in episodes[-16:]]
    assert np.mean(last_returns) == pytest.approx(returns[4096], rel=0.01)

    settings = "dataset_path=run.trace", "epochs=3", "loss_fn=kl", "optim.batch_size=128"
    output = python(tmp_path, "-m", "enn_trainer.supervised", *settings, "optim.lr=0.003")
    losses = [float(loss) for loss in re.findall(r"^Test loss (\S+)", output, re.MULTILINE)]
    assert len(losses) == 4
    assert losses[-1] < losses[0] * 0.7


TRAIN_BATCHED = """
import sys
from enn_trainer import State, TrainConfig, init_train_state, train
from hyperstate import StateManager
from entity_gym.examples.batched import MineSweeper

def create(cfg, num_envs, processes, first_id):
    return MineSweeper(num_envs, 3, 3, 2, 1, True, 2, seed=0, first_id=first_id)

train(StateManager(TrainConfig, State, init_train_state, None, None, sys.argv[1:]), create)
"""


def test_it_learns_a_batched_game(tmp_path):
    settings = *SMALL, "total_timesteps=4096", "optim.lr=0.01"
    output = python(tmp_path, "-c", TRAIN_BATCHED, *settings)
    returns = [float(each) for each in re.findall(r"episodic_reward (\S+)", output)]
    assert len(returns) == 16
    assert np.mean(returns[-3:]) > max(0.9, returns[0] + 0.1), returns


def test_its_agent_advises_in_the_runner(tmp_path):
    train(tmp_path, "env.id=Xor", "total_timesteps=256")
    code = (
        "import sys, enn_trainer; from entity_gym.examples import Xor;"
        "from entity_gym.runner import CliRunner;"
        "CliRunner(Xor(), enn_trainer.load_agent(sys.argv[1])).run()"
    )
    output = python(tmp_path, "-c", code, checkpoint_in(tmp_path), typed="\n")
    assert "Predicted return" in output
    assert sum(map(float, re.findall(r"([\d.]+)%", output))) == pytest.approx(100, abs=1)
    assert "The episode is over" in output


@pytest.mark.skipif(not all(map(Path.exists, OLD_RELEASE)), reason="needs entity-gym 0.1.10")
def test_a_checkpoint_from_the_old_release_gives_the_same_policy_and_trains_on(tmp_path):
    train(tmp_path, *CANNON, "total_timesteps=512", path=OLD_RELEASE)
    outputs = []
    for path in (OLD_RELEASE, [ROOT]):
        output = python(tmp_path, "-c", EVALUATE, checkpoint_in(tmp_path), path=path)
        location, numbers = output.splitlines()[-2:]
        assert Path(location).is_relative_to(path[0] / "entity_gym")
        outputs.append([float(number) for number in numbers.split()])
    assert len(set(outputs[0])) == 1 + 2 * 5 + 4
    assert outputs[1] == pytest.approx(outputs[0], rel=1e-5)
    assert list(train(tmp_path, *CANNON, "total_timesteps=1024")) == [768, 1024]


TRAIN_IN_C = """
import sys
from enn_trainer import State, TrainConfig, init_train_state, train
from hyperstate import StateManager

from entity_gym import make_vec

for name, config in [
    ("MineSweeper", {"orbital_cannon": True}),
    ("MultiSnake", {}),
    ("DroneArena", {"discrete": True, "max_steps": 12}),
]:
    def create(_, slots, processes, first_slot):
        games = slots // (2 if name == "DroneArena" else 1)
        return make_vec(name, games, backend="c", seed=0, **config)

    settings = [*sys.argv[1:], "total_timesteps=512"]
    train(StateManager(TrainConfig, State, init_train_state, None, None, settings), create)
"""


@needs_compiler
def test_it_trains_on_the_games_in_c(tmp_path):
    output = python(tmp_path, "-c", TRAIN_IN_C, *SMALL)
    returns = re.findall(r"512/512 \|.* episodic_reward (\S+)", output)
    assert len(returns) == 3
    assert np.isfinite(np.array(returns, float)).all()


TRAIN_ON_CELLS = """
import sys
from enn_trainer import State, TrainConfig, init_train_state, load_agent, train
from hyperstate import StateManager
from pathlib import Path

from entity_gym.env import EnvList, GridsAsEntities
from tests.support.maze import Maze

manager = StateManager(TrainConfig, State, init_train_state, None, "checkpoints", sys.argv[1:])
train(manager, lambda _, games, *rest: EnvList(lambda: GridsAsEntities(Maze()), games))
[checkpoint] = Path("checkpoints").iterdir()
actions, _ = load_agent(str(checkpoint)).act(GridsAsEntities(Maze()).reset())
print(actions["do"].actors)
"""


def test_it_trains_on_a_map_as_entities_and_its_checkpoint_keeps_the_hints(tmp_path):
    output = python(tmp_path, "-c", TRAIN_ON_CELLS, *SMALL, "total_timesteps=256")
    assert output.splitlines()[-1] == "[('Rat', 0)]"
    assert '"open"' in (checkpoint_in(tmp_path) / "state.ron").read_text()
