from pathlib import Path

CLASSES = Path(__file__).parents[1] / "stores" / "classes.py"


def test_a_new_class_passes_the_checks(new_server):
    user = new_server()
    user.cli("new", "my_notes")
    assert "class MyNotesMemory(Store)" in (user.folder / "my_notes.py").read_text()
    assert "passed every check" in user.cli("check", "my_notes.py").stdout
    assert "exists" in user.cli("new", "my_notes", check=False).stderr
    assert not user.data_dir.exists()


def test_the_default_store_passes_the_checks(new_server):
    assert "passed every check" in new_server().cli("check", "hybrid_memory").stdout


def test_a_faulty_class_is_told_what_to_fix(new_server):
    done = new_server().cli("check", CLASSES, "--class", "Forger", check=False)
    assert done.returncode == 1
    assert "FAIL  isolation" in done.stdout
    assert "FAIL  forgetting" in done.stdout
    assert "ok    one memory" in done.stdout
    assert "To fix: Keep state on `self`" in done.stdout


def test_an_error_in_the_class_is_shown_with_its_line(new_server):
    user = new_server()
    user.cli("new", "broken")
    path = user.folder / "broken.py"
    path.write_text(path.read_text().replace("asked & said", "asked & missing"))
    shown = user.cli("check", path, check=False).stdout
    assert "NameError" in shown
    assert 'broken.py", line' in shown
