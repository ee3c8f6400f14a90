"""Programs for the release keep working, and what it stored keeps opening."""

import pickle
import sys

import pytest

from entity_gym.native import NativeEnv
from tests.docs.test_pages import BLOCK, ROOT, run_page
from tests.native.support import needs_compiler
from tests.release import probes
from tests.release.probes import differences, plain, play

#: Those of the release that hold a program.
PAGES = ["README", "quick-start", "masks", "environments", "vectorized", "workers", "multi-agent"]
PAGES += ["batch-env", "native", "faster", "traces", "training", "enn-trainer", "padding"]
PAGES += ["gymnasium", "stable-baselines3", "pettingzoo", "pytorch"]


@pytest.mark.parametrize("page", PAGES)
def test_the_programs_in_its_docs_run(page, release, tmp_path):
    pages = {path.stem: path for path in [release / "README.md", *release.glob("docs/*.md")]}
    assert {name for name, path in pages.items() if BLOCK.search(path.read_text("utf-8"))} == {
        *PAGES
    }
    run_page(pages[page], tmp_path)


def test_its_names_arguments_and_flags_are_still_there(in_release):
    before = in_release(probes.interface)
    assert before["entity_gym.env"]["EnvList"]["__init__"]["num_envs"] == {"place": 2}
    assert "c" in before["train"]["--backend"]
    assert differences(before, probes.interface()) == []


def test_a_seed_gives_the_same_games(in_release):
    before = in_release(probes.seeded_games)
    assert len(before) >= 18
    assert differences(before, probes.seeded_games()) == []


def test_its_pickles_load_and_go_on_as_they_would_have(in_release, monkeypatch):
    monkeypatch.setitem(sys.modules, "probes", probes)  # Some pickles name its classes.
    pickles = in_release(probes.pickles)
    assert len(pickles) > 40
    for name, (data, expected) in pickles.items():
        assert differences(expected, probes.use(name, pickle.loads(data)), name) == []


@needs_compiler
def test_its_c_libraries_sources_and_saved_games_still_work(in_release):
    games = in_release(probes.c_games)
    assert len(games) == 3
    for source, (library, state, expected) in games.items():
        todays = ROOT / "entity_gym/examples/native" / source.name
        for game in (library, source, todays):
            with NativeEnv(game, 1) as vec:
                vec.reset()
                assert differences(expected, plain(play(vec, vec.set_state({0: state})))) == []


def test_a_loss_or_a_change_is_a_difference_but_an_addition_is_not():
    old = {"a": [1, {"b": 2}], "c": 3}
    assert differences(old, {"a": [1, {"b": 2, "d": 4}], "c": 3}) == []
    assert differences(old, {"a": [1, {"b": 5}]}) == [
        "/a/1/b: 2 became 5",
        "/c: 3 became 'nothing'",
    ]
