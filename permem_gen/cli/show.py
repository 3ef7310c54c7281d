from pathlib import Path

import click

from permem_gen.cli.shared import PATH, say
from permem_gen.core.errors import InputError, Unfinished, suggestion


@click.command()
@click.argument("run", metavar="DIR", type=PATH)
@click.option("--user", metavar="ID", help="Only this user. [default: all]")
@click.option("--session", type=int, metavar="N", help="Print this session's dialogue instead of the plan.")
def show(run: Path, user: str | None, session: int | None) -> None:
    """Print a run's plans, or a dialogue, for reading."""
    from permem_gen.benchmark.formats.run.folder import RunFolder
    from permem_gen.generation.show import plan_text, session_text

    folder = RunFolder(run)
    folder.read_manifest()
    folder.require_whole()
    if not (users := folder.user_ids()):
        raise Unfinished(f"{run} has no saved user yet. `permem-gen status {run}` shows how far it is.")
    if user is not None and user not in users:
        raise InputError(f"{run} has no user '{user}'. {suggestion(user, users[:50])}")
    chosen = [user] if user else users
    if session is None:
        texts = [plan_text(progress.plan) for name in chosen if (progress := folder.progress(name))]
    else:
        texts = [f"USER {n}\n{session_text(s)}" for n in chosen for s in folder.sessions(n) if s.session_id == session]
    if not texts:
        raise InputError(f"Session {session} has no dialogue. Without --session, the plan lists every session.")
    say("\n\n".join(texts))
