"""A replay, opened from its file or in a notebook's output."""

import pytest

pytest.importorskip("playwright")

from playwright.sync_api import expect

from entity_gym import make_vec
from entity_gym.env import (
    Entity,
    Environment,
    EnvList,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    Grid,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
)
from entity_gym.registry import registered_names
from entity_gym.viewer import Replay
from tests.browser.support import LAPTOP, PHONE, click_entity, point_of
from tests.cli.test_commands import run
from tests.serialization.support import record
from tests.viewer.support import DEER, HIDDEN_FOX, HUNTER, record_hunt

# The colours of the palette's "ground" and "water", and of the selected actor's line.
GROUND, WATER, INK = [52, 58, 70], [44, 92, 148], [240, 240, 240]


def show(page, replay, path):
    replay.save(path)
    page.goto(path.as_uri())
    page.wait_for_selector(".reward")


def colour_at(page, x, y):
    """Of the board, at a point of the window."""
    read = """(canvas, [x, y]) => {
        const { left, top } = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -Math.floor(x - left), -Math.floor(y - top));
        return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    }"""
    return page.locator("canvas").first.evaluate(read, [x, y])


@pytest.fixture
def hunt(page, tmp_path):
    """Three episodes and the start of a fourth, as the command writes them."""
    record_hunt(tmp_path / "hunt", 10, env_name="Hunt")
    run("replay", str(tmp_path / "hunt"), "--html", str(tmp_path / "hunt.html"))
    page.context.set_offline(True)
    page.goto((tmp_path / "hunt.html").as_uri())
    page.wait_for_selector(".reward")
    return page


def test_stepping_through_episodes(hunt):
    where, time = hunt.locator(".where"), hunt.locator(".global dd")
    rows = hunt.locator("button.episode")
    expect(rows.locator("span:last-child")).to_have_text(["6", "3", "0", "3"])
    expect(rows.last).to_contain_text("1 so far")
    expect(hunt.locator(".status")).to_have_text("Episode 2 · return 6")
    start = point_of(hunt, HUNTER)
    for key, step in [("ArrowRight", 1), ("End", 3), ("ArrowRight", 3), ("ArrowLeft", 2)]:
        hunt.keyboard.press(key)
        expect(where).to_have_text("Final" if step == 3 else f"Step {step}")
        expect(time).to_have_text(str(step))
    assert point_of(hunt, HUNTER)["x"] == pytest.approx(
        (start["x"] + point_of(hunt, DEER)["x"]) / 2
    )
    rows.nth(1).click()
    expect(hunt.locator("output")).to_have_text(["1", "0.75"])
    hunt.get_by_role("slider").fill("1")
    hunt.keyboard.press("ArrowRight")  # The slider has the focus, and must not move twice.
    expect(where).to_have_text("Step 2")
    expect(hunt.locator("output")).to_have_text(["1", "1.25"])
    hunt.locator(".value svg").click(position={"x": 2, "y": 10})
    expect(where).to_have_text("Step 0")


def test_playing_follows_the_clock_and_the_speed(page, tmp_path):
    page.clock.install(time=0)
    show(page, Replay(record(make_vec("MoveToOrigin", 1), tmp_path / "t", 32)), tmp_path / "t.html")
    page.clock.pause_at(3600)
    page.get_by_label("Speed").select_option("2")
    page.get_by_label("Play", exact=True).click()
    page.clock.run_for(1250)
    expect(page.locator(".where")).to_have_text("Step 2")
    page.keyboard.press("Space")
    page.clock.run_for(1000)
    expect(page.locator(".where")).to_have_text("Step 2")
    page.get_by_label("Speed").select_option("120")
    page.get_by_label("Play", exact=True).click()
    page.clock.run_for(400)
    expect(page.locator(".where")).to_have_text("Final")
    expect(page.get_by_label("Play", exact=True)).to_be_visible()


def test_clicks_show_features_and_probabilities(hunt):
    inspector = hunt.locator(".inspector")
    click_entity(hunt, DEER)
    expect(inspector.locator("h2, dt, dd")).to_have_text(
        ["Prey 0", "x", "4", "y", "0", "kind", "deer"]
    )
    click_entity(hunt, HUNTER)
    options = ["stay25.0%", "backmasked", "on75.0%", "Prey 0100.0%", "Prey 1masked"]
    expect(inspector.locator(".option")).to_have_text(options)
    expect(inspector.locator(".chosen .label")).to_have_text(["on", "Prey 0"])
    hunt.keyboard.press("ArrowRight")
    expect(inspector.locator("dd")).to_have_text(["1", "0"])


def test_the_board_has_the_map_the_choice_and_a_switch_for_hidden_entities(hunt):
    hunter, deer, fox = (point_of(hunt, index) for index in (HUNTER, DEER, HIDDEN_FOX))
    cell = (deer["x"] - hunter["x"]) / 4
    assert fox == pytest.approx({"x": hunter["x"] + 5 * cell, "y": hunter["y"] - 3 * cell})
    assert colour_at(hunt, hunter["x"] + cell, fox["y"]) == WATER
    assert colour_at(hunt, hunter["x"] + cell, hunter["y"] - cell) == GROUND
    assert colour_at(hunt, hunter["x"] + 2 * cell, hunter["y"]) == INK
    assert sum(GROUND) < sum(colour_at(hunt, **fox)) < 0.7 * sum(colour_at(hunt, **deer))
    hunt.get_by_label("Tables").check()
    expect(hunt.locator("tr.dimmed")).to_contain_text("fox")
    hunt.get_by_label("Hidden entities").uncheck()
    assert colour_at(hunt, **fox) == GROUND
    expect(hunt.locator("tbody th")).to_have_text(["Hunter 0", "Prey 0"])
    expect(hunt.locator(".inspector .masked .label").last).to_have_text("Hidden entity")


