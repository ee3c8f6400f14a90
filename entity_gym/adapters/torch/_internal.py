"""What the rest of Entity Gym may use of `adapters.torch`, beside its public names."""

from entity_gym.adapters.torch._tensors import Device, mapped, moved, tensor
