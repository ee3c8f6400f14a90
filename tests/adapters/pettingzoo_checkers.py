"""PettingZoo's checkers. Where pygame is installed, their module imports a deprecated one."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "The old environment creation API", DeprecationWarning)
    from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test

__all__ = ["api_test", "parallel_api_test", "parallel_seed_test"]
