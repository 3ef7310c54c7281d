"""A teacher that calls no model: it fills the memory systems' forms from a session's reference memories."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from permem_gen.benchmark.schema import Fact, Session
from permem_gen.llm.forms import F
from permem_gen.scoring.memories.prompted import one_line
from permem_gen.scoring.protocol import Entry


@dataclass(frozen=True)
class ReferenceTeacher:
    session: Session
    wording: Mapping[str, str]
    """Of all the user's facts, by id."""

    async def fill(self, form: type[F], prompt: str, **values: Any) -> F:
        reply = self._reply(prompt.removeprefix("memory/"), values)
        most = {name: field.metadata[-1].max_length for name, field in form.model_fields.items() if field.metadata}
        return form.model_validate({name: value[: most.get(name)] for name, value in reply.items()})

    def _reply(self, task: str, values: dict[str, Any]) -> dict[str, Any]:
        facts, title = self.session.gt_memory, self.session.event_title
        match task:
            case "r1_extract":
                return {"facts": [self._text(fact) for fact in facts]}
            case "r1_manage":
                return {"operations": [self._filed(text, values["entries"]) for text in values["facts"]]}
            case "core":
                return self._core_edit([fact for fact in facts if fact.type == "user_profile"], values["core"])
            case "semantic":
                states = [fact for fact in facts if fact.type == "ongoing_state"]
                return {"operations": [self._noted(fact, values["entries"]) for fact in states]}
            case "episodic" if facts and title:
                return {"operations": [{"operation": "ADD", "text": f"{values['date']}: {title}"}]}
        return no_change(task)

    def _filed(self, text: str, shown: dict[int, Entry]) -> dict[str, Any]:
        outdated = [self._outdated(fact) for fact in self.session.gt_memory if self._text(fact) == text]
        for number, entry in shown.items():
            if entry.text == text:
                return {"operation": "NOOP", "entry": number, "text": ""}
            if entry.text in outdated:
                return {"operation": "UPDATE", "entry": number, "text": text}
        return {"operation": "ADD", "entry": 0, "text": text}

    def _noted(self, fact: Fact, shown: list[str]) -> dict[str, str]:
        return {"operation": "UPDATE" if self._outdated(fact) in shown else "ADD", "text": self._text(fact)}

    def _core_edit(self, facts: list[Fact], core: str) -> dict[str, str]:
        old = next((old for fact in facts if (old := self._outdated(fact)) and old in core), "")
        return {"operation": "REPLACE" if old else "APPEND", "old_text": old, "text": " ".join(map(self._text, facts))}

    def _text(self, fact: Fact) -> str:
        return one_line(self.wording[fact.id])

    def _outdated(self, fact: Fact) -> str:
        return one_line(self.wording.get(fact.supersedes or "", ""))


def no_change(task: str) -> dict[str, Any]:
    replies: dict[str, dict[str, Any]] = {
        "core": {"operation": "APPEND", "old_text": "", "text": ""},
        "compress": {"text": ""},
        "r1_extract": {"facts": []},
    }
    return replies.get(task, {"operations": []})
