import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def path_with_openclaw():
    script = Path(__file__).parents[2] / "scripts" / "install-openclaw"
    folders = subprocess.run([script], stdout=subprocess.PIPE, text=True, check=True).stdout
    return folders.strip() + os.pathsep + os.environ["PATH"]
