import numpy as np
import pytest

torch = pytest.importorskip("torch")

from entity_gym import make_vec, random_actions
from entity_gym.adapters.padding import Padding
from entity_gym.adapters.torch import packed_tensors, padded_tensors, ragged_actions
from entity_gym.env import EnvList
from entity_gym.errors import InvalidAction
from entity_gym.ragged import RaggedBufferF32, _numpy_buffer
from tests.adapters.games import Jumble


@pytest.fixture
def vec():
    return EnvList(Jumble, 6, seed=0)


def leaves(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [
        leaf
        for each in (value.values() if isinstance(value, dict) else value)
        for leaf in leaves(each)
    ]


def test_packed_tensors_hold_each_environments_rows(vec):
    batch = vec.act(random_actions(vec.reset(), vec.action_space(), np.random.default_rng(0)))
    tensors, masks = packed_tensors(batch), batch.action_masks
    expected = {
        "features": batch.features,
        "visible": batch.visible,
        "actors": {name: mask.actors for name, mask in masks.items()},
        "actees": {"pick": masks["pick"].actees},
        "masks": {n: m.mask for n, m in masks.items() if getattr(m, "mask", None) is not None},
    }
    for field, buffers in expected.items():
        assert list(getattr(tensors, field)) == list(buffers) != []
        for name, (values, offsets) in getattr(tensors, field).items():
            assert (len(offsets), offsets[-1]) == (7, len(values))
            for env in range(6):
                rows = values[offsets[env] : offsets[env + 1]].numpy()
                np.testing.assert_array_equal(rows, buffers[name][env].as_array(), strict=True)
    for field in ("reward", "done", "truncated"):
        np.testing.assert_array_equal(getattr(tensors, field), getattr(batch, field), strict=True)


def test_nothing_is_copied_on_the_cpu(vec):
    batch = vec.reset()
    padded = Padding(vec.obs_space(), vec.action_space(), 4).pad(batch)
    tensors = padded_tensors(padded, "cpu")
    assert tensors.global_features.data_ptr() == padded.global_features.ctypes.data
    for field in ("features", "present", "actors", "masks"):
        pointers = {name: each.data_ptr() for name, each in getattr(tensors, field).items()}
        assert pointers == {name: each.ctypes.data for name, each in getattr(padded, field).items()}
    first, second = packed_tensors(batch), packed_tensors(batch, "cpu")
    assert first.reward.data_ptr() == batch.reward.ctypes.data
    # ragged-buffer hands out nothing but copies.
    shared = first.features["A"].values.data_ptr() == second.features["A"].values.data_ptr()
    assert shared == (RaggedBufferF32 is _numpy_buffer.RaggedBufferF32)


def test_indices_that_batches_share_are_copied():
    vec = make_vec("Xor", 2)
    packed_tensors(vec.reset()).actors["output"].values.zero_()
    assert vec.reset().action_masks["output"].actors.as_array().tolist() == [[2], [2]]


def test_every_tensor_goes_to_the_device(vec):
    batch = vec.reset()
    padded = Padding(vec.obs_space(), vec.action_space()).pad(batch)
    for convert, source in ((packed_tensors, batch), (padded_tensors, padded)):
        for tensors in (convert(source, "meta"), convert(source).to("meta")):
            assert {leaf.device.type for leaf in leaves(tensors)} == {"meta"}


def test_tensors_become_actions(vec):
    batch = vec.reset()
    expected = random_actions(batch, vec.action_space(), np.random.default_rng(0))
    tensors = {name: torch.from_numpy(each.as_array()) for name, each in expected.items()}
    tensors["move"] = tensors["move"][:, 0].int()
    tensors["push"] = tensors["push"].double().requires_grad_()
    actions = ragged_actions(batch, tensors)
    tensors["vote"] += 5
    assert actions == expected
    assert len(vec.act(actions)) == 6


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("output", [0, 1, 0], r"each of its 2 actors, got shape \(3,\)"),
        ("output", [0.0, 0.9], "needs integers"),
        ("outpt", [0, 1], 'unknown action "outpt"'),
    ],
)
def test_wrong_tensors_are_refused(name, values, message):
    with pytest.raises(InvalidAction, match=message):
        ragged_actions(make_vec("Xor", 2).reset(), {name: torch.tensor(values)})
