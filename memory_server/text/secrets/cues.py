"""Find the values that a word such as "password" or "token" marks as secret.

The tighter a value is tied to its cue, the less it has to look like a secret."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_server.text.secrets.shapes import PLACEHOLDER, Shape, looks_random, shape_of
from memory_server.text.sentences import is_question, split_sentences

Span = tuple[int, int]

_CUES = {
    "password": r"pas{1,3}[ _-]?(?:w[oö]?r?|wro|owr|or)[dt]|pass?[ _-]?(?:phrase|code)|ps{0,2}word"
    r"|pswd?|pwd|pw|p/w|psk|(?:wi-?fi|wlan|wpa2?)[ -](?:key|code|pass|schlüssel)|network key"
    r"|(?:code|cl[ée]|clave) (?:du )?wi-?fi|clave del?|kennwort|wachtwoord|l[öo]senord|adgangskode"
    r"|kodeord|salasan|mots? de passe|mdp|contrase(?:ñ|n|ny)a|senha|palavra-passe|has[łl][oa]"
    r"|hesl[oa]|jelsz[óoa]|parol[aă]|lozink|geslo|[şs]ifre|kata sandi|nenosiri|m[ậa]t kh[ẩa]u"
    r"|парол|лозинк|κωδικ|סיסמ|رمز|پاس ?ورڈ|كلمة (?:ال)?(?:مرور|سر)|पासवर्ड|পাসওয়ার্ড|รหัสผ่าน"
    r"|密码|密碼|口令|パスワード|비밀 ?번호|비번|암호",
    "key": r"key|token|secret|credentials?|bearer|auth|cookie|sess(?:ion)?id(?==)|appid"
    r"|api|sig|pat|totp|unauthori[sz]ed|schl[üu]ssel|sleutel|nyckel|cl[ée]f?|clave|llave|chave"
    r"|chiave|klucz|anahtar|jeton|ключ|токен|секрет|مفتاح"
    r"|密钥|秘钥|金鑰|令牌|キー|トークン|토큰|키",
    # These may mean a password, or stand near one.
    "login": r"pass|clave|creds|credential|secret|log(?:ged|ging)?[ -]?(?:into|[io]n)|sign[ -]?in"
    r"|user(?:name)?|admin|root|account|unlock|locked|wi-?fi|wlan|router|vpn|ssh"
    r"|zugang(?:sdaten)?|benutzer|usu[aá]rio|identifiant|логин|账号|登录|ログイン",
}
_KINDS = {kind: re.compile(pattern) for kind, pattern in _CUES.items()}
_NOT_SECRET = re.compile(
    r"(?:pub|public|publishable|öffentliche.|cache|primary|foreign|partition|sort|row|object|s3"
    r"|idempotency|host|gpg|pgp|site|issue|page|next|continuation|max)[ _-]?\Z"
)
_ABOUT_IT = re.compile(
    r"[_. -]?(?:s\b|id|name|file|path|dir|ur[il]|hash|type|len|min|max|polic|field|expir|count"
    r"|limit|fingerprint|arn|ref|less|iz|address|contract)",
    re.IGNORECASE,
)
_ASSIGNS = re.compile(
    r"""(?P<tail>\w{0,24}+)(?:
      (?:\\?["'`]\]?|\*\*)?(?::[ ]?str(?=[ ]?=))?
      (?P<sign>[ \t]{0,40}+(?::=|=>|[:=：](?![:=])))(?:\*\*|_(?=[ ]))?[ \t]{0,40}+
    | (?P<markup>>(?=[^<\s]{1,200}+</) | ["'],[ ]?(?=["'][^"'\n]{1,200}+["']\))
      | ["']?\s{1,40}+value[:=][ ]? | \((?=["']) | [ ](?=[^\s-]) )
    )""",
    re.VERBOSE,
)
_UNSPACED = "\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
_VALUE = re.compile(
    r"""(?P<quote>\\?["'`])(?<!\w.)(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){1,300}+)(?P=quote)"""
    r"|[“„«‘「][ ]?(?P<curly>[^\n“”«»’」]{1,100}?)[ ]?[”“»’」]"
    rf"""|(?P<bare>(?:(?![&;,]\w[\w ]{{0,20}}=|</|\\n)[^\s"'`\\{_UNSPACED}]|\b'\b){{1,300}}+)"""
    rf"|[{_UNSPACED}]{{1,40}}+"
)
_NAME_AND_SIGN = re.compile(r"(?:[^\W\d]|[.-])++(?::=|=>|[:=])")
_REST = re.compile(r"[\w+/=.~-]*+", re.ASCII)
_IS = re.compile(r"(?:is|was|are|be|its|'s|(?:it|that|one)['’]s|now|to|as|=|:|-|–|—|->|=>|→)\Z")
_IS_ABROAD = re.compile(
    r"(?:ist|lautet|war|auf|es|era|sería|é|è|est|c['’]est|était|är|er|je|jest|to|este|là|adalah"
    r"|itu|hai|это|теперь|на|είναι|هي|هو|היא|है|.*[是为為成はが는은：คือ])\Z"
)
_SKIPPED = re.compile(r"(?:is|was|[:=]|my|our|your|the|an?|this|new|old)\Z")  # to reach a label
_FILLER = {"just", "still", "actually", "literally", "currently", "simply", "probably", "now"}
_OWNER = {"for", "of", "on", "at", "in", "to", "from", "i", "we", "here", "there"}
_LABEL = re.compile(
    r"(?:for|of|on|at|in|from|via|by|für|pour|para|для|user(?:name)?|usuario|benutzer|login|логин"
    r"|account|ssid|network|host|server|ticket|error|version|model|branch|named|called|\w*id|commit"
    r"|sha\d*|hash|checksum|fingerprint|request|trace|order|ssh-\w+)\Z"
)
# Endings of English words that say something about a password, and are none.
_DESCRIBES = re.compile(
    r"(?:ed|ing|ly|ble|ive|al|[ea]nt|ous|ful|less|[oa]ry|ic|ure|ect|[aei]te|ion|ten|where|case"
    r"|text|proof|ense|ever|[bl]ish|self|kill)\W*\Z"
)
_NO_LITERAL = re.compile(r"[\d/.:-]++|[\w.]++[(\[].*|\W.*|\w++(?:\.[A-Za-z_]++)++|\D*+\Z(?<=\W)")
_ABOUT_FLAG = re.compile(r"(?:[a-z]{1,5}|option|argument|parameter|switch|instead)s?\W?\Z")
_REFERENCE = re.compile(r"[=+]|/.*/|\A[a-z\d_.-]++[#@](?:v?\d|[a-z])|\A@")  # issue#12, pi@home
_DESCRIBES_ABROAD = re.compile(r"(?:[io]re|(?:ri|[ai]d|t|iv|s|ic|bil)[aeo]|en|ig|ch|[dt]|al)\Z")
_NOUN = re.compile(r"(?:[eo]r|[tcg]y|s|nce)\Z")
_HUMPS = re.compile(r"[A-Za-z][a-z]++(?:[-_]?[A-Z][a-z]++){2,}+\W?\Z|.*[A-Z].*-[A-Z].*!")
_IN_CALL = re.compile(r"\)|,(?!\w)")
_BEFORE_PASS = re.compile(r"(?:_|db|smtp|store|key|ssh)\Z|user(?:name)?\W{0,2}[:=]")
_SECRET_FIELD = re.compile(
    r"(?i:token|secret|credential|_pass|(?:api|access|private|auth|signing|encryption|master"
    r"|account)[_ -]?key)|_KEY"
)
_ANY_VALUE = re.compile(r"[!-~]{4}|\d")
_ENDING = re.compile(r"[a-zà-ɏа-яё]{0,4}\b")
_GOES_ON = re.compile(r"[._-]{0,4}\w|[(\[@>]|:[<$]", re.ASCII)
_AFTER, _BEFORE = 110, 60  # characters around a cue
_BRIEF_WORDS = 6


class Token(NamedTuple):
    text: str
    span: Span
    quoted: bool
    ends_clause: bool


def cued_secrets(text: str) -> Iterator[Span]:
    """Find the secrets that a cue announces. A cue reads a nearby `password=…` as one word; that
    name stays if its value goes anyway."""
    spans = set(_cued_values(text))
    for start, end in spans:
        name = _NAME_AND_SIGN.match(text, start, end)
        if not (name and (name.end(), end) in spans):
            yield start, end


def _cued_values(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "i").lower()
    for kind, pattern in _KINDS.items():
        cues = [cue for cue in pattern.finditer(lowered) if _is_cue(text, cue)]
        done = 0
        for at, cue in enumerate(cues):
            if cue.start() < done:
                continue
            start = max(cue.start() - _BEFORE, cues[at - 1].end() if at else 0)
            end = min(
                cue.end() + _AFTER, cues[at + 1].end() if cues[at + 1 : at + 2] else len(text)
            )
            assigned = _assigned(text, cue, kind)
            for token in assigned if assigned is not None else _nearby(text, cue, kind, start, end):
                rest = _REST.match(text, token.span[1]) if len(token.text) > 290 else None
                done = max(done, stop := rest.end() if rest else token.span[1])
                yield token.span[0], stop


def is_secret_field(name: str, value: str) -> bool:
    """Whether a JSON field holds a secret. Plain `key` and `session_id` hold references."""
    name = name[-40:]
    lowered = name.replace("İ", "i").lower()
    return any(
        cue.end() == len(name)
        and _is_cue(name, cue)
        and _is_assigned_secret(cue, kind, value, literal=True)
        for kind in (_KINDS if _SECRET_FIELD.search(name) else ["password"])
        for cue in _KINDS[kind].finditer(lowered)
    )


def answers_with_secret(reply: str, answer: str) -> Iterator[str]:
    """Find the secret in a short answer to a reply whose last sentence speaks of one. Only a brief
    question surely asks for the password itself, and not for its device or its error."""
    last, values = "".join(split_sentences(reply)[-1:]), list(values_in(answer))
    lowered, asks = last.replace("İ", "i").lower(), is_question(last)

    def names(kind: str) -> bool:
        cues = (cue for cue in _KINDS[kind].finditer(lowered) if _is_cue(last, cue))
        return any(not _ABOUT_IT.match(last, cue.end()) for cue in cues)

    if (asks or len(values) == 1) and names("password"):
        yield from (value for value in values if shape_of(value) == Shape.ORNATE)
        if asks and len(last.split()) <= _BRIEF_WORDS and len(values) <= 2:
            yield from (value for value in values[-1:] if shape_of(value) == Shape.CHOSEN)
    if asks and names("key"):
        yield from (value for value in values if _is_key(value, lowered))


def values_in(text: str) -> Iterator[str]:
    """Yield a text's words without the quotes and punctuation around them."""
    return (_token(text, found).text for found in _VALUE.finditer(text))


def names_a_password(heading: str) -> bool:
    return bool(_KINDS["password"].fullmatch(heading.lower()))


def _is_cue(text: str, cue: re.Match[str]) -> bool:
    """Tell whether a match announces a secret. A short cue must be a word, or a word of an
    identifier: `apiKey`, but not "monkey"."""
    start, end = cue.span()
    if _NOT_SECRET.search(cue.string, max(start - 14, 0), start):
        return False
    if len(cue[0]) > 4 or cue[0][0] > "\u024f":
        return True
    before, after = text[start - 1 : start], text[end : end + 1]
    joined = before.isascii() and before.isalpha() and before.islower() == text[start].islower()
    goes_on = after.isascii() and after.isalpha() and after.islower() == text[end - 1].islower()
    return not goes_on and (
        not joined or cue.string.endswith(("api", "db", "auth", "store", "key", "ssh"), 0, start)
    )


def _token(text: str, found: re.Match[str]) -> Token:
    if group := next((name for name in ("quoted", "curly") if found[name]), None):
        return Token(found[group], found.span(group), True, True)
    word = found[0]
    opened = word.lstrip("(") if word.count(")") < 2 else word
    opened = opened.removeprefix("**")
    value = opened.rstrip(",;.:)}?،").removesuffix("**").rstrip(":)") or opened
    start = found.end() - len(opened)
    ends = value != opened or text[found.end() : found.end() + 1] in ("", "\r", "\n", "，", "。")
    return Token(value, (start, start + len(value)), False, ends)


def _assigned(text: str, cue: re.Match[str], kind: str) -> list[Token] | None:
    """The value in `password=…`, `--token …` or `<secret>…`. None where the text is prose."""
    tie = _ASSIGNS.match(text, cue.end())
    if not tie or not (found := _VALUE.match(text, tie.end())):
        return None
    lead = text[max(cue.start() - 24, 0) : cue.start()]
    is_flag = bool(re.search(r"(?<!\S)--?(?:\w+-){0,2}[a-z]{0,5}\Z", lead))
    is_setting = text[cue.end() - 1].isupper() and lead.endswith("_") and found["quoted"]
    if tie["markup"] == " " and (not (is_flag or is_setting) or _ABOUT_FLAG.match(found[0])):
        return None
    if tie["tail"] and kind == "login":
        return None
    if _ABOUT_IT.match(tie["tail"]):
        return [] if tie["tail"] != "s" else None
    token, sign = _token(text, found), tie["sign"] or ""
    in_config = sign == "=" and (text[cue.end() - 1].isupper() or lead.endswith((";", ".", "-")))
    in_config |= (
        sign == "=" and _is_word(token.text, sign) and not _IN_CALL.match(text, token.span[1])
    )
    last = text[found.end() : found.end() + 1] in ("", "\r", "\n") and token.text == found[0]
    alone = last and kind == "password" and not _DESCRIBES.search(token.text)
    literal = token.quoted or in_config or not sign or (alone and _is_word(token.text, sign))
    literal &= not tie["tail"] and tie["markup"] != "("
    if _is_assigned_secret(cue, kind, token.text, literal=literal):
        return [token]
    return [] if "=" in sign else None


def _is_word(value: str, sign: str) -> bool:
    """Tell a word from a variable, in a line such as `password: swordfish`."""
    return value.isalpha() and len(value) >= 5 and sign != " =" and "pass" not in value.lower()


def _is_assigned_secret(cue: re.Match[str], kind: str, value: str, *, literal: bool) -> bool:
    """Tell whether a value assigned to a cue is a secret. `literal` is true where it cannot be a
    variable or a word of a sentence."""
    if PLACEHOLDER.match(value) or len(value) < 4:
        return False
    lead = cue.string[max(cue.start() - 12, 0) : cue.start()]
    if kind == "password" or (
        cue[0] == "pass" and _BEFORE_PASS.search(cue.string, max(cue.start() - 60, 0), cue.start())
    ):
        if " " in value:
            return not _KINDS["password"].search(value.lower()) and value[-1] not in ".!?:"
        shape = shape_of(value)
        if literal and not shape:
            return not _NO_LITERAL.fullmatch(value)
        return (
            shape > Shape.WORD
            or literal
            or (shape == Shape.WORD and "_" not in value and _is_passphrase(value))
        )
    if " " in value or not value.isascii():
        return False
    shape = shape_of(value)
    if kind == "login":
        names_it = cue[0] in ("pass", "clave", "secret", "creds", "unlock")
        return shape >= (Shape.MIXED if names_it and len(value) >= 6 else Shape.ORNATE)
    if cue[0] in ("token", "secret") or re.search(r"(?:api|secret|access|master)[ _-]?\Z", lead):
        if (
            literal
            and len(value) >= (10 if "secret" in lead + cue[0] else 12)
            and shape
            and not (value.isdigit() or value.isupper())
        ):
            return True
        if shape >= Shape.MIXED and len(value) >= 8 and not re.search("[-_.:/]", value):
            return True
    return _is_key(value, lead + cue[0])


def _is_key(value: str, name: str) -> bool:
    if re.fullmatch(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}", value):  # mostly an id
        return bool(re.search("api|token|secret|licen|access|auth|bearer|my key", name))
    code = not shape_of(value) and not re.fullmatch(r"[\w+/=-]++", value)
    return looks_random(value) and not (code and len(value) < 50)


def _is_passphrase(value: str) -> bool:
    words = re.split(r"[-._]", value)
    return len(words) >= 3 and all(len(word) > 2 and word.isalpha() for word in words)


def _nearby(text: str, cue: re.Match[str], kind: str, start: int, end: int) -> Iterator[Token]:
    """The values in the prose after a cue, and in its sentence before it."""
    name = cue.string[max(cue.start() - 12, 0) : cue.end() + 6]
    ending = _ENDING.match(cue.string, cue.end())
    position = ending.end() if ending else cue.end()
    if _ABOUT_IT.match(text, cue.end()) and text[cue.end()] != "s" and kind != "password":
        return
    if _GOES_ON.match(text, position) and cue[0][0] < "\u0e00":
        return  # part of a longer name, or of the secret itself
    if not _ANY_VALUE.search(text, start, end + 4):
        return
    before = [_token(text, found) for found in _VALUE.finditer(text, start, cue.start())]
    for at, token in enumerate(before):
        cut = token.span[1] == cue.start() or text[token.span[0] - 1 : token.span[0]].isalnum()
        if token.text.isalpha() or cut or re.search(r"\n|[.?] ", text[token.span[1] : cue.start()]):
            continue
        words = [earlier.text.lower() for earlier in before[:at]]
        linked = kind == "password" and any(t.text in ("is", "as") for t in before[at + 1 : at + 2])
        if shape_of(token.text) == Shape.WORD and not linked:
            continue
        if _is_told(token, cue, kind, name, words, Shape.MIXED if linked else Shape.CHOSEN):
            yield token
    words, same_clause = [], True
    while (found := _VALUE.search(text, position, end + 400)) and found.start() < end:
        same_clause &= "\n" not in text[position : found.start()] or words[-1:] in ([], [":"])
        token, position = _token(text, found), found.end()
        if _is_told(token, cue, kind, name, words, _least_shape(cue, words, same_clause)):
            yield token
        if token.text.lower() not in _FILLER or not words:
            words += [token.text.lower(), *([":"] if found[0][1:].endswith(":") else [])]
        same_clause &= not token.ends_clause or found[0].endswith((":", ")")) or token.quoted


def _least_shape(cue: re.Match[str], words: list[str], same_clause: bool) -> Shape:
    """What a value must look like to be a password after these words."""
    if not words:
        return Shape.MIXED
    *between, last = words
    if last in ("it's", "it’s", "its") or (last == "on" and cue[0] == "salasan"):
        return Shape.MIXED
    if _IS.match(last) and not same_clause:
        return Shape.MIXED if between[-1:] in (["it"], ["one"], ["new"]) else Shape.CHOSEN
    if len(between) > 9 or (last in "=:" and len(between) > 5):
        return Shape.CHOSEN
    if _IS.match(last) and (between in ([], ["is"], ["was"], ["to"]) or between[0] in _OWNER):
        set_to = re.search("chang|set|updat", cue.string[max(cue.start() - 40, 0) : cue.start()])
        return Shape.WORD if last not in ("to", "as", "-", "–", "—") or set_to else Shape.MIXED
    if same_clause and (_IS_ABROAD.match(last) or last == ":"):
        return Shape.SERIAL
    return Shape.MIXED if last in ("try", "use") and not between else Shape.CHOSEN


def _is_told(
    token: Token, cue: re.Match[str], kind: str, name: str, words: list[str], least: Shape
) -> bool:
    """Whether a token is the secret, given the words before it and the shape that they ask for."""
    value = token.text
    if len(value) < 4 or (value.isalpha() and least > Shape.MIXED and len(value) < 16):
        return False
    label = words[-2:-1] if words and _SKIPPED.match(words[-1]) else words[-1:]
    labelled = least >= Shape.CHOSEN and any(map(_LABEL.match, label))
    if kind == "key":
        is_hash = least >= Shape.CHOSEN and re.fullmatch(
            r"(?:0x)?[\da-fA-F]{40}|[\da-f]{64}", value
        )
        if least < Shape.CHOSEN and re.search(r"(?:api|access|secret).?key|token\b|secret\b", name):
            drawn = re.search(r"\d[A-Za-z]++\d|[A-Z]{16}", value)
            if drawn and value.isalnum() and len(value) >= 10 and not value.startswith("0x"):
                return True
        return not (labelled or is_hash) and _is_key(value, name if least < Shape.CHOSEN else "")
    if " " in value:
        literal = kind == "password" and least == Shape.WORD
        return literal and _is_assigned_secret(cue, kind, value, literal=True)
    shape = shape_of(value)
    if kind == "login":
        return _is_login_password(token, shape, cue[0], words, least)
    if labelled:
        return shape == Shape.ORNATE
    if shape == Shape.WORD:
        return _is_word_password(token, name, words, least)
    if value.isdigit():
        return (least == Shape.WORD and token.ends_clause) or (
            least <= Shape.MIXED and len(value) >= 6
        )
    return shape >= least and len(value) >= 5


def _is_login_password(
    token: Token, shape: Shape, cue: str, words: list[str], least: Shape
) -> bool:
    """Tell whether a password follows a cue that may mean something else, as in "ski pass"."""
    value = token.text
    if len(value) < 7 or shape < Shape.MIXED or (cue == "username" and len(words) < 2):
        return False
    if shape == Shape.ORNATE:
        return any(map(str.isdigit, value)) and not _REFERENCE.search(value)
    if cue in ("pass", "clave", "secret", "creds") and least < Shape.CHOSEN:
        return bool(words) or shape == Shape.CHOSEN or (token.ends_clause and value.isalnum())
    if cue == "login" and not words and looks_random(value):
        return True
    if least < Shape.CHOSEN and (
        pair := re.fullmatch(r"[a-z][\w.@]++[:/](?=[^\W\d])(.{6,})", value)
    ):
        return cue.startswith(("log", "cred", "zugang")) and shape_of(pair[1]) >= Shape.MIXED
    if words[-1:] == ["/"] and (len(words) > 1 or cue in ("admin", "root")):  # name / password
        return token.ends_clause or shape == Shape.CHOSEN
    paired = words[-1:] == ["and"] and words[-3:-2] in (["with"], ["as"], ["is"], ["are"])
    paired |= bool(words) and "@" in words[-1] and cue.startswith(("log", "cred"))
    return paired and shape == Shape.CHOSEN and not looks_random(value)


def _is_word_password(token: Token, name: str, words: list[str], least: Shape) -> bool:
    """Tell whether letters alone are a password: "is purplegiraffe", but not "is mandatory"."""
    value = token.text
    if least >= Shape.CHOSEN or not value.isascii():
        return False
    if (_is_passphrase(value) and (words or "_" not in value)) or (words and _HUMPS.match(value)):
        return True
    if _DESCRIBES.search(value.lower()) or not (value.isalpha() or token.quoted):
        return False
    if token.quoted:
        return least == Shape.WORD or not words
    if not words:
        brief = re.search(r"(?:new|temp|wi-?fi) pass|\bpwd?\b", name)
        return bool(brief) and token.ends_clause and len(value) > 8 and not _NOUN.search(value)
    if least == Shape.WORD and re.search("pas+ ?[wpc]|pw|psk|key", name):  # English
        named = len(value) >= 8 or (value.istitle() and len(value) > 4)
        return len(value) >= 10 or (named and token.ends_clause)
    if words[-1][-1:] > "\u036f":  # a Latin word in another script
        return len(value) >= 8 and token.ends_clause
    linked = words[-1] in ("is", "ist", "lautet", "es", "est", "c'est", "é", "è")
    return linked and token.ends_clause and len(value) > 10 and not _DESCRIBES_ABROAD.search(value)
