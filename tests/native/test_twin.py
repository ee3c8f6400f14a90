"""A game in C and its twin in Python give the same batches, whatever the order of the calls."""

import pickle
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pytest

from entity_gym import env as api
from entity_gym import random_actions
from entity_gym.native import NativeEnv
from tests.native.support import HERE, needs_compiler, quickly_compiled

pytestmark = needs_compiler
ORES = np.array([0.5, 2, 16], np.float32)
TYPES = {"Own": ["health", "x"], "Foe": ["health", "x"], "Ore": ["value"]}


@dataclass
class Unit:
    owner: int
    health: int
    x: float = 0


class Raid(api.MultiAgentEnvironment):
    num_players = 3

    def obs_space(self):
        return api.ObsSpace(["clock", "player"], {k: api.Entity(v) for k, v in TYPES.items()})

    def action_space(self):
        return {
            "spawn": api.GlobalCategoricalActionSpace(["none", "one", "four"]),
            "tax": api.GlobalContinuousActionSpace(["rate"], [0], [1]),
            "stance": api.CategoricalActionSpace(["rest", "heal"]),
            "move": api.ContinuousActionSpace(["forth", "back"], [0, -1], [2, 0]),
            "aim": api.SelectEntityActionSpace(),
        }

    def reset(self):
        self.clock, self.units = 0, []
        for player in range(3):
            self.spawn(player)
        return [self.observe(p, 0, {"clock": -1} if p == 1 else {}) for p in range(3)]

    def spawn(self, owner):
        self.units.append(Unit(owner, 1 + len(self.units) % 2))

    def sides(self, player):
        return [[u for u in self.units if (u.owner == player) == own] for own in (True, False)]

    def act(self, actions):
        rewards, metrics = [0] * 3, []
        for player, chosen in enumerate(actions):
            own, foes = self.sides(player)
            if "tax" in chosen:
                rewards[player] += float(chosen["tax"].values[0] > 0.5)
            for i, values in enumerate(chosen["move"].values if "move" in chosen else []):
                own[i].health += int(chosen["stance"].indices[i]) * (i == 1)
                own[i].x = values[self.clock % 2]
            for i, (kind, row) in enumerate(chosen["aim"].actees if "aim" in chosen else []):
                if kind == "Foe":
                    foes[row].health -= 1
                else:
                    rewards[player] += (i + 1) * ORES[row]
        self.units = [unit for unit in self.units if unit.health > 0]
        self.clock += 1
        for player, chosen in enumerate(actions):
            for _ in range(chosen["spawn"].index ** 2 if "spawn" in chosen else 0):
                self.spawn(player)
            metrics.append({"units": len(self.units)})
        return [self.observe(p, rewards[p], metrics[p]) for p in range(3)]

    def observe(self, player, reward, metrics):
        (own, foes), ores = self.sides(player), ORES[: self.clock % 4, None]
        features = {"Own": [[u.health, u.x] for u in own], "Foe": [[u.health, u.x] for u in foes]}
        features["Ore"] = ores
        aimers, targets = range(len(own) - 1, -1, -2), range(len(foes) + len(ores))
        aims = [[i in (0, len(foes)) or (i + row) % 3 > 0 for i in targets] for row in aimers]
        stances = [[i % 2 == 1, True] for i in range(len(own))] if self.clock == 3 and own else None
        actions = {
            "spawn": api.GlobalCategoricalActionMask([True, True, False] if len(own) > 4 else None),
            "stance": api.CategoricalActionMask(actor_types=["Own"], mask=stances),
            "move": api.ContinuousActionMask(actor_types=["Own"]),
            "aim": api.SelectEntityActionMask(
                actor_ids=[("Own", row) for row in aimers],
                actee_types=["Foe", "Ore"],
                mask=np.array(aims, bool) if len(own) > 1 else None,
            ),
        }
        if (self.clock + player) % 3:
            actions["tax"] = api.GlobalContinuousActionMask()
        visible = [unit.health <= 2 for unit in foes]
        return api.Observation(
            features=features,
            ids={name: [(name, i) for i in range(len(rows))] for name, rows in features.items()},
            global_features=[self.clock, player],
            visible={} if all(visible) else {"Foe": visible},
            actions=actions,
            reward=reward,
            done=not own or self.clock >= 7,
            truncated=bool(own) and self.clock >= 7,
            metrics=metrics,
        )


def some(rng, names):
    return [names[i] for i in rng.permutation(len(names))[: rng.integers(len(names) + 1)]]


def random_filter(rng):
    kept = [
        name
        for name in map(str, rng.permutation(list(TYPES)))
        if name == "Own" or rng.random() < 0.7
    ]
    entities = {name: api.Entity(some(rng, TYPES[name])) for name in kept}
    return api.ObsSpace(some(rng, ["clock", "player"]), entities)


def parts_of(batch):
    mask = batch.action_masks["aim"]
    return [batch.final, mask.mask, mask.actees, batch.features["Own"], batch.done[1:], batch[:1]]


def on_the_cpu(threads=1):
    return partial(NativeEnv, quickly_compiled(HERE / "raid.c"), ores=ORES, threads=threads)


def compare(create, seed, calls, processes=0, **options):
    rng = np.random.default_rng(seed)
    vec = create(5, **options)
    if processes:
        vec = api.ParallelEnvList.hosting(
            lambda shard: create(**asdict(shard)), 5, processes, **options
        )
    with vec, api.EnvList(Raid, 5, **options) as twin:
        assert (vec.obs_space(), vec.action_space()) == (twin.obs_space(), twin.action_space())
        batch, kept, ends = vec.reset(), [], 0
        assert batch == twin.reset()
        for _ in range(calls):
            actions, draw = random_actions(batch, vec.action_space(), rng), rng.integers(20)
            actions["move"] = actions["move"] * 1.5  # Beyond the bounds.
            games = len(vec) // 3
            if draw == 0:
                call = "reset", random_filter(rng)
            elif draw == 1:
                call = "resize", int(rng.integers(2, 12))
            elif draw in (2, 3):
                call = "reset_where", (rng.random(games) < 0.5).repeat(3)
            else:
                call = ("act", actions, *[random_filter(rng)] * int(draw < 7))
            if draw == 7 and not processes:
                states = {game: vec.get_state(game) for game in range(games)}
                vec.act(actions)
                assert vec.set_state(states).features == batch.features
            if draw == 8:
                vec.send(actions)
                batch = vec.recv()
            else:
                batch = getattr(vec, call[0])(*call[1:])
            assert batch == getattr(twin, call[0])(*call[1:])
            ends += batch.final is not None
            part = parts_of(batch)[rng.integers(6)]
            kept.append((part, pickle.dumps(part)))
    assert ends > calls / 20
    assert all(pickle.dumps(part) == before for part, before in kept)


@pytest.mark.parametrize(
    "options",
    [{}, {"threads": 2, "autoreset": False}, {"threads": 3, "strict": True}, {"processes": 2}],
    ids=str,
)
def test_any_sequence_of_calls(options):
    options = dict(options)
    compare(on_the_cpu(options.pop("threads", 1)), 0, 150, **options)
