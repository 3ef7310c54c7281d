"""Says in plain words which memory system and which gate lead, and whether the margin is significant.

Only online gates compete where there are any. A hindsight gate could not be deployed, and `oracle` reads the labels.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from permem_gen.report.answers import PlainAnswer
from permem_gen.report.scores.standings import Placing, negated
from permem_gen.report.wording import listed
from permem_gen.scoring.results_text import interval_text

SYSTEM_QUESTION, GATE_QUESTION = "Which memory system leads?", "Which gate leads?"
FEWEST_USERS = 3
"""Two users may be twins, or differ by the same amount, and then an interval has no width."""


class _Contest(NamedTuple):
    first: Placing
    second: Placing

    @property
    def is_tie(self) -> bool:
        return self.first.rank == self.second.rank

    @property
    def is_significant(self) -> bool:
        gap = self.second.behind_first
        return self.first.users >= FEWEST_USERS and gap is not None and gap.high is not None and gap.high < 0

    def outcome(self) -> str:
        if self.first.users < FEWEST_USERS:
            return "on too few users to tell whether the margin is significant"
        return "by a significant margin" if self.is_significant else "by a margin that is not significant"

    def verdict(self, where: str = "") -> str:
        if self.is_tie:
            return f"{self.first.name} and {self.second.name} tie{where}."
        return f"{self.first.name} leads{where}, {self.outcome()}."

    def detail(self, measure: str) -> str:
        lead = f"{self.first.name} has {measure} {self.first.score.value:.3f}"
        if self.is_tie or not self.second.behind_first:
            return f"{lead}, as has {self.second.name}."
        margin = f"{lead}, ahead of {self.second.name} by {interval_text(negated(self.second.behind_first))}"
        if self.first.users < FEWEST_USERS:
            return f"{margin}."
        return f"{margin}: {'significant' if self.is_significant else 'not significant'}."


def leading_system(placings: Sequence[Placing]) -> PlainAnswer:
    rivals, apart = _rivals(placings)
    names = list(dict.fromkeys(own.name for own in rivals))
    by_budget: dict[str, list[Placing]] = defaultdict(list)
    for own in rivals:
        by_budget[own.budget].append(own)
    contests = {budget: _Contest(*league[:2]) for budget, league in by_budget.items() if len(league) > 1}
    details = []
    for budget, league in by_budget.items():
        alone = f"{league[0].name} has retention {interval_text(league[0].score)}."
        few = f" ({len(league)} of the {len(names)} systems)" if len(league) < len(names) else ""
        details.append(f"At {budget}{few}, {contests[budget].detail('retention') if budget in contests else alone}")
    if apart:
        gates = listed(list(dict.fromkeys(own.gate for own in apart)))
        details.append(f"Scores behind {gates} take hindsight, so they are ranked apart.")
    if len(names) == 1:
        verdict = f"{names[0]} has no {'online ' if apart else ''}rival here."
    elif not contests:
        verdict = "No two systems were scored under the same budget."
    else:
        # A lead at a budget under which the best system was never scored would mislead.
        most = max(map(len, by_budget.values()))
        fullest = {budget: contest for budget, contest in contests.items() if len(by_budget[budget]) == most}
        verdict = _over_budgets(fullest, "budgets" if len(fullest) == len(by_budget) else "shared budgets")
        if most < len(names):
            verdict = f"No budget has all {len(names)} systems. Where {most} meet:\n{verdict}"
    return PlainAnswer(SYSTEM_QUESTION, verdict, details)


def _over_budgets(contests: dict[str, _Contest], budgets: str) -> str:
    if len(contests) == 1:
        [(budget, contest)] = contests.items()
        return contest.verdict(f" at {budget}")
    wins = Counter(contest.first.name for contest in contests.values() if not contest.is_tie)
    if not wins:
        return f"The best systems tie at all {budgets}."
    parts = []
    for name, count in wins.most_common():
        won = [contest for contest in contests.values() if contest.first.name == name and not contest.is_tie]
        clear = sum(contest.is_significant for contest in won)
        share = f"{count} of {len(contests)}" if count < len(contests) else "both" if count == 2 else f"all {count}"
        where = f"{share} {budgets}" if count > 1 else won[0].first.budget
        how = won[0].outcome() if clear in (0, count) else f"by a significant margin at {clear} of them"
        parts.append(f"{name} leads at {where}, {how}.")
    return "\n".join(parts)


def leading_gate(placings: Sequence[Placing]) -> PlainAnswer:
    rivals, apart = _rivals(placings)
    if len(rivals) > 1:
        contest = _Contest(*rivals[:2])
        verdict, details = contest.verdict(), [contest.detail("an F1 of")]
    else:
        verdict = f"{rivals[0].name} has no {'online ' if apart else ''}rival here."
        details = [f"It has an F1 of {interval_text(rivals[0].score)}."]
    if best := next((own for own in apart if own.gate != "oracle"), None):
        details.append(f"With hindsight, which a deployed gate lacks, {best.name} reaches {interval_text(best.score)}.")
    return PlainAnswer(GATE_QUESTION, verdict, details)


def _rivals(placings: Sequence[Placing]) -> tuple[list[Placing], list[Placing]]:
    """Those that compete, and the rest. Each placing's margin is from the first of its own kind."""
    online = [own for own in placings if not own.hindsight]
    return (online, [own for own in placings if own.hindsight]) if online else (list(placings), [])
