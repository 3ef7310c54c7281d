"""Opens a run folder as a benchmark."""

from pathlib import Path

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.benchmark.schema import User


def open_run(path: Path) -> Benchmark:
    folder = RunFolder(path)
    config = folder.read_manifest().config
    folder.require_whole()
    planned, failed = {}, {}
    for progress in folder.all_progress():
        if folder.has_sessions(user := progress.plan.persona.id):
            planned[user] = len(progress.plan.schedule())
            if progress.failed_sessions:
                failed[user] = progress.failed_sessions

    def read(user: str) -> User:
        progress = folder.progress(user)
        assert progress is not None
        return progress.plan.as_user(folder.sessions(user))

    return Benchmark(
        name=path.resolve().name,
        user_ids=list(planned),
        language=config["language"],
        _read=read,
        missing_users=max(0, config["users"] - len(planned)),
        failed_sessions=failed,
        _planned_sessions=planned,
        _kind="run",
        _folder=path,
    )
