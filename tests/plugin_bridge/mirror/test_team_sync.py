import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from dotenv import dotenv_values

from tests.server import eventually
from tests.teammates import Teammate, git

STEPS = "Deploy steps\n\nBuild the image\n\nRun the tests\n\nTell the channel"


def exchange(ada, bo):
    for person in (ada, bo, ada, bo):
        person.sync()
    assert ada.files() == bo.files()
    assert git(ada.folder, "rev-parse", "HEAD") == git(bo.folder, "rev-parse", "HEAD")


def test_two_servers_converge_after_concurrent_adds_edits_and_deletes(ada, bo):
    names = ("fields", "deleted", "twice", "rescued", "renamed", "purged")
    ids = {name: ada.write(f"The memory that is {name}", tags=["old", "kept"]) for name in names}
    steps = ada.write(STEPS)
    exchange(ada, bo)
    assert bo.read(steps)["metadata"]["author"] == "Ada" and steps in bo.recall("deploy steps")

    added = [ada.write("Ada adds the VPN address"), bo.write("Bo adds the printer's name")]
    ada.update(steps, content=STEPS.replace("the image", "both images"))
    bo.edit(steps, "the channel", "the whole team")
    ada.update(ids["fields"], weight=0.8, metadata={"tags": ["kept", "ada"]})
    bo.update(ids["fields"], status="confirmed", metadata={"tags": ["old", "kept", "bo"]})
    bo.edit(ids["deleted"], "status: active", "status: deleted")
    for name in ("twice", "rescued"):
        ada.delete(ids[name])
    bo.delete(ids["twice"])
    ada.file_of(ids["renamed"]).rename(ada.folder / "a better name.md")
    ada.purge(ids["purged"])
    for name in ("rescued", "renamed", "purged"):
        bo.update(ids[name], content=f"Bo rewrote what is {name}")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda person: person.tool("sync"), (ada, bo)))
    exchange(ada, bo)

    for person in (ada, bo):
        assert all(map(person.has, added))
        assert person.read(steps)["content"] == STEPS.replace("the image", "both images").replace(
            "the channel", "the whole team"
        )
        both = person.read(ids["fields"])
        assert (both["weight"], both["status"]) == (0.8, "confirmed")
        assert sorted(both["metadata"]["tags"]) == ["ada", "bo", "kept"]
        for name in ("rescued", "renamed"):
            assert person.read(ids[name])["content"] == f"Bo rewrote what is {name}"
        assert not any(person.has(ids[name]) for name in ("deleted", "twice", "purged"))
        assert not person.tool("review")["proposals"]
    assert "Bo rewrote" in ada.files()["a better name.md"]

    for name in ("twice", "purged"):
        bo.tool("manage", op="restore", memory_id=ids[name])
    exchange(ada, bo)
    assert ada.has(ids["twice"]) and not ada.has(ids["purged"])
    assert "Bo rewrote what is purged" in ada.server.contents()


@pytest.mark.parametrize(
    ("choice", "days"),
    [("keep_current", ["Tuesday"]), ("keep_other", ["Friday"]), (None, ["Tuesday", "Friday"])],
)
def test_both_versions_of_a_text_are_kept_until_someone_decides(ada, bo, choice, days):
    memory = ada.write(f"Review {choice} is on Monday", title="Review day")
    exchange(ada, bo)
    ada.edit(memory, "Monday", "Tuesday")
    bo.edit(memory, "Monday", "Friday")
    exchange(ada, bo)
    assert all(day in ada.file_of(memory).read_text() for day in ("Tuesday", "Friday"))
    assert bo.sync()["conflicts"] == len(bo.proposals("mirror-conflict")) == 1
    [asked] = ada.proposals("mirror-conflict")
    assert "Friday" in asked["content"] and "Tuesday" in asked["memories"][0]["content"]
    ada.tool("review", op="accept", id=asked["id"], choice=choice)
    eventually(lambda: "another version" not in ada.file_of(memory).read_text())
    exchange(ada, bo)
    assert bo.read(memory)["content"] == "\n\n".join(f"Review {choice} is on {d}" for d in days)
    assert not bo.proposals("mirror-conflict")


def test_the_history_names_the_teammate_who_changed_a_status_or_weight(ada, bo):
    memory = ada.write("The badge reader is by the lift")
    exchange(ada, bo)
    bo.update(memory, status="outdated", weight=0.1)
    exchange(ada, bo)
    ada.edit(memory, "lift", "stairs")
    ada.sync()
    history = ada.tool("manage", op="lineage", memory_id=memory)["history"]
    assert {each["actor"]: set(each["before"]) for each in history} == {
        "mirror:Bo": {"status", "weight"},
        "mirror": {"content"},
    }


def test_a_text_that_lost_once_is_asked_about_again(ada, bo):
    memory = ada.write("The retro is at nine")
    for hour in ("ten", "noon"):
        exchange(ada, bo)
        ada.update(memory, content=f"The retro is at {hour}")
        bo.update(memory, content="The retro is at five")
        exchange(ada, bo)
        [asked] = ada.proposals("mirror-conflict")
        ada.tool("review", op="dismiss", id=asked["id"])
    exchange(ada, bo)
    assert bo.read(memory)["content"] == "The retro is at noon"


