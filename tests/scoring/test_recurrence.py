import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from permem_gen.benchmark.loading import load
from permem_gen.benchmark.schema import Turn
from permem_gen.cli.train import train
from permem_gen.core.embeddings import DEFAULT_EMBEDDER, Embedder, embedder
from permem_gen.core.errors import InputError
from permem_gen.core.resources import shipped
from permem_gen.scoring.gates.recurrence.gates import Recurrence, RecurrenceHindsight
from permem_gen.scoring.gates.recurrence.reading import read
from permem_gen.scoring.gates.recurrence.weights import load_weights
from permem_gen.scoring.protocol import Chat, Tools, chats_of
from permem_gen.training import recurrence
from permem_gen.training.shipped import fitted_users

EMBEDDER = embedder(DEFAULT_EMBEDDER)
USERS = list(load("sample"))


def online(chats, folder=""):
    gate = Recurrence(Tools("test", None, EMBEDDER, folder))
    return [gate.decide(chat) for chat in chats]


def hindsight(chats, folder=""):
    return RecurrenceHindsight(Tools("test", None, EMBEDDER, folder)).decide_all(chats)


def trained(bench):
    return CliRunner().invoke(train, ["recurrence", bench, "--out", "fitted"], catch_exceptions=False).output


def copy_of(*users, label=lambda session: session["memory_required"]):
    for user in users:
        shutil.copytree(shipped("outputs/sample") / user, Path("bench", user))
    for path in Path("bench").rglob("*.json"):
        session = json.loads(path.read_text())
        path.write_text(json.dumps(session | {"memory_required": label(session)}))
    return "bench"


@pytest.mark.parametrize(("gate", "target"), [(online, 0.80), (hindsight, 0.86)])
@pytest.mark.slow
def test_f1_on_users_left_out(gate, target):
    stored = np.concatenate([gate(chats_of(user)) for user in USERS])
    required = np.array([session.memory_required for user in USERS for session in user.sessions])
    assert 2 * (stored & required).sum() / (stored.sum() + required.sum()) >= target


def test_later_sessions_never_change_an_online_decision():
    ours, theirs = chats_of(USERS[0]), chats_of(USERS[1])
    assert online(ours[:15] + theirs[15:])[:15] == online(ours)[:15]


def test_a_fitted_user_is_scored_by_the_fold_without_them():
    weights = load_weights("", EMBEDDER.name)
    for user in USERS:
        [fold] = [fold for fold in weights.folds if user.id in fold.left_out]
        assert weights.model_for([read(chats_of(user)[5], EMBEDDER).past.fingerprint]) is fold.model
    reference = load("reference")
    fitted_on = {user for fold in weights.folds for user in fold.left_out}
    assert {reference.splits[user] for user in set(reference.user_ids) - fitted_on} == {"test"}


def test_a_users_first_lasting_session_is_stored():
    firsts = [next(at for at, session in enumerate(user.sessions) if session.memory_required) for user in USERS]
    assert sum(online(chats_of(user)[: at + 1])[at] for user, at in zip(USERS, firsts, strict=True)) >= 7


def test_a_users_labels_have_no_bearing_on_their_own_decisions():
    trained(copy_of("u01", "u02"))
    before = online(chats_of(USERS[0]), "fitted")
    for folder in ("bench", "fitted"):
        shutil.rmtree(folder)
    trained(copy_of("u01", "u02", label=lambda session: session["memory_required"] != (session["uuid"] == "u01")))
    assert online(chats_of(USERS[0]), "fitted") == before


@pytest.mark.slow
def test_refitting_gives_the_shipped_weights():
    weights, figures = recurrence.fitted("again", fitted_users(), EMBEDDER)
    assert weights.model.online.weights == pytest.approx(load_weights("", None).model.online.weights, abs=0.01)
    assert figures["recurrence"]["f1"] > figures["no-history"]["f1"] + 0.08


def test_empty_and_repeated_chats_are_decided():
    date = chats_of(USERS[0])[0].date
    chats = [Chat(date, ()), *[Chat(date, (Turn(role="user", content="?"),))] * 3]
    assert len(online(chats)) == len(hindsight(chats)) == 4
    assert hindsight([]) == []


@pytest.mark.parametrize(
    ("users", "label", "message"),
    [
        (["u01"], lambda session: session["memory_required"], "with labels, .* gives 1"),
        (["u01", "u02"], lambda session: None, "with labels, .* gives 0"),
        (["u01", "u02"], lambda session: True, "both kinds"),
    ],
)
def test_training_refuses_data_it_cannot_learn_from(users, label, message):
    with pytest.raises(InputError, match=message):
        trained(copy_of(*users, label=label))
    assert not Path("fitted/weights.json").exists()


def test_unusable_weights_are_refused():
    with pytest.raises(InputError, match="does not exist"):
        Recurrence.check_argument("nowhere", EMBEDDER)
    with pytest.raises(InputError, match="fitted with the embedder"):
        Recurrence.check_argument("", Embedder("other/model"))
    Path("weights.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer"):
        Recurrence.check_argument(".", EMBEDDER)
