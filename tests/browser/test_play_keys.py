"""The default keys of a game in the browser, keys that are held, and the clock."""

import pytest

from entity_gym.env import CategoricalActionSpace, ContinuousActionSpace
from entity_gym.viewer._live.clock import Clock
from entity_gym.viewer._live.controls import controls_of
from entity_gym.viewer._live.held_keys import HeldKeys, Press
from entity_gym.viewer._live.labels import resting_choice


def default_keys(*spaces):
    """For each control, its keys without their prefixes."""
    keys = ["+".join(control.keys) for control in controls_of(dict(enumerate(spaces)))]
    return " ".join(keys).replace("Arrow", "").replace("Key", "").replace("Digit", "")


@pytest.mark.parametrize(
    ("actions", "keys"),
    [
        (["Up,Down,Left,Right,Defuse Mines"], "Up+W Down+S Left+A Right+D 1"),
        (["nothing,worker", "stay,moveUp,moveDown"], "1 2 Space Up+W Down+S"),
        (["none,up,left", "hold,left,right", "hold,fire"], "1 Up Left 2 A D 3 Space"),
        (["100% right,10% right,10% left,100% left"], "Right D A Left"),
        (["n,ne,e,s,w"], "Up+W E Right+D Down+S Left+A"),
        (["D,E"], "1 2"),
        (["0,1,many"], "0 1 2"),
    ],
)
def test_choices_get_keys_from_their_labels(actions, keys):
    assert default_keys(*(CategoricalActionSpace(each.split(",")) for each in actions)) == keys


def test_each_end_of_a_dimension_gets_a_key():
    space = ContinuousActionSpace(["thrust_x", "dy", "aim", "fire", "flap"], [-1] * 5, [1] * 5)
    assert default_keys(space) == "Left Right Down Up D A 1 Space 2 3"


def test_no_key_works_two_controls():
    labels = ["up", "north", "Up", "left", "fire", "jump", "3", *map(str, range(10, 60))]
    controls = controls_of({name: CategoricalActionSpace(labels) for name in "abcd"})
    keys = [key for control in controls for key in control.keys]
    assert len(keys) == len(set(keys)) > 36


@pytest.mark.parametrize(
    ("labels", "resting"),
    [
        (["go", "NO-OP"], 1),
        (["forward", "Do nothing"], 1),
        (["fire", "no fire"], 1),
        (["on", "off"], 1),
        (["household", "passage"], None),
    ],
)
def test_the_choice_that_does_nothing(labels, resting):
    assert resting_choice(labels) == resting


def test_a_held_key_acts_until_it_is_released_and_a_tap_acts_once():
    keys, held, tapped = HeldKeys(), Press(0, False), Press(1, False)
    keys.press(held)
    keys.step_taken()
    keys.press(tapped)
    keys.release(tapped.control)
    assert keys.acting() == [held, tapped]
    keys.step_taken()
    assert keys.acting() == [held]
    keys.release(held.control)
    assert keys.acting() == []


def ticks_until(clock, now, end, lateness):
    ticks = 0
    while (now := now + clock.seconds_left(now) + lateness) < end:
        clock.tick(now)
        ticks += 1
    return ticks


def test_late_ticks_do_not_add_up():
    assert ticks_until(Clock(30), 0, 100.03, lateness=0.02) == 3000


def test_the_clock_makes_up_for_a_quarter_of_a_second_at_most():
    clock = Clock(100)
    clock.seconds_left(0)
    assert ticks_until(clock, 60, 60.005, lateness=0) == 1 + 25
    clock.stop()
    assert clock.seconds_left(120) == pytest.approx(0.01)
