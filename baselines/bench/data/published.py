"""Readers of the published formats: LoCoMo, BEAM and LongMemEval."""

import re
from collections.abc import Iterator
from typing import Any

from baselines.bench.data.records import Conversation, Message, Question, parse_time

# Category 5 is adversarial: it has no answer to find.
LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
# The conversations behind the default ranker's weights.
LOCOMO_FITTED = ("conv-26", "conv-30", "conv-41", "conv-42", "conv-43")
BEAM_FITTED = tuple(str(number) for number in range(1, 11))
BEAM_ANSWERS = ("answer", "ideal_answer", "ideal_response", "ideal_summary", "expected_compliance")


def locomo(sample: dict[str, Any]) -> Conversation:
    chat = sample["conversation"]
    sessions = [key for key in chat if re.fullmatch(r"session_\d+", key)]
    messages = [
        Message(
            id=turn["dia_id"],
            session=session,
            role="user" if turn["speaker"] == chat["speaker_a"] else "assistant",
            content=turn["text"]
            + (f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
            name=turn["speaker"],
            timestamp=parse_time(chat[f"{session}_date_time"], "%I:%M %p on %d %B, %Y"),
        )
        for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_")))
        for turn in chat[session]
    ]
    known = {message.id for message in messages}
    questions = []
    for item in sample["qa"]:
        if category := LOCOMO_CATEGORIES.get(item["category"]):
            # A few citations are joined or misspelt, as in "D8:6; D9:17" and "D:11:26".
            cited = re.findall(r"D:?(\d+):(\d+)", " ".join(item["evidence"]))
            ids = dict.fromkeys(f"D{int(session)}:{int(turn)}" for session, turn in cited)
            evidence = tuple(id for id in ids if id in known)
            questions.append(Question(item["question"], category, str(item["answer"]), evidence))
    name = sample["sample_id"]
    return Conversation(name, messages, questions, name in LOCOMO_FITTED)


def beam(name: str, batches: list[Any], probes: dict[str, list[Any]]) -> Conversation:
    messages = []
    for number, batch in enumerate(batches, 1):
        turns = [turn for exchange in batch["turns"] for turn in exchange]
        anchor = turns[0].get("time_anchor") if turns else None
        time = parse_time(anchor, "%B-%d-%Y") if anchor else None
        for turn in turns:
            # The marker points into the plan that the chat was generated from.
            content = re.sub(r"->->[^\n]{0,20}\s*\Z", "", turn["content"]).rstrip()
            messages.append(
                Message(str(turn["id"]), f"batch_{number}", turn["role"], content, timestamp=time)
            )
    known = {message.id for message in messages}
    questions = [
        Question(
            probe["question"],
            category.replace("_", "-"),
            next((str(probe[key]) for key in BEAM_ANSWERS if key in probe), None),
            tuple(id for id in dict.fromkeys(_leaves(probe.get("source_chat_ids"))) if id in known),
        )
        for category, group in probes.items()
        for probe in group
    ]
    return Conversation(f"chat-{name}", messages, questions, name in BEAM_FITTED)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)


def longmemeval(instance: dict[str, Any]) -> Conversation:
    layout = "%Y/%m/%d (%a) %H:%M"
    times = [parse_time(date, layout) for date in instance["haystack_dates"]]
    sessions = sorted(zip(times, instance["haystack_sessions"], strict=True), key=lambda s: s[0])
    messages, evidence = [], []
    # Sessions are renumbered, since their published ids start with `answer_` where they hold it.
    for number, (time, turns) in enumerate(sessions, 1):
        for position, turn in enumerate(turns, 1):
            id = f"S{number}:{position}"
            messages.append(
                Message(id, f"session_{number}", turn["role"], turn["content"], timestamp=time)
            )
            if turn.get("has_answer"):
                evidence.append(id)
    abstains = instance["question_id"].endswith("_abs")
    question = Question(
        instance["question"],
        "abstention" if abstains else instance["question_type"],
        str(instance["answer"]),
        () if abstains else tuple(evidence),
        parse_time(instance["question_date"], layout),
    )
    return Conversation(instance["question_id"], messages, [question])
