import json
import subprocess
import tomllib

import pytest

from plugin_bridge.hooks.events import EVENTS
from tests.mcp_client import over_stdio

THEIR_HOOK = {"hooks": [{"type": "command", "command": "say done"}]}
THEIR_SERVER = {"command": "other", "env": {"TOKEN": "their-secret"}}
FILES = {
    "claude-code": {
        ".claude.json": json.dumps(
            {"mcpServers": {"other": THEIR_SERVER}, "name": "Zoë"}, indent=4, ensure_ascii=False
        ),
        ".claude/settings.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}, indent=2),
    },
    "cursor": {
        ".cursor/mcp.json": json.dumps({"mcpServers": {"other": THEIR_SERVER}}, indent=2),
        ".cursor/hooks.json": json.dumps(
            {"version": 1, "hooks": {"afterFileEdit": [{"command": "format"}]}}, indent=2
        ),
    },
    "gemini": {
        ".gemini/settings.json": json.dumps({"mcpServers": {"other": THEIR_SERVER}}, indent=2)
    },
    "codex": {
        ".codex/config.toml": '# mine\nmodel = "m"  # why\n\n[mcp_servers.other]\n'
        'command = "other"\nenv = { TOKEN = "their-secret" }\n\n[tui]\nanimations = false'
    },
}


class Home:
    def __init__(self, server, path):
        self.server, self.path = server, path
        moved = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), "")
        self.variables = {"HOME": str(path), **moved}

    def setup(self, *arguments, **options):
        return self.server.cli("setup", *arguments, **self.variables | options)

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_bytes(text.encode() + b"\n")

    def files(self):
        found = (path for path in self.path.rglob("*") if path.is_file())
        return {str(path.relative_to(self.path)): path.read_bytes().decode() for path in found}

    def hooks(self):
        return json.loads(self.files()[".claude/settings.json"])["hooks"]


@pytest.fixture
def home(server, tmp_path):
    return Home(server, tmp_path)


@pytest.mark.parametrize("program", FILES)
def test_set_up_works_repeats_and_is_undone_to_the_byte(server, home, namespace, program):
    home.write(FILES[program])
    before = home.files()
    options = ["--namespace", namespace]
    shown = home.setup(program, *options, stdin="y\n").stdout
    assert "Capture is on" in shown and "their-secret" not in shown

    files = home.files()
    assert server.owner_token not in str(files)
    assert str(files).count(f"-m plugin_bridge.hooks {program} ") == len(EVENTS[program])
    assert any(name.endswith("skills/memdock/SKILL.md") for name in files)
    text = files[next(iter(FILES[program]))]
    config = tomllib.loads(text) if program == "codex" else json.loads(text)
    servers = config["mcp_servers" if program == "codex" else "mcpServers"]
    assert servers["other"] == THEIR_SERVER
    command = [servers["memdock"]["command"], *servers["memdock"]["args"]]
    with over_stdio(server, command=command, MEMORY_DATA_DIR=str(home.path / "no")) as session:
        session.call("memory_write", content=f"Set up for {program} today.")
    assert server.contents(namespace=namespace) == [f"Set up for {program} today."]

    assert home.setup(program, *options).stdout == "Nothing to change.\n"
    home.setup(program, "--undo", "--yes")
    assert home.files() == before


def test_nothing_changes_without_consent(home):
    assert "Create" in home.setup("codex", "--dry-run").stdout
    assert home.setup("claude-code", stdin="n\n", check=False).returncode == 1
    assert home.files() == {}


@pytest.mark.parametrize("text", ['{"hooks": {}} // mine', "[]", '{"hooks": {"Stop": 3}}'])
def test_one_unreadable_file_stops_every_change(home, text):
    home.write({".claude/settings.json": text})
    before = home.files()
    done = home.setup("claude-code", "--capture", "--yes", check=False)
    assert done.returncode == 1 and "settings.json" in done.stderr
    assert home.files() == before


