"""The results that ship for `reference`, which the word `baselines` stands for."""

from collections.abc import Iterable
from pathlib import Path

from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.resources import shipped
from permem_gen.scoring.results import SUMMARY

BASELINES = "baselines"


def baseline_folders() -> list[Path]:
    return sorted(path.parent for path in shipped("outputs/baselines").glob(f"*/{SUMMARY}"))


def own_folders(given: Iterable[PathLike]) -> tuple[list[Path], bool]:
    """The user's own, and whether the baselines were named too. Results of their own under that name come first."""
    given, by_name = list(given), {folder_name(folder): folder for folder in baseline_folders()}
    own = [typed_path(one) for one in given if one != BASELINES or Path(BASELINES, SUMMARY).is_file()]
    own = [path if path.exists() else by_name.get(path.as_posix(), path) for path in own]
    return own, len(own) < len(given)


def folder_name(folder: Path) -> str:
    return f"{BASELINES}/{folder.name}" if folder.parent == shipped("outputs/baselines") else str(folder)