def test_choosing_a_player_keeps_the_game_and_the_step(page, tmp_path):
    trace = record(make_vec("Skirmish", 2, backend="python", seed=0), tmp_path / "t", 3)
    show(page, Replay(trace, 2), tmp_path / "t.html")
    page.keyboard.press("ArrowRight")
    page.get_by_label("Player").select_option("Player 1")
    expect(page.locator(".status")).to_contain_text("Episode 3")
    expect(page.locator(".where")).to_have_text("Step 1")


class Knockout(MultiAgentEnvironment):
    """Player 0 is out after one step, and player 1 after three."""

    num_players = 2

    def obs_space(self):
        return ObsSpace(global_features=["step"])

    def action_space(self):
        return {}

    def reset(self):
        self.steps = -1
        return self.act([])

    def act(self, actions):
        self.steps += 1
        return [
            Observation(global_features=[self.steps], reward=0, done=self.steps >= end)
            for end in (1, 3)
        ]


def test_a_player_who_goes_on_is_shown_at_the_step_where_another_ended(page, tmp_path):
    show(page, Replay(record(EnvList(Knockout, 1), tmp_path / "t", 3), 0), tmp_path / "t.html")
    page.keyboard.press("End")
    page.get_by_label("Player").select_option("Player 1")
    expect(page.locator(".status")).to_contain_text("Episode 1")
    expect(page.locator(".where, .global dd")).to_have_text(["Step 1", "1"])


MARKUP = '</script><!--<img src=x onerror="alert(1)">{0}&amp;é'


class Awkward(Environment):
    def obs_space(self):
        entity = Entity(["x", "y", MARKUP], categories={MARKUP: [MARKUP]})
        screen = Grid(["r", "g", "b"], 1, 2)
        return ObsSpace(["a", "b", "c"], {MARKUP: entity}, {"screen": screen})

    def action_space(self):
        return {MARKUP: GlobalCategoricalActionSpace([MARKUP])}

    def reset(self):
        return self.act(None)

    def act(self, actions):
        return Observation(
            global_features=[float("nan"), float("-inf"), 2**24],
            features={MARKUP: [[0, 0, 0], [float("nan"), 0, 7]]},
            grids={"screen": [[[0, 0, 0]], [[200, 100, 50]]]},
            actions={MARKUP: GlobalCategoricalActionMask()},
            reward=float("inf"),
            done=False,
        )


def test_names_stay_text_and_odd_numbers_show(page, tmp_path):
    trace = record(EnvList(Awkward, 1), tmp_path / "t", 2, env_name=MARKUP)
    show(page, Replay(trace), tmp_path / "t.html")
    click_entity(page, 0)
    assert page.title() == MARKUP
    expect(page.locator("h1, .global h3, .global .label")).to_have_text([MARKUP] * 3)
    expect(page.locator(".inspector dd").last).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".global dd")).to_have_text(["NaN", "-∞", "16777216"])
    expect(page.locator("output")).to_have_text("∞")
    # An entity without a position is not lost, and an index out of range shows as its number.
    expect(page.locator("tbody td")).to_have_text(["NaN", "0", "7"])
    board = page.locator("canvas").bounding_box()
    assert colour_at(page, board["x"] + board["width"] / 2, board["y"] + 20) == [200, 100, 50]


def test_the_page_may_load_nothing(hunt, problems):
    assert hunt.evaluate("fetch('data:,').then(() => 'loaded', () => 'refused')") == "refused"
    assert "Content Security Policy" in problems[0]
    problems.clear()


def test_a_notebook_shows_an_episode_in_a_sandbox(page, tmp_path):
    replay = Replay(record_hunt(tmp_path / "t", 6, env_name=MARKUP), 1)
    page.set_content(replay._repr_html_())
    frame = page.frame_locator("iframe")
    frame.get_by_label("Next step").click()
    expect(frame.locator("h1, .status, .where")).to_have_text(
        [MARKUP, "Episode 1 · return 3", "Step 1"]
    )
    assert page.evaluate("document.querySelector('iframe').contentDocument") is None


def test_every_example_shows_its_entities_at_both_widths(page, tmp_path):
    for name in registered_names():
        trace = record(make_vec(name, 1, seed=0), tmp_path / name, 2)
        page.set_viewport_size(LAPTOP)
        show(page, Replay(trace, 0), tmp_path / f"{name}.html")
        page.set_viewport_size(PHONE)
        features = trace.samples[0].obs.features
        count = sum(rows.size1(0) for kind, rows in features.items() if kind != "__global__")
        look = """(viewer, count) => [
            [...Array(count).keys()].filter(
                (i) => !viewer.pointOf(i) && !viewer.querySelector(`tr[data-entity="${i}"]`)),
            document.documentElement.scrollWidth]"""
        missing, width = page.locator("entity-viewer").evaluate(look, count)
        assert (name, missing, width) == (name, [], PHONE["width"])
