"""MiniGrid and MinAtar for the last release, which has neither their names nor grids."""

import gymnasium

from entity_gym.adapters.gymnasium import from_gymnasium


class ShortSeeds(gymnasium.Wrapper):
    """The release hands out seeds of 64 bits, which MinAtar refuses."""

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=None if seed is None else seed % 2**32, options=options)


def red_blue_doors(**kwargs):
    from minigrid.wrappers import ImgObsWrapper

    return from_gymnasium(ImgObsWrapper(gymnasium.make("MiniGrid-RedBlueDoors-6x6-v0", **kwargs)))


def breakout(**kwargs):
    from minatar.gym import register_envs

    if "MinAtar/Breakout-v1" not in gymnasium.registry:
        register_envs()
    return from_gymnasium(ShortSeeds(gymnasium.make("MinAtar/Breakout-v1", **kwargs)))
