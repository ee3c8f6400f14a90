"""`entity-gym play --web`, played in Chromium."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from entity_gym.env import CategoricalAction
from entity_gym.examples import MineSweeper, Skirmish, SkirmishBot
from entity_gym.examples.minesweeper import DEFUSE, MOVES
from entity_gym.serialization import Trace
from tests.browser.play_games import MARKUP
from tests.browser.playing import PATIENCE_SECONDS, figure, open_game, own, playing, recorded
from tests.browser.support import PHONE, click_entity
from tests.native.support import HAS_COMPILER

pytest.importorskip("aiohttp")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=1000 * PATIENCE_SECONDS)
pytestmark = pytest.mark.skipif(os.name == "nt", reason="these tests send POSIX signals")

BOT = "entity_gym.examples:SkirmishBot"


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "played.trace"


def expect_step(page, number):
    expect(figure(page, "Step")).to_have_text(str(number))


def expect_prompt(page, title):
    expect(page.locator(".prompt h2")).to_have_text(title)


def options(page):
    """The choices of the selected entity."""
    return page.locator(".inspector .option")


def press_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def let_steps_pass(page, count):
    goal = int(figure(page, "Step").inner_text()) + count
    page.wait_for_function(
        "goal => document.querySelector('[data-figure=Step]').textContent >= goal", arg=goal
    )


def toward_a_mine(game, robot):
    def distance(x, y):
        return min(abs(x - mine_x) + abs(y - mine_y) for mine_x, mine_y in game.mines)

    if distance(*robot) == 1:
        return DEFUSE
    return int(np.argmin([distance(robot[0] + dx, robot[1] + dy) for dx, dy in MOVES]))


def test_minesweeper_is_won_by_clicking_and_cloned_from_the_recording(page, trace, tmp_path):
    twin, clicked = MineSweeper(), []
    twin.reseed(0)
    obs, labels = twin.reset(), twin.action_space()["Move"].index_to_label
    with playing("--env", "MineSweeper", "--record", trace) as game:
        open_game(page, game)
        while not obs.done:
            choices = [toward_a_mine(twin, robot) for robot in twin.robots]
            for row in reversed(range(len(choices))):  # Not in the order that the page offers.
                click_entity(page, len(twin.mines) + row)
                expect_prompt(page, f"Robot {row}: Move")
                enabled = options(page).evaluate_all("all => all.map(each => !each.disabled)")
                assert enabled == twin.valid_moves(*twin.robots[row])
                options(page).nth(choices[row]).click()
                if row:
                    expect_prompt(page, "Robot 0: Move")
            obs = twin.act({"Move": CategoricalAction(obs.ids["Robot"], choices, labels)})
            clicked.append([[choice] for choice in choices])
            expect_step(page, len(clicked))
        expect_prompt(page, "The episode is over")
        expect(figure(page, "Return")).to_have_text("1")
        press_button(page, "Quit")
        expect(page.get_by_role("dialog")).to_contain_text("The game has ended")
        status, output = game.result()
    assert (status, output.splitlines()[-1]) == (0, f"Recorded {len(clicked)} steps to {trace}")
    assert recorded(trace, "Move") == clicked

    pytest.importorskip("torch")
    run = tmp_path / "run"
    clone = ["clone", trace, "--out", run, "--epochs=40", "--seed=0"]
    subprocess.run([sys.executable, "-m", "entity_gym", *clone], check=True)
    with playing("--agent", run, "--advise") as game:
        open_game(page, game)
        expect(options(page).and_(page.locator(".chosen"))).to_contain_text("%")
        shares = options(page).locator("progress").evaluate_all("all => all.map(bar => bar.value)")
    assert sum(shares) == pytest.approx(1, abs=1e-3)
    assert [np.argmax(shares)] == clicked[0][0]


@pytest.mark.filterwarnings("ignore:.*its recorder was killed or still runs")
@pytest.mark.skipif(not HAS_COMPILER, reason="needs a C compiler")
def test_a_drone_flies_by_held_keys_and_closing_the_tab_keeps_the_recording(page, trace):
    endless = ["--kwargs", '{"max_steps": 1e9, "num_walls": 0}', "--opponent", own("Hovering")]
    with playing("--env", "DroneArena", *endless, "--record", trace) as game:
        open_game(page, game)
        expect_prompt(page, "Paused")
        expect(page.get_by_label("steps/s")).to_have_value("30")
        for change, key, shown in [
            (page.keyboard.down, "ArrowDown", ["0", "-1", "0", "0"]),
            (page.keyboard.down, "KeyA", ["0", "-1", "1", "0"]),
            (page.keyboard.up, "ArrowDown", ["0", "0", "1", "0"]),
        ]:
            change(key)
            expect(options(page).locator(".note")).to_have_text(shown)
            let_steps_pass(page, 2)
        steps = int(figure(page, "Step").inner_text())
        page.close()
        # The command still runs, and is then killed without a chance to write.
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(recorded(trace, "fly")) < steps and time.monotonic() < deadline:
            time.sleep(0.1)
        game.stop(signal.SIGKILL)
    flown = [tuple(row) for [row] in recorded(trace, "fly")]
    assert len(flown) >= steps
    assert list(dict.fromkeys(flown)) == [(0, -1, 0, 0), (0, -1, 1, 0), (0, 0, 1, 0)]
    with Trace.load(trace) as played:
        heights = [sample.obs.features["Drone"].as_array()[0, 1] for sample in played.samples]
    assert heights[2] < heights[1] < heights[0]


def test_orders_in_skirmish_change_the_advice_and_ctrl_c_keeps_the_recording(page, trace):
    twin, bots, steps = Skirmish(), [SkirmishBot(), SkirmishBot()], 0
    twin.reseed(0)
    shown = twin.reset()
    while "attack" not in shown[0].actions or sum(shown[0].actions["attack"].mask[0]) < 2:
        shown = twin.act([bot.act(obs)[0] for bot, obs in zip(bots, shown, strict=True)])
        steps += 1
    obs = shown[0]
    advice, attack = bots[0].act(obs)[0], obs.actions["attack"]
    targets = [row for _, row in advice["attack"].actees]
    targets[0] = next(int(row) for row in np.flatnonzero(attack.mask[0]) if row != targets[0])
    moves = advice["move"].indices.tolist()
    moves[1] = next(
        move for move in np.flatnonzero(obs.actions["move"].mask[1]) if move != moves[1]
    )
    first_unit = obs.num_entities("Mine")
    first_enemy = first_unit + obs.num_entities("Unit")

    players = ["--agent", BOT, "--advise", "--opponent", BOT]
    with playing("--env", "Skirmish", *players, "--record", trace) as game:
        open_game(page, game)
        expect(page.get_by_label("Hidden entities")).not_to_be_checked()
        for _ in range(steps):
            page.keyboard.press("Enter")
        expect_step(page, steps)
        click_entity(page, first_unit + attack.actor_ids[0][1])
        expect_prompt(page, f"Unit {attack.actor_ids[0][1]}: move")
        click_entity(page, first_enemy + targets[0])
        expect(options(page).and_(page.locator(".chosen")).last).to_have_text(f"Enemy {targets[0]}")
        click_entity(page, first_unit + 2)
        expect_prompt(page, "Unit 2: move")
        page.keyboard.press(["Space", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"][moves[1]])
        page.get_by_role("button", name="Accept the advice").click()
        expect_step(page, steps + 1)
        status, output = game.stop(signal.SIGINT)
        expect(page.get_by_role("dialog")).to_contain_text("The game has ended")
    assert (status, output.splitlines()[-1]) == (0, f"Recorded {steps + 1} steps to {trace}")
    assert recorded(trace, "attack")[-1] == [[target] for target in targets]
    assert recorded(trace, "move")[-1] == [[move] for move in moves]


def test_targets_in_a_table_and_continuous_values_at_a_phones_width(page, trace):
    page.set_viewport_size(PHONE)
    with playing("--env", own("Gallery"), "--mode", "turn-based", "--record", trace) as game:
        open_game(page, game)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        click_entity(page, 2)
        expect_prompt(page, "Gunner 0: lean")
        page.get_by_role("slider", name="x").fill("-0.5")
        page.get_by_role("spinbutton", name="far").fill("40")
        press_button(page, "End turn")
        expect(figure(page, "Reward")).to_have_text("1")
        click_entity(page, 3)  # It is masked, so the default stays: the same duck again.
        press_button(page, "End turn")
        expect(figure(page, "Return")).to_have_text("2")
        page.get_by_role("slider", name="x").press("End")
        page.keyboard.press("Enter")
        expect_step(page, 3)
        game.stop()
    assert recorded(trace, "shoot") == [[[1]], [[0]], [[1]]]
    assert recorded(trace, "lean") == [[[-0.5, 40]], [[0, 1]], [[float(np.float32(2 / 3)), 1]]]


def test_changed_keys_and_given_orders_outlast_a_reload_and_a_second_tab(new_page, trace):
    page, second = new_page(), new_page()
    with playing("--env", own("Walkers"), "--record", trace) as game:
        open_game(page, game)
        left, right = page.locator(".key").nth(0), page.locator(".key").nth(2)
        expect(left.locator("kbd")).to_have_text(["←", "A"])
        press_button(page, "Change keys")
        right.click()
        page.keyboard.press("Enter")  # It is reserved.
        page.keyboard.press("KeyA")
        press_button(page, "Done")
        page.keyboard.press("KeyA")
        expect_prompt(page, f"{MARKUP} 1: {MARKUP}")

        page.reload()
        expect_prompt(page, f"{MARKUP} 1: {MARKUP}")
        expect(left.locator("kbd")).to_have_text(["←"])
        expect(right.locator("kbd")).to_have_text(["A"])

        open_game(second, game)
        second.keyboard.press("ArrowLeft")
        expect_step(second, 1)
        page.bring_to_front()
        press_button(page, "Play here")
        expect_step(page, 1)
        expect(second.get_by_role("dialog")).to_contain_text("open in another tab")

        press_button(page, "Change keys")
        press_button(page, "Restore defaults")
        page.keyboard.press("Shift+KeyA")
        expect_step(page, 2)
        assert game.stop(signal.SIGTERM)[1].endswith(f"Recorded 2 steps to {trace}\n")
    assert recorded(trace, MARKUP) == [[[2], [0]], [[0], [0]]]


def test_an_exception_shows_as_text_on_the_page_and_in_the_terminal(page, trace):
    advised = ["--agent", own("Guide"), "--advise", "--record", trace]
    with playing("--env", own("Walkers"), "--kwargs", '{"fails_at": 2}', *advised) as game:
        open_game(page, game)
        expect(figure(page, "Value")).to_have_text("1.5")
        expect(options(page).locator(".note")).to_have_text(["75.0%", "25.0%", "0.0%", "masked"])
        expect(page.locator(".key").nth(3)).to_be_disabled()
        page.keyboard.press("Digit1")
        expect(page.get_by_role("status")).to_contain_text("not allowed now")
        page.get_by_label("render()").click()
        expect(page.get_by_role("status")).to_contain_text("Walkers has no render method")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(f"RuntimeError: tripped over {MARKUP}")
        assert page.locator("img").count() == 0
        page.keyboard.press("Enter")
        expect(figure(page, "Episode")).to_have_text("2")
        expect(page.get_by_role("alert")).to_be_hidden()
        page.keyboard.press("Enter")
        expect_step(page, 1)
        status, output = game.stop()
    assert status == 1
    assert "play_games.py" in output
    assert f"RuntimeError: tripped over {MARKUP}" in output
    assert recorded(trace, MARKUP) == [[[0], [2]]] * 2
    with Trace.load(trace) as played:
        assert [sample.logits for sample in played.samples] == [None, None], "a person played"


def test_watching_an_agent_records_its_probabilities_and_value(page, trace):
    with playing("--env", own("Walkers"), "--agent", own("Guide"), "--record", trace) as game:
        open_game(page, game)
        page.get_by_label("steps/s").fill("20")
        page.keyboard.press("Enter")
        let_steps_pass(page, 2)
        page.keyboard.press("Space")
        expect_prompt(page, "Paused")
        expect(page.get_by_label("steps/s")).to_have_value("20")
        steps = int(figure(page, "Step").inner_text()) + 1
        press_button(page, "Step")
        expect_step(page, steps)
        game.stop()
    with Trace.load(trace) as played:
        [episode] = played.episodes(include_incomplete=True)
    probabilities = np.array([[0.75, 0.25, 0, 0], [0.125, 0.25, 0.625, 0]] * steps)
    assert np.exp(episode.logits[MARKUP].as_array()) == pytest.approx(probabilities)
    assert np.exp(episode.logprobs[MARKUP].as_array()).ravel() == pytest.approx(
        [0.75, 0.625] * steps
    )
    assert episode.values.tolist() == [1.5] * steps


def test_switches_show_the_games_own_picture_and_start_the_clock(page):
    twin = MineSweeper()
    twin.reseed(0)
    twin.reset()
    with playing("--env", "MineSweeper") as game:
        open_game(page, game)
        page.get_by_label("render()").click()
        expect(page.locator("canvas.picture")).to_be_visible()
        row = page.locator("canvas.picture").evaluate(
            "canvas => [...canvas.getContext('2d').getImageData(0, 100, canvas.width, 1).data]"
        )
        assert np.array_equal(np.reshape(row, (-1, 4))[:, :3], twin.render()[100])
        page.get_by_label("Mode").select_option("Real time")
        expect_prompt(page, "Paused")
        page.locator(".key", has_text="Defuse Mines").click()
        let_steps_pass(page, 2)
