"""The same replies give the same benchmark."""

import shutil
from pathlib import Path

from stored import FINISHED_USERS, assert_same, generate_again, read, unpack

import permem_gen


def test_the_journal_alone_gives_the_released_users_again(provider):
    unpack("finished-run-1")
    shutil.rmtree("finished/users")
    Path("finished/quality.json").unlink()

    generate_again(provider, "finished")
    assert provider.calls == []
    benchmark = permem_gen.load("finished")
    assert benchmark.user_ids == FINISHED_USERS
    assert_same(list(benchmark), read("expected/users.json"))
