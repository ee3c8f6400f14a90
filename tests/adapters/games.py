"""Games and helpers for the tests of the adapters."""

import numpy as np

from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    ContinuousActionMask,
    ContinuousActionSpace,
    Entity,
    Environment,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionMask,
    GlobalContinuousActionSpace,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)

#: Slots enough for each example with its default arguments.
EXAMPLE_PLACES = {
    "MoveToOrigin": 1,
    "CherryPick": {"Cherry": 32, "Player": 1},
    "PickMatchingBalls": {"Ball": 32, "Player": 1},
    "Minefield": {"Vehicle": 1, "Mine": 10, "Target": 1},
    "MultiSnake": {"SnakeHead": 2, "SnakeBody": 20, "Food": 2},
    "MultiArmedBandit": 0,
    "NotHotdog": 1,
    "Xor": 2,
    "Count": {"Player": 1, "Bean": 9},
    "FloorIsLava": {"Lava": 7, "HighGround": 1, "Player": 1},
    "MineSweeper": {"Mine": 5, "Robot": 2, "Orbital Cannon": 0},
    "RockPaperScissors": 1,
    "TreasureHunt": 5,
    "ReachTarget": 1,
    "Recall": 1,
}


class Jumble(Environment):
    """Every kind of action, on random entities. An entity's id is also its first feature."""

    def __init__(self, hide=0.3, most=4):
        self.hide, self.most = hide, most
        self.received = None
        self.closed = False

    def obs_space(self):
        return ObsSpace(["g"], {"A": Entity(["id", "x", "y"]), "B": Entity(["id"])})

    def action_space(self):
        return {
            "move": CategoricalActionSpace(["a", "b", "c"]),
            "pick": SelectEntityActionSpace(),
            "push": ContinuousActionSpace(["u", "v"], [-1, -2], [1, 2]),
            "vote": GlobalCategoricalActionSpace(["no", "yes"]),
            "tune": GlobalContinuousActionSpace(["w"], [-1], [1]),
        }

    def reset(self):
        return self.observe(False)

    def act(self, actions):
        self.received = actions
        return self.observe(self.rng.random() < 0.2)

    def close(self):
        self.closed = True

    def observe(self, done):
        rng = self.rng
        ids = {
            name: rng.sample(range(first, first + 99), rng.randint(0, self.most))
            for name, first in (("A", 100), ("B", 200))
        }
        everyone = ids["A"] + ids["B"]
        movers, pickers, pushers = (self.some(everyone, 2) for _ in range(3))
        # At most two actors of a type, so that two slots are enough with a rule.
        allowed = {*self.some(ids["A"], 2), *self.some(ids["B"], 2)}
        movers, pickers, pushers = (
            [i for i in g if i in allowed] for g in (movers, pickers, pushers)
        )
        targets = self.some(everyone, 5)
        actions = {
            "move": CategoricalActionMask(movers, None, self.maybe_mask(len(movers), 3)),
            "push": ContinuousActionMask(pushers),
            "vote": GlobalCategoricalActionMask(self.maybe_mask(1, 2)),
            "tune": GlobalContinuousActionMask(),
        }
        if targets:
            pairs = self.maybe_mask(len(pickers), len(targets))
            actions["pick"] = SelectEntityActionMask(pickers, None, None, targets, pairs)
        return Observation(
            features={
                "A": [(i, rng.random(), rng.random()) for i in ids["A"]],
                "B": [(i,) for i in ids["B"]],
            },
            ids=ids,
            visible={n: [rng.random() >= self.hide for _ in each] for n, each in ids.items()},
            global_features=[rng.random()],
            actions={name: mask for name, mask in actions.items() if rng.random() < 0.85},
            reward=rng.random(),
            done=done,
            truncated=done and rng.random() < 0.5,
        )

    def some(self, ids, most):
        return self.rng.sample(ids, self.rng.randint(0, min(most, len(ids))))

    def maybe_mask(self, rows, choices):
        if self.rng.random() < 0.4:
            return None
        mask = self.np_rng.random((rows, choices)) < 0.5
        mask[np.arange(rows), self.np_rng.integers(choices, size=rows)] = True
        return mask


class Countdown(Environment):
    """Shows one Tick for each step taken. Step n pays n. "stop" ends it, and so does the limit."""

    def __init__(self, limit=3):
        self.limit = limit
        self.closed = False

    def obs_space(self):
        return ObsSpace(["draw"], {"Tick": Entity(["step"])})

    def action_space(self):
        return {"go": GlobalCategoricalActionSpace(["on", "stop"])}

    def reset(self):
        self.step, self.draw = 0, self.rng.random()
        return self.observe(False)

    def act(self, actions):
        self.step += 1
        return self.observe(actions["go"].label == "stop")

    def close(self):
        self.closed = True

    def observe(self, stopped):
        cut_off = self.step == self.limit and not stopped
        return Observation(
            features={"Tick": [(step + 1,) for step in range(self.step)]},
            global_features=[self.draw],
            actions={"go": GlobalCategoricalActionMask()},
            metrics={"step": self.step},
            reward=self.step,
            done=stopped or cut_off,
            truncated=cut_off,
        )


class Knockout(MultiAgentEnvironment):
    """Step n pays n. Player 0 is out after one step, 1 after three, and 2 is cut off after four.

    Player 1 is not on turn in the first step.
    """

    num_players = 3
    closed = False

    def obs_space(self):
        return ObsSpace(entities={"Me": Entity(["player", "step"])})

    def action_space(self):
        return {"say": CategoricalActionSpace(["a", "b", "c"])}

    def reset(self):
        self.step = 0
        return self.observe()

    def act(self, actions):
        self.step += 1
        self.said = ["".join(each["say"].labels) for each in actions]
        return self.observe()

    def close(self):
        self.closed = True

    def observe(self):
        return [
            Observation(
                features={"Me": [(player, self.step)]},
                actions={} if (player, self.step) == (1, 0) else {"say": CategoricalActionMask()},
                reward=self.step,
                done=self.step >= last_step,
                truncated=player == 2 and self.step >= last_step,
            )
            for player, last_step in enumerate([1, 3, 4])
        ]
