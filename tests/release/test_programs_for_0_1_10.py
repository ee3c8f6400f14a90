"""Things that programs for 0.1.10 do, beyond calling the documented methods."""

import copy
import importlib
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest

from entity_gym.env import (
    AddMetricsWrapper,
    CategoricalActionMask,
    Entity,
    Environment,
    EnvList,
    GlobalCategoricalAction,
    Metric,
    ObsSpace,
    SelectEntityActionMask,
    ValidatingEnv,
    VecObs,
    action_index_to_actions,
)
from entity_gym.errors import InvalidState
from entity_gym.examples import ENV_REGISTRY, CherryPick, Minefield, MineSweeper, Xor
from tests.support.batches import choices, rollout, rows
from tests.support.games import (
    MOVE,
    PICK,
    SPACE,
    Counter,
    Scripted,
    events,
    movers,
    obs,
)


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "env.common": "Features EntityID EntityName ActionName",
        "env.action": "ActionSpace ActionMask Action SelectEntityActionSpace",
        "env.environment": "Entity ObsSpace Observation Environment Features CategoricalAction",
        "env.vec_env": "VecEnv VecActionMask Metric batch_obs empty_ragged_f32 empty_ragged_i64",
        "env.env_list": "EnvList action_index_to_actions VecEnv batch_obs",
        "env.parallel_env_list": "ParallelEnvList",
        "env.validator": "ValidatingEnv",
        "env.add_metrics_wrapper": "AddMetricsWrapper",
        "runner": "CliRunner Agent print_env print_obs",
    }.items(),
)
def test_import_paths(module, names):
    assert set(names.split()) <= set(vars(importlib.import_module(f"entity_gym.{module}")))


class OldWrapper(Environment):
    def __init__(self, env=None):
        self.env = env or MineSweeper()
        self.env.owner = self

    def obs_space(self):
        return self.env.obs_space()

    def action_space(self):
        return self.env.action_space()

    def reset(self):
        return self.env.reset()

    def act(self, actions):
        return self.env.act(actions)


def test_copies_of_a_template_play_different_games():
    template = OldWrapper()
    template.reset()
    boards = rows(EnvList(lambda: copy.deepcopy(template), 4).reset().features["Mine"])
    assert len(set(map(str, boards))) == 4


def test_a_seed_reaches_through_a_wrapper_without_reseed():
    first, again, other = (EnvList(OldWrapper, 2, seed).reset() for seed in (0, 0, 1))
    assert first == again != other


def test_a_wrapper_that_passes_attributes_on_shows_the_inner_rng():
    class Passing(OldWrapper):
        def __getattr__(self, name):
            return getattr(self.env, name)

    env = Passing()
    assert env.rng is env.env.rng


def test_envs_and_last_obs_can_be_written_to(tmp_path):
    vec = EnvList(lambda: Scripted([[movers(1)]]), 2)
    vec.reset()
    vec.envs[1] = Scripted([[movers(2, ids={"A": ["p", "q"]})]], log=tmp_path)
    vec.last_obs[1] = vec.envs[1].reset()
    vec.act({"Move": choices([0], [1, 2])})
    assert events(tmp_path, 0)[0]["Move"].actors == ["p", "q"]
    vec.last_obs = [movers(0), movers(0)]
    assert vec.act({}).features["A"].size1().tolist() == [1, 2]
    vec.envs.append(Scripted([[movers(3)]]))
    with pytest.raises(InvalidState, match="envs now holds 3"):
        vec.act({})
    assert vec.reset().features["A"].size1().tolist() == [1, 2, 3]


def test_last_obs_decodes_as_the_filtered_batch_does():
    shown = obs(2, 1, actions={"Pick": SelectEntityActionMask(actor_types=["B"])})
    vec, wanted = (
        EnvList(lambda: Scripted([[shown]], actions=PICK), 1),
        ObsSpace([], {"B": Entity([])}),
    )
    vec.reset(wanted)
    for space in (wanted, SPACE):
        decoded = action_index_to_actions(space, PICK, {"Pick": choices([0])}, vec.last_obs[0])
        assert decoded["Pick"].actees == [("B", 0)]


def test_decoding_takes_only_the_actions_given():
    shown = obs(1, actions={"Move": CategoricalActionMask(), "Pick": SelectEntityActionMask()})
    assert list(action_index_to_actions(SPACE, MOVE | PICK, {"Move": choices([0])}, shown)) == [
        "Move"
    ]


def test_an_env_list_can_be_pickled_in_mid_episode():
    vec = EnvList(lambda: Counter(5), 1, seed=0)
    vec.reset()
    twin = pickle.loads(pickle.dumps(vec))
    assert twin.resize(2) == vec.resize(2)


def test_track_metrics_sees_every_batch():
    class Extra(AddMetricsWrapper):
        def track_metrics(self, obs):
            obs.metrics["types"] = Metric(len(self.entity_types))
            return super().track_metrics(obs)

    batches = rollout(Extra(EnvList(Counter, 1)), 2)
    assert [(b.metrics["types"].count, b.metrics["step"].sum) for b in batches] == [
        (2, 0),
        (2, 1),
        (2, 2),
    ]


def test_a_wrapper_keeps_the_filter_that_is_in_force():
    vec = EnvList(Counter, 1)
    vec.reset(ObsSpace(entities={"A": Entity([])}))
    assert list(AddMetricsWrapper(vec).act({"Move": choices([0])}).features) == ["A"]


def test_a_batch_can_be_subclassed_and_replaced():
    @dataclass
    class Tagged(VecObs):
        tag: str

    batch = Tagged({}, {}, {}, np.zeros(2, np.float32), np.zeros(2, bool), {}, "mine")
    assert (batch.tag, batch.env_ids.tolist()) == ("mine", [0, 1])
    shorter = replace(batch, reward=batch.reward[:1], done=batch.done[:1])
    assert (len(shorter.truncated), len(shorter.env_ids)) == (1, 1)


def test_stale_flags_in_a_last_observation_are_dropped():
    vec = EnvList(lambda: Scripted([[obs(), obs(done=True, visible={"A": [True]}), obs()]]), 1)
    assert rollout(vec, 1)[-1].final.visible == {}


def test_subclasses_of_examples_may_override_any_method():
    class Shaped(Xor):
        def reset(self):
            return self.reset_filter(obs_space=self.obs_space())

        def act_filter(self, action, obs_filter):
            shown = super().act_filter(action=action, obs_filter=obs_filter)
            shown.reward = 7
            return shown

    class Scaled(Minefield):
        def observe(self, obs_filter, done=False):
            shown = super().observe(obs_filter, done)
            shown.features["Target"] *= 0 * len(obs_filter.entities)
            return shown

    assert Shaped().act({"output": GlobalCategoricalAction(0, "0")}).reward == 7
    assert rollout(EnvList(Shaped, 1), 1)[-1].reward.tolist() == [7]
    assert rows(EnvList(Scaled, 1).reset().features["Target"]) == [[[0, 0]]]


def test_the_arguments_of_an_example_can_change_between_episodes():
    env = CherryPick(2)
    env.num_cherries = 5
    assert len(env.reset().ids["Cherry"]) == 5


@pytest.mark.parametrize("cls", ENV_REGISTRY.values())
def test_examples_work_with_a_numpy_generator_as_rng(cls):
    env = cls()
    env.rng = np.random.default_rng(0)
    assert len(rollout(EnvList(lambda: ValidatingEnv(env), 1), 5)) == 6
