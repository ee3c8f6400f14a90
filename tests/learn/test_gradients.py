"""The gradients that the trainer works out itself, against torch's own."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.learn._pairs import _SIDE, _Lookup
from entity_gym.learn._rows import Rows
from tests.learn.support import generator

#: A gradient may come in any layout: that of a plain sum has strides of 0.
LOSSES = [
    lambda x: x.sum(),
    lambda x: (x * torch.randn(x.shape, generator=generator())).sum(),
    lambda x: torch.cat([x, x], dim=1).T.contiguous().cumsum(0).square().sum(),
]


def assert_same_gradient(ours, plain, shape, loss):
    found = []
    for function in ours, plain:
        given = torch.randn(shape, generator=generator()).requires_grad_()
        result = function(given)
        found.append((result, *torch.autograd.grad(loss(result), given)))
    torch.testing.assert_close(*found, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("lengths", [[0, 3, 0, 1, 5, 0], [0, 0], [2]])
def test_the_sum_of_each_slot(lengths, loss):
    rows = Rows(torch.zeros(sum(lengths)), torch.tensor(lengths))

    def plain(values):
        return torch.stack([part.sum(0) for part in values.split(lengths)])

    assert_same_gradient(rows.sum, plain, (len(rows), 4), loss)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("count", [0, 1, 2000])
def test_the_lookup_in_the_largest_table(count, loss):
    size = 2 * _SIDE**2
    cells = torch.randint(size, (count,), generator=generator())
    assert_same_gradient(lambda t: _Lookup.apply(t, cells), lambda t: t[cells], (size, 4), loss)
