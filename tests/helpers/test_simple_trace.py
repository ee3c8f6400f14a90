import pytest

from entity_gym import simple_trace


@pytest.fixture
def tracer(monkeypatch):
    """Its clock advances by one second each time that it is read."""
    monkeypatch.setattr(simple_trace, "perf_counter", iter(range(100)).__next__)
    return simple_trace.Tracer()


def test_self_times_of_spans_with_similar_names(tracer):
    with tracer.span("step"), tracer.span("inner"):
        assert tracer.stack == "step.inner"
    with tracer.span("step_env"):
        pass
    totals = {"step": 3, "step.inner": 1, "step_env": 1}
    assert tracer.finish() == totals | {"step[self]": 2, "step.inner[self]": 1, "step_env[self]": 1}
    assert tracer.finish() == {}


def test_an_exception_closes_spans(tracer):
    def fail():
        with tracer.span("outer"):
            tracer.start("inner")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert tracer.finish()["outer.inner"] == 1


def test_unbalanced_spans(tracer):
    tracer.start("a")
    for call in (lambda: tracer.end("b"), tracer.finish):
        with pytest.raises(AssertionError, match='"a"'):
            call()
