"""Find the words, such as "password" or "token", that announce a secret."""

import re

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
KINDS = {kind: re.compile(pattern) for kind, pattern in _CUES.items()}
_NOT_SECRET = re.compile(
    r"(?:pub|public|publishable|öffentliche.|cache|primary|foreign|partition|sort|row|object|s3"
    r"|idempotency|host|gpg|pgp|site|issue|page|next|continuation|max)[ _-]?\Z"
)
ABOUT_IT = re.compile(
    r"[_. -]?(?:s\b|id|name|file|path|dir|ur[il]|hash|type|len|min|max|polic|field|expir|count"
    r"|limit|fingerprint|arn|ref|less|iz|address|contract)",
    re.IGNORECASE,
)
# Endings of English words that say something about a password, and are none.
DESCRIBES = re.compile(
    r"(?:ed|ing|ly|ble|ive|al|[ea]nt|ous|ful|less|[oa]ry|ic|ure|ect|[aei]te|ion|ten|where|case"
    r"|text|proof|ense|ever|[bl]ish|self|kill)\W*\Z"
)


def names_a_password(heading: str) -> bool:
    return bool(KINDS["password"].fullmatch(heading.lower()))


def is_cue(text: str, cue: re.Match[str]) -> bool:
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
