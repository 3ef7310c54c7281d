import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import cli
from provider import error

import permem_gen
from permem_gen.auditing.audit import audit
from permem_gen.core.resources import shipped


@pytest.fixture
def bench():
    shutil.copytree(shipped("outputs/sample"), "bench")


def keep_users(count):
    for folder in sorted(Path("bench").glob("u*"))[count:]:
        shutil.rmtree(folder)


def read(user, number):
    return json.loads(Path(f"bench/{user}/session_{number:04}.json").read_text())


@contextmanager
def editing(user, number):
    yield (session := read(user, number))
    Path(f"bench/{user}/session_{number:04}.json").write_text(json.dumps(session))


def edit_all(change):
    for path in Path("bench").glob("u*/*.json"):
        change(session := json.loads(path.read_text()))
        path.write_text(json.dumps(session))


def audited(*flags, status=0, source="bench"):
    result = cli("audit", source, "--strict", "--json", *flags)
    assert result.exit_code == status, result.output
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def named(check):
    return {(finding["user"], number) for finding in check["findings"] for number in finding["session_ids"]}


@pytest.fixture(scope="module")
def clean():
    return {check.name: check.model_dump() for check in audit(permem_gen.load("sample")).checks}


def test_the_sample_passes_and_gives_the_same_audit_again(clean):
    assert audited(source="sample") == clean
    assert {name for name, check in clean.items() if check["status"] != "pass"} == {"words", "ungrounded", "forgotten"}
    assert "Under 0.5 is no shortcut" in cli("audit", "sample").stdout


def fact(text, question, answer):
    return {"id": "x", "fact": text, "probing_question": question, "answer": answer, "evidence_turn": 0}


def adding(turn=0, text="", memory=None):
    def plant(session):
        session["dialogue"][turn]["content"] += text
        session["gt_memory"] += [memory] if memory else []

    return plant


def replacing(turn, text):
    return lambda session: session["dialogue"][turn].update(content=text)


def pointing_at(turn):
    return lambda session: session["gt_memory"][0].update(evidence_turn=turn)


PARROT = fact("Lorraine owns a parrot named Gerald.", "What is her parrot called?", "Gerald")
ALLERGY = "What food is Lorraine allergic to?"
SHELLFISH = " I am allergic to shellfish."

# In u01, session 1 is transient, and session 2 holds a sodium limit (turn 0) and a shellfish allergy (turn 2).
PLANTS = {
    "said by nobody": ("ungrounded", "fail", 2, adding(memory=PARROT)),
    "said by the assistant": ("ungrounded", "fail", 2, adding(1, " You own a parrot named Gerald.", PARROT)),
    "another user turn": ("evidence", "fail", 2, pointing_at(4)),
    "an assistant turn": ("structure", "fail", 2, pointing_at(1)),
    "another number": ("evidence", "warn", 2, lambda session: session["gt_memory"][0].update(answer="2,300")),
    "a copy": ("duplicates", "fail", 4, adding(0, SHELLFISH, fact("Lorraine has a shellfish allergy.", "", ""))),
    "a rewording": ("duplicates", "warn", 4, adding(0, SHELLFISH, fact("Shellfish is out.", ALLERGY, "shellfish"))),
    "another answer": ("contradictions", "fail", 4, adding(0, " No peanuts.", fact("No peanuts.", ALLERGY, "Peanuts"))),
    "a denial": ("contradictions", "fail", 4, adding(0, SHELLFISH, fact("Lorraine has no shellfish allergy.", "", ""))),
    "said early": ("said_early", "warn", 1, adding(0, " That shellfish allergy of mine is a bother.")),
    "a restated trait": ("lasting_facts", "warn", 6, adding(0, " That shellfish allergy of mine is a bother.")),
    "a new trait": ("lasting_facts", "warn", 1, adding(0, " By the way, I’m severely allergic to penicillin.")),
    "a transient memory": ("lasting_facts", "fail", 1, adding(0, " My parrot is named Gerald.", PARROT)),
    "Spanish": ("language", "warn", 1, replacing(1, "Es mejor salir muy temprano, que el viaje es largo y con frío.")),
    "Korean": ("language", "warn", 1, replacing(0, "장례식에 늦지 않으려면 언제 출발해야 할까요?")),
    "a copied dialogue": ("repeated_dialogues", "warn", 6, lambda s: s.update(dialogue=read("u01", 1)["dialogue"])),
    "a helpful user": ("role_confusion", "warn", 1, replacing(2, "I'd be happy to help! Leave at six.")),
    "a needy assistant": ("role_confusion", "warn", 1, replacing(1, "Can you help me plan my trip?")),
    "both sides at once": ("role_confusion", "warn", 1, adding(0, "\nAssistant: At six.")),
    "our prompt": ("leaked_prompts", "warn", 1, adding(0, " You play a person who is typing to an AI chat assistant.")),
    "a chat token": ("markup", "fail", 1, adding(1, "<|im_end|>")),
}


@pytest.mark.parametrize(("name", "status", "number", "plant"), PLANTS.values(), ids=PLANTS)
def test_a_planted_flaw_is_named(bench, clean, name, status, number, plant):
    keep_users(2)
    with editing("u01", number) as session:
        plant(session)
    check = audited(status=int(status == "fail"))[name]
    assert check["status"] == status
    new = [finding for finding in check["findings"] if finding not in clean[name]["findings"]]
    assert ("u01", number) in named({"findings": new})


