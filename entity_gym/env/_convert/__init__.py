"""From `Observation` objects to a batch, and from a batch of actions to `Action` objects."""

from entity_gym.env._convert.batching import Batcher, in_env
from entity_gym.env._convert.columns import bool_array, float_array
from entity_gym.env._convert.decoding import decode_actions
from entity_gym.env._convert.encoding import encode_actions, encode_probabilities
from entity_gym.env._convert.mask_batching import ActionIds
from entity_gym.env._convert.single_decoding import action_index_to_actions, whole_answer
from entity_gym.env._convert.unbatching import observations_of
