"""The plugin as it is installed: its source, and the files generated from the server's registry."""

import hashlib
import json
import shutil
from functools import cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from memory_server.api import Tool, load_plugins
from plugin_bridge.openclaw.options import Options

PLUGIN_ID = "memdock"
SOURCE = Path(__file__).parent / "plugin"


def is_offered(tool: Tool) -> bool:
    """Tell whether the plugin offers a tool. An agent does not set the rules it runs under."""
    return tool.profile != "full" and tool.short_name != "keystones_set"


def _listed(tool: Tool) -> dict[str, Any]:
    """Describe a tool without its `agent_id`, since OpenClaw says which agent calls."""
    fields = {k: v for k, v in tool.schema["properties"].items() if k != "agent_id"}
    parameters = tool.schema | {"properties": fields}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


@cache
def plugin_files() -> dict[str, str]:
    """Build the plugin's files, each text by its path."""
    operations = chain(*load_plugins().hook.memdock_operations())
    offered = (each for each in operations if isinstance(each, Tool) and is_offered(each))
    tools = sorted(offered, key=lambda tool: tool.name)
    about = {"version": version("memdock"), "description": "Long-term memory from a Memdock server"}
    options = Options.model_json_schema() | {"additionalProperties": False}
    generated = {
        "package.json": {
            "name": PLUGIN_ID,
            **about,
            "private": True,
            "type": "module",
            "openclaw": {"extensions": ["./index.js"]},
        },
        "openclaw.plugin.json": {
            "id": PLUGIN_ID,
            "name": "Memdock",
            **about,
            "kind": ["memory", "context-engine"],  # with two kinds it loads in neither slot too
            "activation": {"onStartup": True},
            "skills": ["./skills"],
            "contracts": {"tools": [tool.name for tool in tools]},
            "toolMetadata": {tool.name: {"profiles": ["coding", "messaging"]} for tool in tools},
            "configSchema": options,
        },
        "tools.json": [_listed(tool) for tool in tools],
    }
    source = (path for pattern in ("*.js", "*.md") for path in SOURCE.rglob(pattern))
    files = {path.relative_to(SOURCE).as_posix(): path.read_text("utf-8") for path in source}
    files |= {name: json.dumps(value, indent=2) + "\n" for name, value in generated.items()}
    return dict(sorted(files.items()))


def bundle_hash(files: dict[str, str]) -> str:
    """Hash the plugin's files, as deploy.js does too."""
    joined = "".join(f"{name}\0{files[name]}\0" for name in sorted(files))
    return hashlib.sha256(joined.encode()).hexdigest()


def is_current(folder: Path) -> bool:
    paths = (path for path in folder.rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return found == {name: text.encode() for name, text in plugin_files().items()}


def write_plugin(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)  # OpenClaw refuses a plugin that others can write
    for name, text in plugin_files().items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(text.encode())
