"""A game whose replay is easy to predict, and a reader of pages."""

import json
import re
import zlib
from base64 import b64decode

import numpy as np

from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Environment,
    EnvList,
    Grid,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.serialization import SampleRecordingVecEnv, Trace
from tests.serialization.support import floats, integers

HUNTER, DEER, HIDDEN_FOX, CLOCK = range(4)


class Hunt(Environment):
    """The hunter walks along y = 0, and the fox hides. Each step of episode n pays n."""

    episode = -1

    def obs_space(self):
        return ObsSpace(
            ["time"],
            {
                "Hunter": Entity(["x", "y"]),
                "Prey": Entity(["x", "y", "kind"], categories={"kind": ["deer", "fox"]}),
            },
            {"land": Grid(["tile"], 6, 4, {"tile": ["ground", "water"]})},
        )

    def action_space(self):
        return {
            "walk": CategoricalActionSpace(["stay", "back", "on"]),
            "aim": SelectEntityActionSpace(),
        }

    def reset(self):
        self.episode += 1
        self.time = 0
        return self.observe()

    def act(self, actions):
        self.time += 1
        return self.observe()

    def observe(self):
        land = np.zeros((4, 6, 1), np.uint8)
        land[3, 1] = 1
        return Observation(
            global_features=[self.time],
            features={"Hunter": [[self.time, 0]], "Prey": [[4, 0, 0], [5, 3, 1]]},
            visible={"Prey": [True, False]},
            grids={"land": land},
            actions={
                "walk": CategoricalActionMask(None, ["Hunter"], [[True, False, True]]),
                "aim": SelectEntityActionMask(None, ["Hunter"], ["Prey"], mask=[[True, False]]),
            },
            reward=self.episode if self.time else 0,
            done=self.time == 3,
        )


def record_hunt(path, steps, game=Hunt, with_logits=True, **options):
    """The hunter walks on, with a chance of 3/4, and aims at the deer. Its value is step / 4."""
    actions = {"walk": integers([[2]], [1]), "aim": integers([[0]], [1])}
    probs = {"walk": floats([[np.log(0.75)]], [1])}
    # The mask is not applied to these, and those of "aim" are padded.
    logits = {"walk": floats([[0, 5, np.log(3)]], [1]), "aim": floats([[1, 1, -np.inf]], [1])}
    with SampleRecordingVecEnv(EnvList(game, 1), path, **options) as vec:
        vec.reset()
        for step in range(steps):
            vec.act(actions, None, probs, logits if with_logits else None, [step / 4])
    return Trace.load(path)


def recording_in(html):
    return json.loads(re.search(r'id="recording">(.*?)</script>', html)[1])


def episodes_in(html):
    return {episode["number"]: episode for game in recording_in(html)["games"] for episode in game}


def steps_of(episode):
    return list(map(json.loads, zlib.decompress(b64decode(episode["packedSteps"])).splitlines()))
