"""Whether users and their dialogues differ from one another."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean

from permem_gen.auditing.checks.gathered import SIMULATED, Gathered
from permem_gen.auditing.checks.outcome import Check, Finding, Flaw, Topic
from permem_gen.auditing.checks.parsed import SessionDigest
from permem_gen.core.words import jaccard

_ONE_LABEL = Topic("domain_labels", "Domains with one label for everyone")
_PROFILES = Topic("profile_diversity", "Users with the same profile")
_REPEATS = Topic("repeated_dialogues", "Repeated dialogues")
_OPENINGS = Topic("stock_openings", "Stock openings")
_LABELS = {True: "long-horizon", False: "transient"}
_SAME_PROFILE = 0.8
_SAME_DIALOGUE = 0.5
_STOCK_SESSIONS, _STOCK_SHARE = 5, 0.015


def domain_labels(gathered: Gathered) -> Check:
    domains: dict[str, list[SessionDigest]] = defaultdict(list)
    for digest in gathered.sessions:
        if digest.label is not None:
            domains[digest.domain].append(digest)
    if not domains:
        return _ONE_LABEL.skipped("The sessions have no labels.")
    if not (shared := {domain: own for domain, own in domains.items() if len(_by_user(own)) > 1}):
        return _ONE_LABEL.skipped("No two users share a domain.")
    one_sided = {domain: own for domain, own in shared.items() if len({digest.label for digest in own}) == 1}
    findings = [
        Finding(user=user, session_ids=ids, message=f"{domain} is always {_LABELS[bool(own[0].label)]}")
        for domain, own in sorted(one_sided.items())
        for user, ids in _by_user(own).items()
    ]
    both = len(shared) - len(one_sided)
    summary = f"{both} of the {len(shared)} domain(s) that users share carry both labels."
    return _ONE_LABEL.check("warn" if findings else "pass", both / len(shared), summary, findings)


def profile_diversity(gathered: Gathered) -> Check:
    profiles, digests = gathered.profiles, gathered.sessions
    if all(digest.label is None for digest in digests):
        return _PROFILES.skipped("The sessions have no labels.")
    if len(profiles) < 2:
        return _PROFILES.skipped("It takes two users.")
    similarities = {pair: jaccard(profiles[pair[0]], profiles[pair[1]]) for pair in combinations(profiles, 2)}
    twins = {later: earlier for (earlier, later), alike in similarities.items() if alike >= _SAME_PROFILE}
    sessions = _by_user(digest for digest in digests if (digest.domain, digest.label) in profiles[digest.user])
    findings = [
        Finding(
            user=user,
            session_ids=sessions.get(user, []),
            message=f"{similarities[twin, user]:.0%} of the domains and labels are those of {twin}",
        )
        for user, twin in twins.items()
    ]
    mean = fmean(similarities.values())
    summary = f"Mean Jaccard similarity {mean:.2f} (lower is more diverse); {len(twins)} user(s) nearly repeat another."
    return _PROFILES.check("warn" if findings else "pass", mean, summary, findings)


def repeated_dialogues(gathered: Gathered) -> Check:
    if not gathered.counts[SIMULATED]:
        return _REPEATS.skipped(f"The benchmark records no {SIMULATED}.")
    return _REPEATS.of_flaws(_repeats(gathered.sessions), f"{len(gathered.sessions):,} sessions")


def _repeats(digests: Sequence[SessionDigest]) -> Iterator[tuple[str, Flaw]]:
    first_with: dict[int, int] = {}
    for row, digest in enumerate(digests):
        sources = Counter(first_with.setdefault(phrase, row) for phrase in digest.sketch)
        del sources[row]
        for source, shared in sources.most_common(1):
            if (share := shared / len(digest.sketch)) >= _SAME_DIALOGUE:
                first = digests[source]
                message = f"about {share:.0%} of its phrases are those of {first.user}, session {first.session_id}"
                sessions = [first.session_id, digest.session_id] if first.user == digest.user else [digest.session_id]
                yield digest.user, Flaw(sessions, message)


def stock_openings(gathered: Gathered) -> Check:
    if not gathered.counts[SIMULATED]:
        return _OPENINGS.skipped(f"The benchmark records no {SIMULATED}.")
    digests = gathered.sessions
    openings: dict[str, list[SessionDigest]] = defaultdict(list)
    for digest in digests:
        openings[digest.opening].append(digest)
    flaws = [
        (user, Flaw(ids, f'{len(alike)} sessions open with "{opening}"'))
        for opening, alike in sorted(openings.items(), key=lambda item: -len(item[1]))
        if opening and len(alike) >= max(_STOCK_SESSIONS, _STOCK_SHARE * len(digests))
        for user, ids in _by_user(alike).items()
    ]
    return _OPENINGS.of_flaws(flaws, f"{len(digests):,} sessions")


def _by_user(digests: Iterable[SessionDigest]) -> dict[str, list[int]]:
    sessions: dict[str, list[int]] = {}
    for digest in digests:
        sessions.setdefault(digest.user, []).append(digest.session_id)
    return sessions
