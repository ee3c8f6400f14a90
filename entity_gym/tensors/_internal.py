"""What the rest of Entity Gym may use of `tensors`, beside its public names."""

from entity_gym.tensors._batch import check_before_reading
from entity_gym.tensors._unpadding import ActorCells