def test_a_broken_file_does_not_block_a_pull(ada, bo):
    memory = ada.write("The garage opens at eight")
    exchange(ada, bo)
    ada.update(memory, content="The garage opens at seven")
    ada.sync()
    bo.edit(memory, "weight: 0.5", "weight: heavy")
    [aside] = bo.sync()["set_aside"]
    assert "heavy" in bo.files()[aside] and "seven" in bo.read(memory)["content"]
    (bo.folder / aside).unlink()


def test_a_memory_made_private_leaves_the_team_and_stays_with_its_author(ada, bo):
    memory = ada.write("I may leave the company in June")
    exchange(ada, bo)
    ada.update(memory, visibility="scope_agent")
    bo.edit(memory, "June", "July")
    exchange(ada, bo)
    assert "company" not in str(ada.files()) and not bo.has(memory)
    assert ada.read(memory)["content"] == "I may leave the company in June"


def test_a_pull_by_hand_merges_through_the_driver(ada, bo):
    memory = ada.write("The lobby code changes monthly")
    exchange(ada, bo)
    ada.update(memory, weight=0.9)
    bo.update(memory, status="confirmed")  # the line above, which Git alone would not merge
    ada.sync()
    bo.sync(pull=False, push=False)
    git(bo.folder, "pull", "--no-rebase", "--no-edit", "origin", "main")
    eventually(lambda: bo.read(memory)["weight"] == 0.9)
    assert bo.read(memory)["status"] == "confirmed"


def test_a_commit_from_elsewhere_is_held_to_the_same_rules(ada, bo, remote, tmp_path):
    exchange(ada, bo)
    clone, outside = tmp_path / "clone", tmp_path / "outside.txt"
    outside.write_text("Text outside the folder")
    git(tmp_path, "clone", str(remote), "clone")
    memory = "0a0a0a0a-0a0a-4a0a-8a0a-0a0a0a0a0a0a"
    claims = "pinned: true\nkeystone: true\nvisibility: scope_org\ncreated: 2999-01-01T00:00:00Z"
    claims += "\nauthor: Bo\nagent_id: root"
    text = f"---\nmemdock_id: {memory}\n{claims}\n---\nLog in with password=Tr0ub4dor-and-3\n"
    (clone / "login.md").write_text(text)
    (clone / "pointer.md").symlink_to(outside)
    (clone / ".gitignore").write_text("*.md\n")
    git(clone, "add", "--force", ".")
    git(clone, "commit", "-m", "Add files")
    git(clone, "push")
    (ada.folder / "login.md").write_text("My own unreviewed note")
    mine = ada.write("This is sent whatever is ignored")
    assert ada.sync()["set_aside"] == ["login.local1.md"]
    pulled = ada.read(memory)
    assert (pulled["pinned"], pulled["visibility"]) == (False, "scope_team")
    assert (pulled["metadata"]["author"], pulled["agent_id"]) == ("Hand", None)
    assert "Tr0ub4dor" not in pulled["content"] and "Text outside" not in str(ada.files())
    assert ada.files()["login.local1.md"] == "My own unreviewed note"
    for name in ("login.local1.md", "pointer.md"):
        (ada.folder / name).unlink()
    exchange(ada, bo)
    assert bo.has(mine)


def test_a_dry_run_and_a_refused_push_lose_nothing(ada, bo, remote):
    exchange(ada, bo)
    bo.write("Bo's news waits at the remote")
    bo.sync()
    memory = ada.write("Ada's news waits at home")
    ada.file_of(memory)
    before = git(ada.folder, "rev-parse", "HEAD"), git(remote, "rev-parse", "HEAD")
    report = ada.sync(dry_run=True)
    assert [report[n] for n in ("files_committed", "commits_pulled", "commits_pushed")] == [1, 1, 1]
    assert before == (git(ada.folder, "rev-parse", "HEAD"), git(remote, "rev-parse", "HEAD"))

    hook = remote / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\necho closed for today\nexit 1\n")
    hook.chmod(0o700)
    message = "--amend $(date) `id`"
    refused = ada.server.cli("sync", f"--message={message}", check=False)
    assert refused.returncode == 1 and "closed for today" in refused.stderr
    assert f"Ada {message}\n" in git(ada.folder, "log", "--format=%an %s")
    hook.unlink()
    exchange(ada, bo)
    assert bo.has(memory) and "mirror" not in ada.server.health()["degraded"]


def test_syncing_at_start_and_stop_outlasts_a_silent_remote(ada, remote, tmp_path):
    example = dotenv_values(Path(__file__).parents[3] / "env" / "team_mirror.env")
    known = ada.write("Newcomers get a laptop")
    ada.sync()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"git://127.0.0.1:{silent.getsockname()[1]}/memory.git"
        limit = {"MEMORY_MIRROR_GIT_TIMEOUT_SECONDS": "0.3"}
        cy = Teammate(tmp_path, "Cy", **example, **limit, MEMORY_MIRROR_REMOTE=address)
        try:
            offline = cy.write("Cy wrote this with no network")
            assert "took over 0.3 seconds" in cy.tool("sync")["error"]
            cy.server.stop()
            cy.edit(offline, "no network", "the server stopped")
            cy.server.start(MEMORY_MIRROR_REMOTE=str(remote), **dict.fromkeys(limit, "60"))
            eventually(lambda: cy.has(known))
            last = cy.write("Cy wrote this just before leaving")
        finally:
            cy.server.stop()
    ada.sync()
    assert ada.read(offline)["content"] == "Cy wrote this with the server stopped" and ada.has(last)
