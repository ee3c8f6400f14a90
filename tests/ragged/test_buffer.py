"""Our buffers against plain lists and, where it is installed, against ragged-buffer."""

import copy
import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entity_gym import ragged
from entity_gym.ragged import _numpy_buffer as ours
from tests.support.batches import floats, rows

DTYPES = {"RaggedBufferF32": np.float32, "RaggedBufferI64": np.int64, "RaggedBufferBool": bool}
lengths = st.lists(st.integers(0, 3), max_size=5)
slices = st.builds(
    slice, st.none() | st.integers(0, 2), st.none() | st.integers(2, 4), st.just(None)
)
needs_native = pytest.mark.skipif(not find_spec("ragged_buffer"), reason="needs ragged-buffer")


def build(module, name, sizes, width, first=0):
    values = (first + np.arange(sum(sizes) * width)).reshape(sum(sizes), width) % 7
    return getattr(module, name).from_flattened(values.astype(DTYPES[name]), np.int64(sizes))


def describe(buffer):
    sizes = buffer.size0(), buffer.size2(), buffer.items(), len(buffer)
    return type(buffer).__name__, buffer.as_array().dtype, rows(buffer), sizes


def agree(operation):
    import ragged_buffer

    assert describe(operation(ours)) == describe(operation(ragged_buffer))


@needs_native
@given(
    st.sampled_from(list(DTYPES)),
    st.integers(0, 3),
    st.lists(st.tuples(st.integers(0, 9), lengths)),
)
def test_growing_agrees_with_ragged_buffer(name, width, steps):
    def grow(module):
        buffer = getattr(module, name)(width)
        for number, (kind, sizes) in enumerate(steps):
            other = build(module, name, sizes, width, number)
            if kind == 0:
                buffer.clear()
            elif kind == 1:
                buffer.push_empty()
            elif kind == 2:
                original, buffer = buffer, buffer.clone()
                original.extend(other)
            elif kind < 6:
                buffer.push(other.as_array())
            else:
                buffer.extend(other)
        return buffer

    agree(grow)


@needs_native
@given(st.sampled_from(list(DTYPES)), lengths.filter(len), st.integers(1, 3), st.data())
def test_reading_agrees_with_ragged_buffer(name, sizes, width, data):
    index = np.array(data.draw(st.lists(st.integers(0, len(sizes) - 1))), np.int64)
    three = (slice(0, data.draw(st.integers(0, len(sizes)))), data.draw(slices), slice(0, width, 2))
    for read in (
        lambda b: b[index],
        lambda b: b[len(sizes) - 1],
        lambda b: b[three].materialize(),
        lambda b: b.indices(0),
        lambda b: b.indices(1),
        lambda b: b.flat_indices(),
        lambda b: b.from_array(np.stack([b.as_array()] * 2)),
    ):
        agree(lambda module, read=read: read(build(module, name, sizes, width)))


@needs_native
@given(st.sampled_from(list(DTYPES)[:2]), lengths.filter(len), st.integers(1, 3))
def test_combining_agrees_with_ragged_buffer(name, sizes, width):
    for combine in (
        lambda m, a, b, one: a + b,
        lambda m, a, b, one: a * b * 2 + 1,
        lambda m, a, b, one: a + one,
        lambda m, a, b, one: one * a,
        lambda m, a, b, one: m.cat([a, one]),
        lambda m, a, b, one: m.cat([a, one, b], dim=1),
        lambda m, a, b, one: m.cat([a, b, one], dim=2),
    ):

        def run(module, combine=combine):
            shapes = (sizes, 0), (sizes, 3), ([1] * len(sizes), 5)
            return combine(module, *[build(module, name, s, width, first) for s, first in shapes])

        agree(run)


@given(
    lengths, slices | st.builds(slice, st.integers(-4, 4), st.integers(-4, 4), st.integers(1, 3))
)
def test_slices_follow_python(sizes, part):
    buffer = build(ours, "RaggedBufferI64", sizes, 3)
    expected = [[row[part] for row in sequence[part]] for sequence in rows(buffer)[part]]
    assert rows(buffer[part, part, part]) == expected


def test_buffers_share_nothing_that_can_change():
    values = np.ones((2, 1), np.float32)
    buffer = ragged.RaggedBufferF32.from_flattened(values, np.int64([2]))
    buffer.extend(floats([[2]]))
    buffer.extend(floats([[3]]))
    clone = buffer.clone()
    values[:] = buffer.as_array()[:] = buffer.size1()[:] = 9
    clone.extend(floats([[4]]))
    buffer.extend(floats([[5]]))
    assert rows(buffer) == [[[1], [1]], [[2]], [[3]], [[5]]]
    buffer.clear()
    buffer.extend(floats([[6]]))
    assert clone == floats([[1], [1]], [[2]], [[3]], [[4]]) != buffer
    assert pickle.loads(pickle.dumps(clone)) == copy.deepcopy(clone) == clone
    assert (clone.size1(0), clone.items(), len(clone)) == (2, 5, 5)


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda b: b.push(np.zeros((1, 2))), TypeError),
        (lambda b: b.push(np.zeros((1, 3), np.float32)), ValueError),
        (lambda b: b.extend(type(b)(3)), ValueError),
        (lambda b: b.extend(ours.RaggedBufferI64(2)), TypeError),
        (lambda b: b.from_flattened(b.as_array(), np.int64([4])), ValueError),
        (lambda b: b.from_flattened(b.as_array(), np.int64([4, -1])), ValueError),
        (lambda b: b + build(ours, "RaggedBufferF32", [3, 0], 2), ValueError),
        (lambda b: b.size1(2), ValueError),
        (lambda b: b[2], IndexError),
        (lambda b: b[np.array([True, False])], TypeError),
        (lambda b: ours.cat([]), ValueError),
    ],
)
def test_misuse_is_refused(misuse, error):
    buffer = build(ours, "RaggedBufferF32", [2, 1], 2)
    with pytest.raises(error):
        misuse(buffer)
    assert buffer == build(ours, "RaggedBufferF32", [2, 1], 2)


def test_the_choice_of_backend():
    def backend(choice):
        code = "import entity_gym.ragged as r; print(r.RaggedBufferF32.__module__)"
        environment = {**os.environ, "ENTITY_GYM_RAGGED": choice}
        result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        return (result.stdout + result.stderr).decode()

    installed = find_spec("ragged_buffer") is not None
    assert "entity_gym" in backend("numpy")
    assert ("entity_gym" in backend("")) != installed
    assert ("builtins" if installed else 'needs the extra "ragged"') in backend("native")
    assert 'must be "numpy" or "native", got "rust"' in backend("rust")
