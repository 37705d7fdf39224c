import json
import random
import string
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from memory_server.text.secrets import REDACTED, redact, redact_json

# A template and the length of the random run that fills it.
SECRETS = [
    ("export DEMO_API_TOKEN={}", 40),
    ("export DEMO_API_TOKEN={}", 700),
    ("STRIPE_KEY='{}'", 32),
    ('{{"client_secret": "{}", "port": 80}}', 24),
    ('{{\\"apiKey\\": \\"{}\\"}}', 24),
    ("db:\n  password: {}9\n  port: 5432", 10),
    ("https://example.org/feed?page=2&access_token={}&lang=en", 32),
    ("curl -H 'Authorization: Bearer {}' localhost", 32),
    ("Authorization: Basic {}==", 22),
    ("postgres://app:{}@db.example.org/app", 12),
    ("curl -u ana:{} https://example.org", 12),
    ("The wifi password is {}7a.", 10),
    ("my key is evt_{}.", 32),
    ("密钥是emk_{}请保存", 32),
    ("sk-ant-api03-{}", 60),
    ("use ghp_{} for the clone", 36),
    ("AIza{}", 35),
    ("xoxb-1234-{}", 24),
    ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}", 43),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\nAb==\n-----END RSA PRIVATE KEY-----", 64),
    ("-----BEGIN PRIVATE KEY-----\\n{}", 64),
]
# The secret stands between ⟦ and ⟧.
MARKED = [
    "My password for GitHub is ⟦correct-Horse7⟧, keep it",
    "My API key is ⟦9f86d081884c7d659a2feaa0c55ad015⟧.",
    "**Password:** ⟦hunter22⟧",
    "SECRET_KEY_BASE=⟦9f86d081884c7d659a2feaa0c55ad015a3bf4f1b⟧",
    "Server=db;Uid=sa;Pwd=⟦swordfish⟧;Encrypt=yes",
    "Server=db;UID=sa;PWD={⟦Ot7er;Haus9⟧};",
    "run it with --password ⟦swordfish⟧ --verbose",
    "Das Passwort für den Router ist ⟦sommerhaus12⟧.",
    "mi contraseña es ⟦3EhvC9kp0h8sJO7⟧ y no entra",
    "пароль от почты: ⟦88005553535⟧",
    "密码改成了⟦woaini1314⟧，记一下",
    "is ⟦tigerlily7⟧ a good password?",
    "the login is ann / ⟦Winter2024⟧",
    "user,password\nann,⟦Tulip_884⟧\n",
    "mysql -u root -p⟦dolphin77⟧ shop",
    "Käse ⟦dp.pt.a8Kd93jfLq0zXv7Bn2Mw5Rt6Yu1Io4Pe8As3Df9Gh2J⟧, ok?",  # known to the rule set alone
]
KEPT = [
    "The password is SHA256-hashed",
    "boarding-pass: LH1234",
    "MAX_TOKEN=100000000000",
    "Last changed password: 14/02/2026",
    "My locker code is 4417",
    "### 2. **Secure Password Policies**",
    "The fix is in commit 9fceb02d0ae598e95dc970b74767f19372d61af8.",
    "session 8da6d4e1-7257-4634-b107-0e8336791e51",
    "token = get_token()",
    "token = request.headers['X-Token']",
    "password = form.password.data",
    "def login(password: str, api_key: str | None = None):",
    "connect(password=password, token=refresh_token_v2)",
    "API_KEY=${OPENAI_API_KEY}",
    "API_KEY=your_api_key_here",
    "if token == expected_token:",
    "max_token: 4096",
    "The secret: practise every day. The key: patience.",
    "The bearer of bad news uses Bearer authentication.",
    "pip install sk-learn-extras-for-everyone",
    "http://localhost:8765/users/@ana",
    "My password is strong, and the old password was 12-character nonsense.",
    "docker run -u 1000:1000 curlimages/curl; curl -u ana:$TOKEN localhost",
    '"password": "Password is required"',
    "A key file starts with -----BEGIN PRIVATE KEY----- and goes on.",
]


@pytest.mark.parametrize(("template", "length"), SECRETS)
def test_a_secret_is_replaced_once_and_its_surroundings_stay(template, length):
    generator = random.Random(length)
    for _ in range(50):
        secret = "".join(generator.choices(string.ascii_letters + string.digits, k=length))
        cleaned = redact(f"Before.\n{template.format(secret)}\nAfter it.")
        assert secret[:8] not in cleaned and secret[-8:] not in cleaned
        assert cleaned.count(REDACTED) == 1
        assert cleaned.startswith("Before.\n") and cleaned.endswith("\nAfter it.")


@pytest.mark.parametrize("text", KEPT)
def test_code_ids_and_prose_are_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize("marked", MARKED)
def test_each_kind_of_tie_gives_a_secret_away(marked):
    before, rest = marked.split("⟦")
    secret, after = rest.split("⟧")
    assert redact(before + secret + after) == before + REDACTED + after


def test_the_shares_on_held_out_texts():
    """The texts are model-written, without sight of the rules. Do not fit rules to them."""
    lines = Path(__file__).with_name("held_out_secrets.jsonl").read_text("utf-8").splitlines()
    caught, damaged = [], []
    for case in map(json.loads, lines):
        cleaned = redact(case["text"])
        if secret := case["secret"]:
            pieces = (secret[at : at + 8] for at in range(max(len(secret) - 7, 1)))
            caught.append(not any(piece in cleaned for piece in pieces))
        else:
            damaged.append(cleaned != case["text"])
    print(f"caught {sum(caught)} of {len(caught)}, damaged {sum(damaged)} of {len(damaged)}")
    assert len(caught) == len(damaged) == 200
    assert sum(caught) >= 190 and sum(damaged) <= 4


def test_fields_that_refer_to_something_are_kept():
    fields = dict.fromkeys(["key", "session_id", "document_key", "user"], "Xk29dLq0Pz84mNw7Rt51")
    assert redact_json(fields) == fields


def test_only_the_value_goes():
    assert redact("DB_PASSWORD=swordfish ./run") == f"DB_PASSWORD={REDACTED} ./run"
    assert redact("redis://:p@ss@cache:6379") == f"redis://:{REDACTED}@cache:6379"


@pytest.mark.parametrize("lead", ["## Login\n", "login: ", "ssh admin ", "creds "])
@pytest.mark.parametrize("name", ["password=", "pw:", "DB_PASSWORD=", "contraseña="])
def test_a_name_stays_after_another_cue(lead, name):
    assert redact(f"{lead}{name}Tr0ub4dor-and-3-horses") == f"{lead}{name}{REDACTED}"


def test_a_password_that_holds_a_sign_goes_whole():
    assert redact("the password is Harbour=Light$8x") == f"the password is {REDACTED}"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(KEPT + [form.format(("aB3" * 300)[:n]) for form, n in SECRETS])),
    st.sampled_from([" ", "\n", ", "]),
)
def test_redacting_twice_changes_nothing(pieces, separator):
    once = redact(separator.join(pieces))
    assert redact(once) == once


def test_nested_values_are_judged_by_their_field_names():
    metadata = {"db": {"password": "swordfish", "port": 5432}, "notes": ["API_TOKEN=a1b2c3d4e5"]}
    assert redact_json(metadata) == {
        "db": {"password": REDACTED, "port": 5432},
        "notes": [f"API_TOKEN={REDACTED}"],
    }
