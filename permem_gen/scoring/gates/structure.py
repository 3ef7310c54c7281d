"""The structure-aware gate: a model keeps a note of which sessions form projects, and which stand alone."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import integer, list_of, narrowed
from permem_gen.scoring.gates.prompted import opening
from permem_gen.scoring.protocol import Chat, Tools

_SESSIONS_PER_UPDATE = 10


class _SessionRecord(BaseModel):
    purpose: str
    summary: str
    topic: str


class _NotedProject(BaseModel):
    label: str
    topic: str
    sessions: list[int]
    status: Literal["ongoing", "completed"]


class _Note(BaseModel):
    projects: list[_NotedProject]
    isolated_sessions: list[int]

    def stores(self, session: int) -> bool:
        """A session that the note leaves out is stored, as in the paper."""
        return session not in self.isolated_sessions or any(session in project.sessions for project in self.projects)


class _Notebook:
    """One user's records, numbered from 1, and the note made from them."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.records: dict[int, _SessionRecord] = {}
        self.note = _Note(projects=[], isolated_sessions=[])

    async def describe(self, chat: Chat) -> _SessionRecord:
        return await self._client.fill(_SessionRecord, "gate/record", chat=opening(chat))

    async def update(self, records: Sequence[_SessionRecord]) -> None:
        isolated = {number: record for number, record in self.records.items() if not self.note.stores(number)}
        new = dict(enumerate(records, len(self.records) + 1))
        self.records |= new
        form = _note_form(len(self.records))
        self.note = await self._client.fill(form, "gate/note", projects=self.note.projects, isolated=isolated, new=new)


def _note_form(sessions: int) -> type[_Note]:
    numbers = list_of(integer(1, sessions), 0, sessions)
    projects = list_of(narrowed(_NotedProject, sessions=numbers), 0, sessions)
    return narrowed(_Note, projects=projects, isolated_sessions=numbers)


class Structure:
    """As in the paper: the final note decides, so a later session can change an earlier one's fate."""

    model_roles = ("gate",)

    def __init__(self, tools: Tools) -> None:
        self._notebook = _Notebook(tools.client)

    async def decide_all(self, chats: list[Chat]) -> list[bool]:
        records = await together(self._notebook.describe(chat) for chat in chats)
        for start in range(0, len(records), _SESSIONS_PER_UPDATE):
            await self._notebook.update(records[start : start + _SESSIONS_PER_UPDATE])
        return [self._notebook.note.stores(number) for number in self._notebook.records]


class StructureOnline:
    """Updates the note with each session as it ends, and decides from the note as it then stands."""

    model_roles = ("gate",)
    looks_only_back = True

    def __init__(self, tools: Tools) -> None:
        self._notebook = _Notebook(tools.client)

    async def decide_all(self, chats: list[Chat]) -> list[bool]:
        decisions = []
        for number, record in enumerate(await together(self._notebook.describe(chat) for chat in chats), 1):
            await self._notebook.update([record])
            decisions.append(self._notebook.note.stores(number))
        return decisions
