"""Takes in one chat: rates its clauses, applies what it takes back, and judges each project's chances anew."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from permem_gen.core.embeddings import Embedder
from permem_gen.core.words import words
from permem_gen.scoring.fitted import FittedWeights
from permem_gen.scoring.gates.recurrence.threads import with_hindsight
from permem_gen.scoring.linear import probability
from permem_gen.scoring.memories.selective.clauses import Clause, clauses_of
from permem_gen.scoring.memories.selective.cues import essential_in
from permem_gen.scoring.memories.selective.features import clause_features, read_clauses
from permem_gen.scoring.memories.selective.forgetting import after_forgetting
from permem_gen.scoring.memories.selective.notes import Note, NoteClause, topic_of
from permem_gen.scoring.memories.selective.replacing import after_replacing, essential_once
from permem_gen.scoring.memories.selective.state import RememberedChat, SelectiveState
from permem_gen.scoring.memories.selective.trimming import within_entries, within_tokens
from permem_gen.scoring.memories.selective.weights import (
    SelectiveModel,
    features_alone,
    features_with_history,
    fingerprints_of,
)
from permem_gen.scoring.protocol import Chat

_CLAUSES_IN_A_NOTE = 12
_CLAUSES_LOOKED_BACK = 6
_DECIMALS = 5


@dataclass(frozen=True)
class SelectiveWriter:
    weights: FittedWeights[SelectiveModel]
    embedder: Embedder
    token_budget: int | None
    entry_budget: int | None = None
    history: bool = True
    trimming: bool = True
    replacement: bool = True

    def after(self, state: SelectiveState, chat: Chat) -> SelectiveState:
        marks = fingerprints_of(chat)
        model = self.weights.model_for([*marks, *(mark for known in state.recent for mark in known.fingerprints)])
        clauses = clauses_of(chat.user_messages)
        reading = read_clauses(chat, clauses, self.embedder)
        latest = RememberedChat(past=reading.past, score=float(model.manner(reading.manner)), fingerprints=marks[:1])
        notes, made = list(state.notes), state.notes_made
        for said in self._rated(clauses, model, chat):
            made += 1
            note = Note(id=str(made), chat=state.chats_seen + 1, date=chat.date, clauses=said, clauses_said=len(said))
            notes = self._revised(notes, note)
        recent = self._with_chances([*state.recent, latest][-model.remembered_chats :], model)
        return self.fitted(SelectiveState(notes=notes, recent=recent, chats_seen=state.chats_seen + 1, notes_made=made))

    def fitted(self, state: SelectiveState) -> SelectiveState:
        if self.entry_budget:
            state = state.model_copy(update={"notes": within_entries(state, self.entry_budget)})
        if self.token_budget:
            state = state.model_copy(update={"notes": within_tokens(state, self.token_budget, by_clause=self.trimming)})
        return state

    def _rated(self, clauses: list[Clause], model: SelectiveModel, chat: Chat) -> list[list[NoteClause]]:
        """A list for each message, or for each part of a long one."""
        if not clauses:
            return []
        features, uses = clause_features(clauses, self.embedder), Counter(words(chat.transcript))
        lasting, ongoing = (probability(head(features)).round(_DECIMALS) for head in (model.lasting, model.ongoing))
        parts: list[list[NoteClause]] = []
        for _, places in groupby(range(len(clauses)), key=lambda at: clauses[at].message):
            parts.append([])
            for at in places:
                clause = clauses[at]
                if len(parts[-1]) >= _CLAUSES_IN_A_NOTE and clause.sentence != parts[-1][-1].sentence:
                    parts.append([])
                earlier = " ".join(before.text for before in clauses[:at][-_CLAUSES_LOOKED_BACK:])
                parts[-1].append(
                    NoteClause(
                        text=clause.text,
                        place=len(parts[-1]),
                        sentence=clause.sentence,
                        lasting=lasting[at],
                        ongoing=ongoing[at],
                        essential=bool(essential_in(clause.text)),
                        topic=topic_of(clause.text, earlier, uses),
                    )
                )
        return parts

    def _revised(self, held: list[Note], new: Note) -> list[Note]:
        held, new = after_forgetting(held, new, self.embedder)
        if self.replacement:
            held, new = after_replacing(held, new, self.embedder)
        return [note for note in [*held, essential_once(held, new)] if note.clauses]

    def _with_chances(self, recent: list[RememberedChat], model: SelectiveModel) -> list[RememberedChat]:
        scores = np.array([known.score for known in recent])
        if self.history:
            threads = with_hindsight([known.past for known in recent], model.opening_weight)
            chances = model.with_history.chances(features_with_history(scores, threads))
        else:
            chances = model.without_history.chances(features_alone(scores))
        pairs = zip(recent, chances.round(_DECIMALS).tolist(), strict=True)
        return [known.model_copy(update={"still_going": chance}) for known, chance in pairs]
