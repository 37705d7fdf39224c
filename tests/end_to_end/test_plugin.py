"""Runs the plugin's JavaScript tests on the files that set-up installs."""

import shutil
import subprocess
from pathlib import Path

import pytest

from plugin_bridge.openclaw.bundle import write_plugin
from tests.end_to_end.gateway import offline_env


@pytest.mark.parametrize("name", ["turns", "fleet"])
def test_plugin(name, path_with_openclaw, tmp_path):
    write_plugin(tmp_path / "plugin")
    env = offline_env(tmp_path, path_with_openclaw) | {
        "PLUGIN_DIR": str(tmp_path / "plugin"),
        "SCRATCH_DIR": str(tmp_path),
        "OPENCLAW_PROGRAM": shutil.which("openclaw", path=path_with_openclaw),
    }
    command = ["node", "--test", Path(__file__).with_name(f"{name}.test.mjs")]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