def padded(session):
    session["dialogue"][1]["content"] += " Do take care." * 40 * session["memory_required"]


def middling(session):
    extra = 100 if session["memory_required"] else 200 * (session["session_id"] % 2)
    session["dialogue"][1]["content"] += " Do take care." * extra


@pytest.mark.parametrize(
    ("name", "plant"),
    [
        ("length", padded),
        ("length", middling),
        ("domain", lambda session: session.update(domain=f"Domain {session['memory_required']}")),
        ("position", lambda session: session.update(memory_required=session["session_id"] > 20)),
    ],
)
def test_a_planted_shortcut_fails(bench, name, plant):
    edit_all(plant)
    check = audited(status=1)[name]
    assert (check["status"], check["value"] > 0.9) == ("fail", True)
    assert ("u01", 2) in named(check)
    assert cli("audit", "bench").exit_code == 0


def test_telling_words_are_warned_of_and_do_not_fail(bench):
    def plant(session):
        marks = "alpha beta gamma delta" if session["memory_required"] else "omega sigma kappa theta"
        session["dialogue"][1]["content"] += f" {marks}"

    edit_all(plant)
    check = audited()["words"]
    assert (check["status"], check["value"] > 0.9) == ("warn", True)


def test_stock_openings_are_named(bench):
    for user in ("u01", "u02", "u03", "u04", "u05"):
        with editing(user, 3) as session:
            session["dialogue"][0]["content"] = "Hi, I was wondering: " + session["dialogue"][0]["content"]
    assert named(audited()["stock_openings"]) == {(f"u0{n}", 3) for n in range(1, 6)}


def test_a_copied_user_shows_as_a_twin_with_one_sided_domains(bench):
    keep_users(1)
    shutil.copytree("bench/u01", "bench/u02")
    checks = audited(status=1)
    assert ("u02", 1) in named(checks["profile_diversity"])
    assert {("u01", 1), ("u02", 1)} <= named(checks["domain_labels"])


def test_what_cannot_be_checked_is_skipped_with_the_reason(bench):
    keep_users(1)
    assert "two users" in audited()["length"]["summary"]

    def strip(session):
        del session["memory_required"]
        for memory in session["gt_memory"]:
            del memory["evidence_turn"]

    edit_all(strip)
    checks = audited()
    for name, reason in {"words": "no labels", "evidence": "no evidence", "lasting_facts": "no transient"}.items():
        assert (checks[name]["status"], checks[name]["value"]) == ("skipped", None)
        assert reason in checks[name]["summary"]


def test_the_language_can_be_named(bench):
    keep_users(1)
    assert len(named(audited("--language", "korean")["language"])) == 40


def test_the_papers_lengths_are_a_shortcut(job):
    Path("config.toml").write_text("users = 2\n[plan.before_shift]\nsessions = 16\n")
    job("--preset", "paper", "--until", "dialogues")
    assert audited(source="run", status=1)["length"]["status"] == "fail"


def test_a_model_reads_every_session_once_and_a_failed_call_is_no_verdict(bench, job, provider):
    keep_users(1)

    def script(call):
        if "Miss Hattie" in call.text and not call.repeat:
            return error(400, "content_filter")
        if "ham hock" in call.text:
            return json.dumps(call.document() | {"fact_2": {"reason": "Never said.", "verdict": False}})
        return None

    provider.script = script
    result = cli("audit", "bench", "--out", "out", "--json", *job.connection)
    assert result.exit_code == 3
    first = json.loads(result.stdout)
    assert [failure["session_id"] for failure in first["failures"]["u01"]] == [1]
    assert first["checks"][-1]["summary"] == "None in 39 sessions."

    checks = audited("--out", "out", *job.connection, status=1)
    assert ("u01", 2) in named(checks["model_ungrounded"])
    assert checks["model_language"]["summary"] == "None in 40 sessions."
    assert len(provider.calls) == 40 + 1 + 1
    assert json.loads(Path("out/audit.json").read_text())["model"] == "openai/scripted"


def test_half_a_request_for_a_model_is_refused(job):
    for flags, remedy in ((job.connection, "needs --out DIR"), (job.connection[2:], "needs --model")):
        result = cli("audit", "sample", *flags)
        assert result.exit_code == 2
        assert remedy in result.stderr


def test_reasoning_markup_fails_unless_it_is_quoted_as_code(bench):
    keep_users(2)
    for number, text in ((3, "<|channel|>analysis<|message|>Be brief."), (4, "Strip `<think>` first.")):
        with editing("u01", number) as session:
            session["dialogue"][1]["content"] += text
    assert named(audited(status=1)["markup"]) == {("u01", 3)}


def test_a_fact_whose_numbers_the_user_spells_out_is_stated(small_bench):
    path = Path("bench/ann/session_0001.json")
    session = json.loads(path.read_text())
    session["gt_memory"][0] |= {"fact": "The user paid 27 for a 5kg bag of rice.", "answer": "27"}
    session["dialogue"][0]["content"] = "it came to twenty seven for five kilos"
    session["dialogue"][1]["content"] = "You paid 27 for a 5kg bag of rice."
    path.write_text(json.dumps(session))
    assert next(check for check in permem_gen.audit("bench").checks if check.name == "ungrounded").status == "pass"
