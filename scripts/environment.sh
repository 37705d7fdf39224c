# Sourced by the other scripts, which set $extras. Makes .venv, and installs into it when
# pyproject.toml has changed.
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv
stamp=$venv/installed-$extras.toml

if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    if [ ! -x "$venv/bin/pip" ]; then
        for python in python3 python3.14 python3.13 python3.12 python3.11 python ""; do
            [ -n "$python" ] || { echo "Memdock needs Python 3.11 or newer." >&2; exit 1; }
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        "$python" -m venv "$venv" >&2
    fi
    echo "Installing Memdock into $venv; this takes a few minutes the first time." >&2
    "$venv/bin/python" -m pip install --quiet --editable "${root}[$extras]" >&2
    # pip compiles what it copies, which an editable install leaves out.
    (cd "$root" && "$venv/bin/python" -m compileall -q memory_server baselines plugin_bridge dashboard) >&2
    cp "$root/pyproject.toml" "$stamp"
fi
