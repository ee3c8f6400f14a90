from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

MOTLEY = str(Path(__file__).with_name("motley.c"))
needs_extra = pytest.mark.skipif(
    not all(map(find_spec, ["ziglang", "nvidia", "cuda"])), reason="needs the extra cuda"
)


def small_game(top="", setup="", step="", value="state->steps", render=""):
    """The source of a game with one entity, whose one feature is `value`."""
    return f"""
#include "entity_gym.h"
typedef struct {{ int steps; float kept; const float *pointer; }} State;
{top}
void setup(eg_setup *setup) {{
    eg_state_size(setup, sizeof(State));
    EG_ENTITY(setup, 0, "Thing", "value");
    eg_max_entities(setup, 0, 1);
    {setup}
}}
void reset(eg_game *game) {{ *(State *)game->state = (State){{0}}; }}
void step(eg_game *game) {{
    State *state = game->state;
    state->steps++;
    {step}
}}
void observe(const eg_game *game, int player, eg_obs *obs) {{
    const State *state = game->state;
    EG_ROW(obs, 0, {value});
}}
void render(const eg_game *game, uint8_t *rgb, int size) {{ {render} }}
EG_EXPORT(.setup = setup, .reset = reset, .step = step, .observe = observe, .render = render)
"""


def values_of(batch):
    """What each `small_game` shows."""
    return batch.features["Thing"].flatten().tolist()


def assert_same_dense(actual, expected, tolerance=0):
    """`final` counts only where an episode ended, and a metric only if it has values."""

    def comparable(batch, slots):
        fields = batch._replace(final=None, metrics={}).to("cpu")._asdict()
        # A ragged batch knows whether any game gave these, but not which.
        gave = {key: fields.pop(key) for key in ("gave_visible", "gave_masks")}
        found = {(k, n): flags[slots].any() for k in gave for n, flags in gave[k].items()}
        for key, field in fields.items():
            named = field if isinstance(field, dict) else {"": field}
            found |= {(key, n): each[slots] for n, each in named.items() if each is not None}
        return found | {name: m.cpu() for name, m in batch.metrics.items() if m[0]}

    ended = expected.ended.cpu()
    for left, right, slots in (
        (actual, expected, slice(None)),
        (actual.final, expected.final, ended),
    ):
        torch.testing.assert_close(
            comparable(left, slots), comparable(right, slots), rtol=tolerance, atol=tolerance
        )
