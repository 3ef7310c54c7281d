"""A plan or a session as text for a person to read."""

from collections.abc import Iterator

from permem_gen.benchmark.formats.run.plan import Event, Plan
from permem_gen.benchmark.schema import Fact, Session


def plan_text(plan: Plan) -> str:
    return "\n".join([f"USER {plan.persona.id}", plan.persona.text, *_profile(plan), *_events(plan)])


def session_text(session: Session) -> str:
    label = f"project: {session.project_title}" if session.memory_required else "transient"
    lines = [f"SESSION {session.session_id}, {session.date}, {session.domain} ({label})", session.event_title]
    for index, turn in enumerate(session.dialogue):
        lines += ["", f"{turn.role.capitalize()}: {turn.content}"]
        lines += [f"    {_fact(fact)}" for fact in session.gt_memory if fact.evidence_turn == index]
        lines += [f"    [forget {r.fact_id}]" for r in session.forgets if r.evidence_turn == index]
    if session.ungrounded:
        lines += ["", f"Planned but not stated, so not scored: {', '.join(session.ungrounded)}"]
    return "\n".join(lines)


def _profile(plan: Plan) -> Iterator[str]:
    yield "\nPROFILE"
    for entry in plan.profile:
        if entry.use:
            kind = "long-horizon" if entry.memory_required else "transient"
            yield f"{entry.domain} ({kind}, {entry.frequency}): {entry.reason}"
            yield from (f"    dropped by a judge: {objection}" for objection in entry.objections)
    if plan.voice:
        yield f"\nVOICE\n{plan.voice}"


def _events(plan: Plan) -> Iterator[str]:
    for chapter in (chapter for phase in plan.phases for chapter in phase.chapters if chapter.life):
        yield f"\nOUTLINE\n{chapter.life}"
        yield from (f"- {m.track.domain}: {m.outline}" for m in chapter.matters if m.track.long_horizon)
    if not (schedule := plan.schedule()):
        if plan.events:
            yield "\nSKELETON"
        for event in plan.events:
            yield from _event("-", event)
        return
    yield "\nTIMELINE"
    for session_id, (slot, event) in enumerate(schedule, 1):
        yield from (f"\nSHIFT: {s.name}\n{s.description}\n" for s in plan.shifts if s.first_session == session_id)
        yield from _event(f"{session_id}. {slot.date}", event)
        if slot.anchor_life_event:
            yield f"    life event: {slot.anchor_life_event}"


def _event(heading: str, event: Event) -> Iterator[str]:
    yield f"{heading} {event.ref.domain} / {event.project_title or 'transient'} / {event.title}"
    yield f"    {event.description}"
    for point in event.points:
        kind = f"forget {point.forgets}" if point.forgets else "detail"
        yield f"    {_fact(point.fact)}" if point.fact else f"    [{kind}] {point.text}"


def _fact(fact: Fact) -> str:
    return f"[{fact.id} {fact.type}{f', supersedes {fact.supersedes}' if fact.supersedes else ''}] {fact.fact}"
