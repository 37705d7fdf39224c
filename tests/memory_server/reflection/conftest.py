import pytest

from tests.reflecting import Agent


@pytest.fixture
def agent(server):
    return Agent(server)
