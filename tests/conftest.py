import pytest
from hypothesis import settings

import edge  # noqa: F401 (first, so that onnxruntime starts without telemetry)
from tests.support.needs import need_data

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of measured data sets."""
    return need_data()
