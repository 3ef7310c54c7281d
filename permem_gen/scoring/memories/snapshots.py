"""Entries from snapshots in the paper's layout, each written in the session where it first appears."""

from permem_gen.benchmark.formats.paper.files import SessionFiles
from permem_gen.benchmark.schema import User
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import CallFailed, InputError
from permem_gen.scoring.memories.recorded import Recorded


class Snapshots(Recorded):
    takes_argument = True
    disabled = ("later updates, merges and deletions in the snapshots",)


def snapshot_files(argument: str) -> SessionFiles:
    if not argument or not typed_path(argument).exists():
        raise InputError(f"There are no snapshots at '{argument}'. Write it as snapshots:DIR, with a folder a user.")
    return SessionFiles(typed_path(argument))


def first_appearances(files: SessionFiles, user: User) -> list[list[str]]:
    """For each of the user's sessions, the texts that its snapshot is the first to hold."""
    names = files.by_user[user.id]
    if missing := [session.session_id for session in user.sessions if session.session_id not in names]:
        raise CallFailed("missing_snapshot", f"there is no snapshot of session {missing[0]}. --sessions scores fewer.")
    seen: set[str] = set()
    batches = []
    for session in user.sessions:
        entries = _entries(files, names[session.session_id])
        batches.append([text for entry_id, text in entries.items() if entry_id not in seen])
        seen.update(entries)
    return batches


def _entries(files: SessionFiles, name: str) -> dict[str, str]:
    try:
        memories = sorted(files.document(name)["memories"], key=lambda memory: memory.get("insert_order") or 0)
        texts = [(memory.get("memory_text") or memory["content"]).strip() for memory in memories]
        return {str(memory.get("memory_id", text)): text for memory, text in zip(memories, texts, strict=True)}
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{files.where(name)} needs a list 'memories', each with a 'memory_text'.") from None
