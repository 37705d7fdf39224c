"""The kinds of personal data that a text holds."""

import re

_PII = {
    "email": re.compile(r"[\w.+-]@[\w-]{1,63}\.[A-Za-z]{2}"),
    "phone": re.compile(
        r"(?<![\d.-])(?:\+\d{1,3}(?:[ ()-]{0,2}\d){7,12}|\(?\d{3}\)?[ -]\d{3}-\d{4}"
        r"|1[3-9]\d{9})(?!\d)"
    ),
    "national_id": re.compile(r"(?<![\d-])(?:\d{3}-\d\d-\d{4}|\d{6}(?:19|20)\d{9}[\dX])(?![\d-])"),
    "iban": re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?\b"),
}
_CARD = re.compile(r"(?<![\d-])[3-6](?:[ -]?\d){14,15}(?!\d)")


def pii_types(text: str) -> list[str]:
    found = [kind for kind, pattern in _PII.items() if pattern.search(text)]
    return found + ["payment_card"] * any(map(_passes_luhn, _CARD.findall(text)))


def _passes_luhn(number: str) -> bool:
    digits = [int(sign) for sign in reversed(number) if sign.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
