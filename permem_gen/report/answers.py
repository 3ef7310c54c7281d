"""What the top of the page says of the data, in plain words."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from permem_gen.auditing.audit import Audit
from permem_gen.auditing.checks.shortcuts import HIGHEST_AUC
from permem_gen.rating.comparison import HistoryGap
from permem_gen.report.wording import counted, listed
from permem_gen.scoring.results_text import interval_text

Tone = Literal["pass", "warn", "fail", "plain"]

_SHORTCUTS = {"length": "length", "domain": "domain", "position": "place in the history"}
_MOST_FROM_ONE_CHAT = 0.8


class PlainAnswer(NamedTuple):
    question: str
    verdict: str
    details: Sequence[str] = ()
    tone: Tone = "plain"


def audit_answer(audit: Audit) -> PlainAnswer:
    question = "Did the data pass its audit?"
    ran = [check for check in audit.checks if check.status != "skipped"]
    doubts = [check for check in ran if check.status == "warn"]
    details = []
    if audit.failed:
        details.append(f"What failed: {'; '.join(_in_a_sentence(check.title) for check in audit.failed)}.")
    if doubts:
        titles = "; ".join(_in_a_sentence(check.title) for check in doubts)
        details.append(f"{counted(len(doubts), 'check')} raised a suspicion that someone should read: {titles}.")
    if skipped := len(audit.checks) - len(ran):
        details.append(f"{counted(skipped, 'more check')} could not run on this data.")
    if audit.failed:
        return PlainAnswer(question, f"No. {len(audit.failed)} of its {len(ran)} checks failed.", details, "fail")
    return PlainAnswer(question, f"Yes. None of its {len(ran)} checks failed.", details, "pass")


def history_answer(audit: Audit, gaps: Sequence[HistoryGap]) -> PlainAnswer:
    """A shortcut settles it. Failing that a rater's evidence does, and then that of a session's words."""
    question = "Do its labels need the user's history?"
    words = next(check for check in audit.checks if check.name == "words")
    rated = max(gaps, key=lambda own: own.items, default=None)
    details = []
    if rated and rated.one_chat and rated.with_history:
        details.append(
            f"The rater `{rated.rater}` gave the right label for {rated.one_chat.value:.0%} of {rated.items} sessions "
            f"from one chat, and for {rated.with_history.value:.0%} with the history. "
            f"The gap is {interval_text(rated.gap)}."
        )
    if words.value is not None:
        details.append(
            f"From one session's words, a classifier fitted on the other users tells the label with an AUC of "
            f"{words.value:.2f}, where 0.5 is chance and 1 is certainty."
        )
    if shortcuts := [_SHORTCUTS[check.name] for check in audit.failed if check.name in _SHORTCUTS]:
        return PlainAnswer(question, f"No. A session's {listed(shortcuts)} can give its label away.", details, "fail")
    if words.status == "warn":
        return PlainAnswer(question, "Hardly. One session's words mostly give its label away.", details, "warn")
    if rated and rated.one_chat and rated.gap:
        if rated.one_chat.value > _MOST_FROM_ONE_CHAT:
            return PlainAnswer(question, "Hardly. A rater gets most of them right from one chat.", details, "warn")
        if rated.gap.low is not None and rated.gap.low > 0:
            return PlainAnswer(question, "Yes. A rater does significantly better with it.", details, "pass")
        return PlainAnswer(
            question, "That is not shown. A rater does not do significantly better with it.", details, "warn"
        )
    if words.value is None:
        return PlainAnswer(question, "That is not known.", [words.summary])
    details.append(
        "A model that reads the chat may tell more. To test that, give `--ratings` the folder of "
        "`permem-gen quality BENCH --task label --task history --model NAME --out DIR`."
    )
    if words.value > HIGHEST_AUC:
        return PlainAnswer(question, "In part. One session's words tell a good deal about its label.", details, "warn")
    return PlainAnswer(question, "They seem to. One session's words tell little about its label.", details, "pass")


def _in_a_sentence(title: str) -> str:
    return title[:1].lower() + title[1:]
