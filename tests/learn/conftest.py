from tests.adapters.conftest import _one_torch_thread  # noqa: F401
