import pytest

from fleet.store.database import open_database
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """Where an empty hub database of each kind is."""
    if request.param == "sqlite":
        return str(tmp_path / "hub.sqlite")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def engine(database):
    with open_database(database) as engine:
        yield engine
