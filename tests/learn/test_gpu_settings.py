"""What `train --device cuda` chooses. A stand-in is the card, so nothing here needs a GPU."""

from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym import learn
from entity_gym.cli._learning import fastest_recipe
from entity_gym.device import DeviceEnv
from entity_gym.learn import Config
from entity_gym.learn._gpu_settings import gpu_settings
from tests.learn.test_commands import run
from tests.native.support import HAS_COMPILER

SIZES = {"num_envs": 64, "minibatch_size": 256, "epochs": 1}
WITHOUT_GPU = """--kwargs '{"device": "cpu"}'"""
needs_c = pytest.mark.skipif(not HAS_COMPILER, reason="needs a C compiler")


@pytest.mark.parametrize(
    ("backend", "multiprocessors", "steps", "factor"),
    [
        ("cuda", 132, 10**9, 128),
        ("cuda", 20, 10**9, 16),
        ("c", 132, 10**9, 32),
        ("cuda", 132, 10**7, 16),
    ],
)
def test_batches_grow_with_the_card_and_the_run(backend, multiprocessors, steps, factor):
    changes = gpu_settings(Config(**SIZES, steps=steps), {"steps"}, backend, multiprocessors)
    assert changes == {"num_envs": 64 * factor, "minibatch_size": 256 * factor}


@pytest.mark.parametrize(
    ("backend", "given", "steps"),
    [
        ("python", [], 10**9),
        ("cuda", [], 10**5),
        ("cuda", ["num_envs"], 10**9),
        ("cuda", ["minibatch_size"], 10**9),
    ],
)
def test_slow_games_short_runs_and_chosen_sizes_are_left_alone(backend, given, steps):
    assert gpu_settings(Config(**SIZES, steps=steps), given, backend, 132) == {}


@pytest.fixture
def calls(monkeypatch):
    """The arguments with which the command calls `learn.train`."""
    calls = []

    def train(env, config, out, **options):
        calls.append(SimpleNamespace(env=env, config=config, **options))

    monkeypatch.setattr(learn, "train", train)
    return calls


@pytest.fixture
def _card(monkeypatch):
    card = SimpleNamespace(name="Card", multi_processor_count=8)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr("entity_gym.learn._internal.usable_device", torch.device)


@needs_c
@pytest.mark.usefixtures("_card")
def test_the_command_picks_the_backend_and_the_sizes(calls):
    sizes = " ".join(f"--set {name}={value}" for name, value in SIZES.items())
    start = "train --env MineSweeper --out a --device cuda:0 --steps 1000000000"
    output = run(f"{start} {WITHOUT_GPU}")
    assert (calls[0].env_backend, calls[0].device, calls[0].env_kwargs) == ("cuda", "cuda:0", {})
    assert calls[0].config.minibatch_size > Config.for_env("MineSweeper").minibatch_size
    assert f"Settings for the Card: num_envs={len(calls[0].env)}, minibatch_size=" in output

    assert "Settings for" not in run(f"{start} {sizes} --processes 1")
    assert calls[1].env_backend == "c"


@pytest.mark.usefixtures("_card")
def test_a_game_that_is_not_in_c_stays_on_the_cpu(calls):
    output = run("train --env Xor --out a --device cuda:0")
    assert 'Not using the cuda backend: "Xor" has no backend "c"' in output
    assert (calls[0].env_backend, calls[0].device) == ("python", "cuda:0")


@needs_c
def test_games_on_the_device_of_the_policy_are_not_copied_to_the_host(calls):
    run(f"train --env MineSweeper --out a --backend cuda {WITHOUT_GPU}")
    assert isinstance(calls[0].env, DeviceEnv)


@needs_c
def test_games_go_to_the_named_device_or_else_stay_in_c(capsys):
    assert fastest_recipe("MineSweeper", None, {}, "cuda", "cpu").kwargs == {"device": "cpu"}
    assert fastest_recipe("MineSweeper", None, {}, "cuda", "cuda:99").backend == "c"
    assert "Not using the cuda backend" in capsys.readouterr().err
