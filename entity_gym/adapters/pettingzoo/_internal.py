"""What the registry loads by name, beside the public names."""

from entity_gym.adapters.pettingzoo._by_name import factory_named