def test_a_linked_file_keeps_its_link_mode_text_and_the_users_additions(home):
    ours = '"memdock": {"command": "old", "env": {"A": "b"}}'
    home.write({"dots/claude.json": '\ufeff{"cut": "\\ud83d", "mcpServers": {' + ours + "}}"})
    real, link = home.path / "dots/claude.json", home.path / ".claude.json"
    real.chmod(0o640)
    link.symlink_to(real)
    home.setup("claude-code", "--yes")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    config = json.loads(real.read_text())
    assert config["cut"] == "\ud83d" and config["mcpServers"]["memdock"]["env"] == {"A": "b"}
    assert "mcp" in config["mcpServers"]["memdock"]["args"]
    real.write_text(json.dumps({"mcpServers": config["mcpServers"]}))
    home.setup("claude-code", "--undo", "--yes")
    assert json.loads(link.read_text()) == {}


def test_the_hooks_store_turns_and_recall_them_in_a_later_session(server, home, namespace):
    namespace += " $(date) 'x'"
    home.setup("claude-code", "--capture", "--yes")
    home.setup("claude-code", "--namespace", namespace, "--yes")

    def fire(name, session, **fields):
        ((hook,),) = [group["hooks"] for group in home.hooks()[name]]
        event = json.dumps({"hook_event_name": name, "session_id": session, **fields})
        return subprocess.check_output(
            hook["command"], shell=True, input=event, text=True, env={"MEMDOCK_HOOK_SECONDS": "60"}
        )

    said, reply = "Our staging database listens on port 5544.", "Noted, staging is on 5544."
    assert fire("UserPromptSubmit", "one", prompt=said) == ""
    assert fire("Stop", "one", last_assistant_message=reply) == ""
    asked = "Which port does the staging database use?"
    context = json.loads(fire("UserPromptSubmit", "two", prompt=asked))["hookSpecificOutput"]
    assert said in context["additionalContext"] and asked not in context["additionalContext"]
    assert server.contents(namespace=namespace) == [said, reply, asked]

    home.setup("claude-code", "--no-capture", "--yes")
    assert set(home.files()) == {".claude.json", ".claude/skills/memdock/SKILL.md"}


def test_the_first_releases_hooks_are_replaced_in_place(home):
    old = {
        "type": "command",
        "command": "python -P -m memory_server hook claude-code",
        "timeout": 9,
    }
    both = {"hooks": [old, *THEIR_HOOK["hooks"]]}
    home.write({".claude/settings.json": json.dumps({"hooks": {"Stop": [both]}})})
    home.setup("claude-code", "--yes")
    ((ours, theirs),) = [group["hooks"] for group in home.hooks()["Stop"]]
    assert "plugin_bridge.hooks" in ours["command"] and ours["timeout"] == 9
    home.setup("claude-code", "--no-capture", "--yes")
    assert home.hooks() == {"Stop": [{"hooks": [theirs]}]}


def test_a_failing_hook_does_not_block_the_prompt(server):
    done = server.cli("hook", "claude-code", stdin="not json", check=False)
    assert (done.returncode, done.stdout) == (1, "")  # 2 would block it


def test_set_up_offers_to_import_what_it_finds(home, server, namespace):
    said = {
        "type": "user",
        "cwd": "/src/shop",
        "sessionId": "s",
        "message": {"content": "Use pnpm"},
    }
    (home.path / ".claude/projects").mkdir(parents=True)
    home.write({".claude/projects/-src-shop/s.jsonl": json.dumps(said)})
    output = home.setup("claude-code", "--yes", "--namespace", namespace).stdout
    assert f"memdock import {home.path / '.claude'} --namespace={namespace}" in output
    assert server.contents(namespace=namespace) == []
    home.setup("claude-code", "--undo", "--yes")
    home.setup("claude-code", "--namespace", namespace, stdin="y\ny\n")
    assert server.contents(namespace=namespace) == ["Use pnpm"]
