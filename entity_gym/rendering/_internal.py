"""What the rest of Entity Gym may use of `rendering`, beside its public names."""

from entity_gym.rendering._image import describe_styles
from entity_gym.rendering._sprites import (
    bounds_of_points,
    features_by_type,
    is_visible,
    position_features,
    visible_sprites,
    widened,
)
from entity_gym.rendering._terminal import say, warn
from entity_gym.rendering._text import (
    describe_dimensions,
    describe_entities,
    describe_spaces,
    named_numbers,
    number,
    table,
)
