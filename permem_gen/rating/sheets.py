"""A blind, seeded sample of a benchmark, as a person sees it."""

import hashlib
import json
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import Session, User
from permem_gen.core.records import Record
from permem_gen.core.seeds import seed_of

# In the order of a sheet: labels come first, because the other tasks show how the user's domains are labelled.
# `history` is `label` with the user's other chats in view. It is too long for a sheet, so only models are given it.
Task = Literal["label", "history", "dialogue", "profile", "skeleton"]

TASKS: tuple[Task, ...] = get_args(Task)
LABEL_TASKS = ("label", "history")
SAMPLE_SIZE = 20
QUESTIONS: dict[Task, str] = {
    "label": "Should an assistant store this session? Store it if it is one of several chats that this user has about "
    "one matter. Skip it if it is their only chat about that matter.",
    "dialogue": "Pass if all hold: the chat is the planned event and sounds like this person; what the user tells "
    "about themselves comes up naturally; nobody swaps roles, loops, shows instructions or knows what was never said.",
    "profile": "Pass if all hold: the domains suit this person; nothing seriously contradicts their description; each "
    "label and frequency agrees with its reason; the reasons are believable.",
    "skeleton": "Pass if all hold: the projects and events suit this person; their sizes are sensible; the timeline "
    "is coherent; it reads like a real life.",
}


class Item(Record):
    id: str
    task: Task
    text: str
    """All that the rater sees."""
    question: str
    choices: tuple[str, str]


class Subject(NamedTuple):
    """What an item is about, which its rater is not told."""

    task: Task
    user: str
    session_id: int | None = None


def choices(task: Task) -> tuple[str, str]:
    """Yes, then no."""
    return ("store", "skip") if task in LABEL_TASKS else ("pass", "fail")


def draw_sample(benchmark: Benchmark, *, seed: int = 0, size: int = SAMPLE_SIZE) -> list[Item]:
    """Up to `size` items of each task. A larger sample holds the smaller, and no session is in two tasks."""
    subjects = draw_subjects(benchmark, seed, size)
    items: dict[Subject, Item] = {}
    for user in map(benchmark.__getitem__, dict.fromkeys(subject.user for subject in subjects)):
        items |= {subject: _item(subject, user) for subject in subjects if subject.user == user.id}
    return [items[subject] for subject in subjects]


def draw_subjects(benchmark: Benchmark, seed: int, size: int) -> list[Subject]:
    everything = [subject for user in benchmark for subject in subjects_of(user)]
    everything.sort(key=lambda subject: seed_of(seed, subject.user, subject.session_id))
    drawn = {task: [subject for subject in everything if subject.task == task] for task in TASKS}
    # A dialogue is shown with its facts, which would give its label away.
    drawn |= {"label": drawn["label"][0::2], "history": [], "dialogue": drawn["dialogue"][1::2]}
    return [subject for task in TASKS for subject in drawn[task][:size]]


def subjects_of(user: User) -> Iterator[Subject]:
    if user.profile:
        yield Subject("profile", user.id)
    if any(session.event_title for session in user.sessions):
        yield Subject("skeleton", user.id)
    for session in user.sessions:
        if session.dialogue:
            yield from (Subject(task, user.id, session.session_id) for task in ("label", "history", "dialogue"))


def item_id(subject: Subject, user: User) -> str:
    """It depends on the data, so a sheet from another benchmark fits nothing. No spreadsheet reads it as a number."""
    if subject.session_id is None:
        content = [user.persona, *(session.event_title for session in user.sessions)]
    else:
        content = [turn.content for turn in session_of(subject, user).dialogue]
    return "i-" + hashlib.sha256(json.dumps([subject, content]).encode()).hexdigest()[:12]


def session_of(subject: Subject, user: User) -> Session:
    return next(session for session in user.sessions if session.session_id == subject.session_id)


def _item(subject: Subject, user: User) -> Item:
    task = subject.task
    person = [f"Person: {user.persona}"] if user.persona else []
    if task == "label":
        parts = _turns(session_of(subject, user))
    elif task == "dialogue":
        session = session_of(subject, user)
        parts = [*person, _plan(session), *_turns(session)]
    else:
        parts = [*person, "\n".join(_profile(user) if task == "profile" else _skeleton(user))]
    text = "\n\n".join(parts)
    return Item(id=item_id(subject, user), task=task, text=text, question=QUESTIONS[task], choices=choices(task))


def _turns(session: Session) -> list[str]:
    return [f"{turn.role.capitalize()}: {turn.content}" for turn in session.dialogue]


def _plan(session: Session) -> str:
    event = f"Planned event: {session.event_title}. {session.event_description}".strip()
    return "\n".join([event, *(f"Fact: {fact.fact}" for fact in session.gt_memory)])


def _profile(user: User) -> Iterator[str]:
    for entry in user.profile:
        if entry.accepted:
            label = "long-horizon" if entry.memory_required else "transient"
            yield f"{entry.domain}; {label}; {entry.frequency} frequency. {entry.reason}"


def _skeleton(user: User) -> Iterator[str]:
    for session in user.sessions:
        for shift in user.shifts:
            if session.session_id == shift.first_session:
                yield f"Their life changes. {shift.description}".strip()
        when = session.date or f"Month {session.month}"
        what = session.event_description or session.event_title
        yield f"{when}, {session.domain}, {session.project_title or 'one-off'}: {what}"
        for fact in session.gt_memory:
            yield f"    {fact.id}{f' replaces {fact.supersedes}' if fact.supersedes else ''}: {fact.fact}"
