"""Opens LongMemEval. Each question is a user, whose reference memories are quoted from its evidence turns."""

from collections import Counter
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.json_file import JsonFile, items, table, text
from permem_gen.benchmark.formats.longmemeval import TIME
from permem_gen.benchmark.formats.times import time_of
from permem_gen.benchmark.formats.unlabelled import LoggedChat, benchmark_of, by_time, exchanges_of, keyed
from permem_gen.benchmark.schema import Fact
from permem_gen.core.language import FUNCTION_WORDS, sentences
from permem_gen.core.words import word_set


def open_longmemeval(file: JsonFile) -> Benchmark:
    return benchmark_of(file, "longmemeval", keyed(file, "question_id"), _chats)


def _chats(instance: dict[str, Any], odd: Counter[str]) -> tuple[str, list[LoggedChat]]:
    times = iter([time_of(date, TIME) for date in items(instance.get("haystack_dates"))])
    timed = [(next(times, None), items(messages)) for messages in items(instance.get("haystack_sessions"))]
    question, answer = text(instance.get("question")), text(instance.get("answer"))
    answerable = not text(instance.get("question_id")).endswith("_abs")
    odd["questions with no facts, since they have no answer"] += not answerable
    chats: list[LoggedChat] = []
    evidence: dict[str, tuple[LoggedChat, int]] = {}
    for time, messages in by_time(timed, lambda pair: pair[0]):
        dialogue, places = exchanges_of(messages, odd)
        chats.append(chat := LoggedChat(time, dialogue))
        for index in (at for at, message in enumerate(messages) if answerable and table(message).get("has_answer")):
            if index in places:
                evidence[_telling_sentence(dialogue[places[index]].content, question, answer)] = chat, places[index]
            else:
                odd["evidence not scored, since it is no user turn"] += 1
    is_update = instance.get("question_type") == "knowledge-update"
    for number, (sentence, (chat, turn)) in enumerate(evidence.items(), 1):
        last = number == len(evidence)  # the question may need them all
        chat.facts.append(
            Fact(
                id=f"f{number}",
                type="user_profile",
                fact=sentence,
                probing_question=question if last else "",
                answer=answer if last else "",
                evidence_turn=turn,
                supersedes=f"f{number - 1}" if is_update and last and number > 1 else None,
            )
        )
    return "", chats


def _telling_sentence(message: str, question: str, answer: str) -> str:
    """The one with most of the answer's words, and then of the question's."""
    wanted = [word_set(part) - FUNCTION_WORDS for part in (answer, question)]
    return max(sentences(message) or [message], key=lambda own: [len(word_set(own) & part) for part in wanted]).strip()
