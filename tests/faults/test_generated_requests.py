import subprocess
import sys
from pathlib import Path


def test_no_request_that_the_openapi_document_suggests_is_a_server_error(new_server):
    server = new_server().start()
    server.store("Ana works at Orbit Labs", "I prefer short answers")
    options = "--checks not_a_server_error --seed 1 --max-examples 15 --phases coverage,fuzzing"
    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{server.url}/openapi.json", *options.split()),
            *("--header", f"X-API-Key: {server.owner_token}", "--no-color", "--no-shrink"),
            *("--suppress-health-check", "all", "--request-timeout", "60"),
        ],
        cwd=server.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:] + server.log_file.read_text()[-3000:]
    assert "generated" in done.stdout
