import pytest

from tests.teammates import Teammate, git


@pytest.fixture(scope="session")
def remote(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    git(folder, "init", "--bare", "--initial-branch=main")
    return folder


def teammate(name, tmp_path_factory, remote):
    home = tmp_path_factory.mktemp(name)
    person = Teammate(
        home,
        name,
        MEMORY_MIRROR_REMOTE=str(remote),
        MEMORY_MIRROR_AUTO_MEMORY_DIR=str(home / "projects"),
    )
    yield person
    person.server.stop()


@pytest.fixture(scope="session")
def ada(tmp_path_factory, remote, cached_model):
    yield from teammate("Ada", tmp_path_factory, remote)


@pytest.fixture(scope="session")
def bo(tmp_path_factory, remote, cached_model):
    yield from teammate("Bo", tmp_path_factory, remote)
