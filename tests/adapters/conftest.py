import sys

import pytest


@pytest.fixture(autouse=True)
def _one_torch_thread():
    """Seeded training gives the same result only with the same number of threads."""
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
