"""The sentences of a message that its writer means, as their own and for more than one task."""

import re

from memory_server.reflection.sentences import sentences

PASTED_CHARS = 800  # past this, only the first and last sentence are surely the user's own


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


FROM_NOW_ON = pattern(
    r",? ?\b(?:from now on|going forward|in (?:the )?future|by default)\b,? ?|以后(?!再)"
)
_LISTS_OWN = pattern(r"prefer|my rules|ground rules|remember|about me|from now on")
_QUOTED = pattern(r"\"[^\"]{0,800}\"|“[^“”]{0,800}”|「[^「」]{0,800}」")
_SENTENCE_END = pattern(r"[.!?]\s+\S+\s|[\n。！？]")
_JEST = pattern(
    r"(?<!\S)/s\b|\b(?:jk|lol|lmao|yeah,? right|said no one|as if|oh,? (?:great|sure|joy))\b"
    r"|[🙄🙃😂🤣😜]|[.…] ?not[.!]*$"
)
_TAKEN_BACK = pattern(
    r"\b(?:never ?mind|nvm|(?:scratch|forget|ignore|cancel) (?:that|it)(?! \w)|on second thought"
    r"|(?:just|only|I'm|I was) (?:kidding|joking)|I take (?:that|it) back)\b|算了|开玩笑|当我没说"
)
# What follows these belongs to one task, or to someone else.
_FRAME = pattern(
    r"^(?:(?:please|can you|could you|help me) )*(?:write|rewrite|draft|translate|summari[sz]e"
    r"|proofread|edit|fix|review|create|generate|pretend|imagine|role-?play|act as)\b"
    r"(?! (?:in|all|your)\b)|^(?:for|in) this\b|\b(?:wrote|writes|said|says|told me|forwarded)\b"
    r"|翻译|扮演"
)
_DOUBTFUL = pattern(
    r"[?？]|, (?:right|(?:do|don't|will|would) you)\W*$|\b(?:if I|used to|maybe|might|for now|today"
    r"|tonight|this (?:time|one|once)|(?:in|for) this \w+|here(?=\W*$))\b|这次|今天"
)


def is_retraction(text: str) -> bool:
    """A message that does little but take back the one before."""
    return len(text) < 40 and bool(_TAKEN_BACK.search(text))


def earnest_sentences(text: str) -> list[str]:
    text = text.replace("’", "'").replace("\r", "")
    if _JEST.search(text):
        return []
    lead, colon, _ = text.partition(":\n")
    if colon and not _LISTS_OWN.search(lead[-80:]):
        text = lead  # what follows "Summarise this:" is someone else's
    own = sentences(_QUOTED.sub(lambda m: "" if _SENTENCE_END.search(m[0]) else m[0], text))
    meant: list[str] = []
    framed = False
    for at, sentence in enumerate(own):
        if _TAKEN_BACK.search(sentence):
            meant.clear()
            continue
        pasted = len(text) > PASTED_CHARS and 0 < at < len(own) - 1
        for_one_task = framed and not FROM_NOW_ON.search(sentence)
        if not (pasted or for_one_task or _DOUBTFUL.search(sentence)):
            meant.append(sentence)
        framed = framed or bool(_FRAME.search(sentence))
    return meant
