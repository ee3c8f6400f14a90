"""What the rest of Entity Gym may use of `rendering`, beside its public names."""

from entity_gym.rendering._episodes import (
    bounds_of_episode,
    observation_to_draw,
    observations_of_episode,
    require_declared_widths,
    require_spaces,
)
from entity_gym.rendering._legend import describe_legend, legend_of
from entity_gym.rendering._maps import Map
from entity_gym.rendering._palette import Colour
from entity_gym.rendering._places import placed_types, shown_types
from entity_gym.rendering._scene import (
    Board,
    Scene,
    Sprite,
    is_visible,
    number,
    points_of,
    scene_of,
    visible_sprites,
)
from entity_gym.rendering._terminal import say, warn
from entity_gym.rendering._text import (
    describe_dimensions,
    describe_entities,
    describe_spaces,
    named_features,
    named_numbers,
    table,
)
from entity_gym.rendering._view import fitted_bounds, widened
