"""Find the secrets that a syntax gives away: URLs, commands, calls, word lists and tables."""

import re
from collections.abc import Iterator

from memory_server.text.secrets.cues import names_a_password
from memory_server.text.secrets.shapes import PLACEHOLDER, Shape, shape_of
from memory_server.text.secrets.values import Span

_ARGUMENT = r"""["']?((?<=["'])[^"'\n]{3,200}+|[^\s"'-][^\s"']{2,200}+)"""
_OPTIONS = r"\b[^\n|;]{0,120}? "
_STRING = r"""(?:["'][^"'\n]{1,200}+["']|[\w$]{1,40}+), ?"""
_WORD = r"(?!(?:the|and|for|are|was|with|from|your|phrase|words)\b)[a-z]"

# Each pattern comes with the lower-case hints without which it is not tried.
_PATTERNS = {
    "://": r"://[^\s:/@]{0,200}+:([^\s/]{1,300})(?=@[\w\[])",
    "@": r":(?<=\w:)(?!//)(?=\S{0,60}?[A-Z])([^\s:@/]{6,60}+)@(?:tcp\(|[\w.-]{1,99}+:\d{2,5}\b)",
    "@|akia": r"(?:https://(?=\w{20,200}+@)|AKIA[A-Z\d]{16}\W{1,5}?(?=[\w/+]{40}))([\w/+]++)",
    "p:": r"\b[uU]n?: ?\S{1,80}+\s{1,4}+[pP]: ?(\S{4,200}+)",
    "smbclient": rf"smbclient{_OPTIONS}-U ?[\w\\/.]{{1,80}}+%{_ARGUMENT}",
    "jwt.": r"""jwt\.(?:sign|verify|encode|decode)\((?:\w{1,40}+|\{[^}]{0,200}+\}), ?"""
    r"""["']([^"'\n]{8,200}+)""",
    "hooks": r"(?:hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)([\w/-]{24,}+)",
    "authorization": r"""(?ai)authorization["']?[:=][ \t]*+["']?(?:basic|token|bearer)[ \t]++"""
    r"(?!(?-i:[a-z_]++)(?![\w.=-]))([\w.~+/|-]{8,}+=*+)",
    "curl": r"""\s(?:-u ?|--user[ =])["']?(?!\d++:\d)[\w.@-]{1,200}+:([^\s"']{4,300}+)""",
    "mysql|mariadb|7z ": rf"(?:mysql\w{{0,5}}|mariadb|7z){_OPTIONS}-p(?!\d{{4}}:){_ARGUMENT}",
    " -p ": rf"(?:sshpass|mongo\w{{0,7}}|login|twine){_OPTIONS}-[pP] (?!\d{{2,5}}\b){_ARGUMENT}",
    "sqlcmd|zip |mosquitto": rf"(?:sqlcmd|zip|mosquitto_[ps]ub){_OPTIONS}-P ?{_ARGUMENT}",
    "redis-cli": rf"redis-cli{_OPTIONS}-a {_ARGUMENT}",
    "ldap": rf"ldap[a-z]{{3,6}}{_OPTIONS}-w {_ARGUMENT}",
    "sqlplus": r"sqlplus \w{1,40}+/([^\s@]{3,200}+)",
    "htpasswd": rf"htpasswd -\w{{0,3}}b\w{{0,3}} \S{{1,200}}+ \S{{1,200}}+ {_ARGUMENT}",
    "chpasswd": r""":([^\s"':]{3,200}+)["']? ?\| ?(?:sudo )?chpasswd""",
    "sudo -s": rf"""echo {_ARGUMENT}["']? ?\| ?sudo -S""",
    "nmcli": rf"nmcli{_OPTIONS}password {_ARGUMENT}",
    "requirepass": rf"(?m)(?:^|--)requirepass {_ARGUMENT}",
    ":5432:": r":5432:[\w*-]{1,64}+:[\w-]{1,64}+:(\S{3,200}+)",  # .pgpass
    "identified|securestring": r"(?:(?i:identified (?:with \w{1,40} )?by)(?= ')|SecureString)"
    r""" ["']([^\s"']{3,200}+)["']""",
    "login|auth|credential|wifi.": r"(?:[Ll]ogin|[Aa]uth(?:enticate)?|Credentials?|WiFi\.begin)"
    rf"""(?: ?= ?)?\({_STRING}["']([^"'\n]{{4,200}}+)["']\)""",
    "_connect(|getconnection(|new pdo(|new mysqli(": r"(?:_connect|getConnection|PDO|mysqli)"
    rf"""\({_STRING}{_STRING}["']([^"'\n]{{4,200}}+)""",
    "app pass|app-pass|app_pass": r"(?i:app.pass)[^\n]{0,40}?\b"  # Google's: four fours
    r"((?=[a-z ]{0,16}[b-df-hj-np-tv-xz]{3})(?:[a-z]{4} ){3}[a-z]{4})\b",
    "password|passphrase": r"(?i:pass(?:word|phrase))(?: for [\w ]{1,30}?)?(?: is|:) "
    rf"((?:{_WORD}{{4,12}}+(?<!ly)(?<!ed) ){{3,9}}[a-z]{{4,12}}+)(?=[.,]?(?:\n|\Z)|, )",
    "seed|mnemonic|phrase|words|wallet|metamask": r"(?i:(?:seed|recovery|backup|secret|12|24)"
    r" (?:phrase|words)"
    r"""|mnemonic|wallet|metamask|my seed|seed(?=:| is))[^\n]{0,40}?[\s"']"""
    rf"((?:{_WORD}{{3,8}}+(?:,?\s|\b)){{12,24}}(?<![\s,]))",
    "recovery code|recovery key|backup code": r"(?i:(?:recovery|backup) (?:code|key))"
    r"[^\n\d]{0,40}?\s(?=[\w-]{8}|\d{4} \d{4})"
    r"((?:(?=[A-Za-z-]{0,20}\d)[A-Za-z\d-]{4,60}+(?:,?\s|\b)){1,20}(?<![\s,]))",
}
_PLACES = [(hints.split("|"), re.compile(pattern)) for hints, pattern in _PATTERNS.items()]
_AFTER_ADDRESS = re.compile(
    r"@[\w-]{1,63}+(?:\.[a-z]{2,20}+){1,3}+(?::| ?[|] ?| / )([^\s/]{6,99}+)(?!/)"
)
_IN_BRACES = re.compile(r"; ?(?i:pwd|password)=\{([^{}\n]{6,99}+)\}")  # ODBC, or else a template
_ROW = re.compile(r"^[^\n|,;\t]*+[|,;\t][^\r\n]*+", re.MULTILINE)
_CELL = re.compile(r"[^|,;\t]*+[|,;\t]?")
_LONGEST_ROW = 400


def in_places(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for hints, place in _PLACES:
        if any(map(lowered.__contains__, hints)):
            yield from (at.span(1) for at in place.finditer(text) if not PLACEHOLDER.match(at[1]))
    for place in (_AFTER_ADDRESS, _IN_BRACES):
        yield from (at.span(1) for at in place.finditer(text) if shape_of(at[1]) >= Shape.CHOSEN)


def in_tables(text: str) -> Iterator[Span]:
    """The cells under a heading "password", in Markdown or CSV."""
    column, width = None, 0
    for row in _ROW.finditer(text) if "\n" in text else ():
        if len(row[0]) > _LONGEST_ROW:
            continue
        cells = [(cell[0].strip('|,;\t `"'), cell) for cell in _CELL.finditer(text, *row.span())]
        if column is not None and len(cells) == width:
            value, cell = cells[column]
            if " " not in value and shape_of(value) > Shape.WORD:
                yield (start := text.index(value, cell.start())), start + len(value)
        else:
            headings = (at for at, (value, _) in enumerate(cells) if names_a_password(value))
            column, width = next(headings, None), len(cells)
