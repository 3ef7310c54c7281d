"""Every check, in the order of the report.

To flag single sessions or facts, add a `UserSearch`, whose function takes a `UserText` and yields each `Flaw`. To
compare users, add `module:function`, which takes `Gathered` and gives a `Check`.
"""

from permem_gen.auditing.checks.gathered import SIMULATED, UserSearch

CHECKS: list[str | UserSearch] = [
    "shortcuts:length",
    "shortcuts:domain",
    "shortcuts:position",
    "shortcuts:words",
    "variety:domain_labels",
    UserSearch("structure", "Broken structure", "structure:broken", "sessions"),
    UserSearch("ungrounded", "Facts that the user does not state", "grounding:ungrounded", "facts"),
    UserSearch("evidence", "Wrong evidence turns", "grounding:wrong_evidence", "evidence turns"),
    UserSearch("duplicates", "Duplicate facts", "conflicts:duplicates", "facts"),
    UserSearch("contradictions", "Contradictory facts", "conflicts:contradictions", "facts"),
    UserSearch("said_early", "Facts said before their session", "grounding:said_early", "facts"),
    UserSearch("lasting_facts", "Lasting facts in transient sessions", "grounding:lasting_facts", "transient sessions"),
    UserSearch(
        "forgotten",
        "Facts said again after a request to forget",
        "grounding:said_after_forgetting",
        "requests to forget",
    ),
    UserSearch("role_confusion", "Role confusion", "simulation:role_confusion", SIMULATED),
    UserSearch("leaked_prompts", "Leaked prompt text", "simulation:leaked_prompts", SIMULATED),
    UserSearch("markup", "Reasoning markup and chat-template tokens", "simulation:markup", SIMULATED),
    "language:wrong_language",
    "variety:repeated_dialogues",
    "variety:stock_openings",
    "variety:profile_diversity",
]
