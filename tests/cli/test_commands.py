"""The commands around `generate`, and bad input to them."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import cli, start

import permem_gen
from permem_gen.core.statistics import gwet_ac1


def test_help_imports_nothing_heavy():
    program = "import sys, permem_gen.cli.main; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "click" in modules
    assert modules.isdisjoint({"pydantic", "litellm", "langgraph", "polars", "numpy", "asyncio"})


def test_every_public_name_resolves():
    assert all(getattr(permem_gen, name).__name__.rpartition(".")[2] == name for name in permem_gen.__all__)


def test_demo_runs_on_a_hosted_model_too_and_says_what_its_data_is_worth(job):
    result = cli("demo", *job.connection)
    assert result.exit_code == 0
    assert "not of publishable quality" in result.stdout
    (user,) = permem_gen.load("outputs/demo")
    assert len(user.sessions) >= 10


def test_quality_is_saved_and_printed_with_its_caveat(job):
    result = job()
    ratings = [json.loads(line) for line in next(Path("run").glob("users/*/ratings.jsonl")).read_text().splitlines()]
    dialogues = [rating for rating in ratings if rating["item"] == "dialogue"]
    assert (len(ratings), len(dialogues)) == (4, 2)
    assert all(r["passed"] == (min(r["marks"]["skeleton_fit"], r["marks"]["natural_facts"]) >= 4) for r in dialogues)
    saved = json.loads(Path("run/quality.json").read_text())
    assert [item["pass_rate"] for item in saved["items"]] == [1, 1, sum(r["passed"] for r in dialogues) / 2]
    assert "Gwet's AC1" in result.stdout
    assert "Judge and author are the same model (openai/scripted)" in result.stdout


@pytest.mark.parametrize(("split", "expected"), [(1, 0.990), (3, 0.969)])
def test_ac1_matches_the_papers_figures(split, expected):
    assert gwet_ac1([[True, True]] * (100 - split) + [[True, False]] * split) == pytest.approx(expected, abs=5e-4)


def test_the_manifest_says_how_the_run_was_made_and_not_where(job, provider, tmp_path):
    Path("people.csv").write_text("persona,age\nA baker,30\nA pupil,12\n")
    job("--personas", tmp_path / "people.csv", "--seed", 3)
    text = Path("run/manifest.json").read_text()
    manifest = json.loads(text)
    assert (manifest["format_version"], manifest["seed"], manifest["minors_left_out"]) == (2, 3, 1)
    assert (manifest["config"]["personas"], manifest["config"]["dialogue"]["exchanges"]) == ("people.csv", [2, 3])
    assert manifest["models"]["agent"][0]["model"] == "openai/scripted"
    assert "dialogues/user" in manifest["prompts"]
    assert str(tmp_path) not in text
    assert "127.0.0.1" not in text


def test_stats_gives_the_papers_table_and_profile_diversity(job):
    job("--users", 2, "--variant", "dynamic")
    first, second = permem_gen.load("run")
    stats = json.loads(cli("stats", "run", "--json").stdout)
    assert stats["dynamic"]["sessions"]["mean"] == (len(first.sessions) + len(second.sessions)) / 2
    assert stats["static"]["months"]["max"] == 6
    ours, theirs = ({(e.domain, e.memory_required) for e in user.profile if e.use} for user in (first, second))
    assert stats["profile_similarity"]["mean"] == len(ours & theirs) / len(ours | theirs)
    assert "Tokens per session" in cli("stats", "run").stdout


def test_export_writes_the_papers_layout_and_overwrites_nothing(job):
    job("--variant", "dynamic")
    arguments = ("export", "run", "--format", "permembench", "--out", "paper")
    assert cli(*arguments).exit_code == 0
    (user,) = permem_gen.load("run")
    assert len(list(Path("paper", user.id).iterdir())) == len(user.sessions)
    session = json.loads(Path("paper", user.id, "session_0001.json").read_text())
    assert " ".join(session) == (
        "uuid session_id month date domain memory_required project_id project_title event_id event_title "
        "event_description gt_memory dialogue anchor_life_event cross_domain_links"
    )
    assert Path("paper/static_cutoffs.csv").read_text().split()[1] == f"{user.id},{user.shift.first_session - 1}"
    assert "already exists" in cli(*arguments).stderr


def with_facts(rows):
    return [row for row in rows if row["gt_memory"]]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows[2].update(session_id=2), "the session is missing"),
        (lambda rows: rows.reverse(), "goes back in time"),
        (lambda rows: with_facts(rows)[0].update(event_id=9), "out of order"),
        (lambda rows: with_facts(rows)[0].update(memory_required=False), "transient session has reference memories"),
        (lambda rows: with_facts(rows)[0]["gt_memory"][0].update(evidence_turn=1), "points at no user turn"),
        (lambda rows: with_facts(rows)[0]["gt_memory"][0].update(supersedes="f99"), "does not hold before it"),
        (lambda rows: [row["gt_memory"][0].update(fact="Same.") for row in with_facts(rows)], "repeats"),
        (lambda rows: rows[0]["dialogue"].pop(0), "whole exchanges"),
    ],
)
def test_validate_finds_damage(job, damage, message):
    job()
    assert cli("validate", "run").exit_code == 0
    path = next(Path("run").glob("users/*/sessions.jsonl"))
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    damage(rows)
    path.write_text("\n".join(map(json.dumps, rows)))
    result = cli("validate", "run")
    assert (result.exit_code, message in result.stdout) == (1, True)


def test_a_broken_data_file_is_named_with_its_line(job):
    job()
    path = next(Path("run").glob("users/*/sessions.jsonl"))
    path.write_bytes(path.read_bytes().replace(b'"session_id": 2', b'"session_id": "two"'))
    assert "sessions.jsonl, line 2 is damaged (session_id" in cli("stats", "run").stderr


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ("usres = 3", [], "there is no setting 'usres'. Did you mean 'users'?"),
        ("[roles.planer]\nmodel = 'x'", [], "Did you mean 'planner'?"),
        ("[[roles.judges]]\ntemprature = 1\n[[roles.judges]]", [], "Did you mean 'temperature'?"),
        ("[prices.x]\ninpt = 1\noutput = 1", [], "Did you mean 'input'?"),
        ("[dialogue]\nseed = 1", [], "'seed' belongs at the top"),
        ("redos = 1", [], "'redos' belongs under [dialogue]"),
        ("[dialogue]\nexchanges = [9, 4]", [], "'dialogue.exchanges': should be a number, or [low, high]"),
        ("[[roles.judges]]\nmodel = 'x'", [], "needs at least two [[roles.judges]]"),
        ("api_key = 'hunter2'", [], "Keys come from the environment"),
        ("params = {api_key = 'hunter2'}", [], "would put a credential in the manifest"),
        ("preset = 'papr'", [], "Did you mean 'paper'?"),
        ("users = 1\nlanguage = French", [], "line 2"),
        ("", ["--users", 0], "'users': should be greater than or equal to 1"),
        ("", ["--users", 500], "500 users were asked for, but built-in has only 44 personas"),
        ("domains = ['Bees']", [], "needs at least 2 domains"),
        ("domains = ['Bees', 'Boats']", ["--variant", "dynamic"], "needs at least 3 domains"),
        ("", ["--max-cost", 5], "the price of openai/scripted is unknown"),
        ("", ["--api-base", "localhost:8000"], "should be an address such as"),
        ("", ["--model", "scripted"], "names no provider"),
        ("", ["--model", "anthropic/claude-sonnet-4-5", "--api-base", ""], "Set ANTHROPIC_API_KEY"),
        ("", ["--personas", "nobody.csv"], "nobody.csv does not exist"),
        ("", ["--prompts", "nowhere"], "nowhere holds no prompts"),
    ],
)
def test_bad_input_is_refused_before_money_is_spent(job, provider, config, flags, message):
    Path("config.toml").write_text(config)
    result = job(*flags, status=2)
    assert message in result.stderr
    assert "hunter2" not in result.output
    assert (provider.calls, Path("run").exists()) == ([], False)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("dialogues/agnet.jinja", "", "Did you mean 'dialogues/agent'?"),
        ("dialogues/agent.jinja", "{% block user %}\n{{ oops {% endblock %}", "agent.jinja, line 2"),
        ("dialogues/agent.jinja", "Be kind.", "end with {% block user %}"),
        ("dialogues/agent.jinja", "{% block user %}{{ persona }}{% endblock %}", "'persona' is undefined"),
    ],
)
def test_a_broken_prompt_is_named(job, name, text, message):
    Path("mine/dialogues").mkdir(parents=True)
    Path("mine", name).write_text(text)
    assert message in job("--prompts", "mine", status=2).stderr


def test_flags_override_the_config_which_overrides_the_preset(job, provider):
    Path("study").mkdir()
    Path("study/people.csv").write_text("id,persona\nann,A baker\n")
    config = "preset = 'demo'\nseed = 1\npersonas = 'people.csv'\n[dialogue]\nredos = 0\n[roles.user]\nmodel = 'x/y'\n"
    Path("study/run.toml").write_text(config.replace("\n", "\r\n"), encoding="utf-16")
    job("--config", "study/run.toml", "--seed", 2)
    manifest = json.loads(Path("run/manifest.json").read_text())
    assert (manifest["seed"], manifest["config"]["dialogue"]["redos"]) == (2, 0)
    assert manifest["config"]["aids"]["small_prompts"]
    assert {call.body["model"] for call in provider.calls} == {"scripted"}


def test_a_model_flag_of_another_provider_does_not_get_the_configs_key(job, provider):
    os.environ["WORK_KEY"] = "made-up-key-123"
    job.configure("model = 'hosted_vllm/work'\napi_key_env = 'WORK_KEY'")
    job("--until", "profile")
    assert not any("Authorization" in call.headers for call in provider.calls)


def test_a_folder_that_holds_something_else_is_left_alone(job):
    Path("run").mkdir()
    Path("run/thesis.tex").write_text("years of work")
    assert "holds something other than a run" in job(status=2).stderr
    assert os.listdir("run") == ["thesis.tex"]  # noqa: PTH208
    assert cli("status", "run").exit_code == 2


def test_progress_is_plain_lines_in_a_pipe_and_live_on_a_terminal(job, provider):
    provider.latency = 0.03
    stdout, stderr = start(*job.arguments("--json")).communicate()
    assert json.loads(stdout)["state"] == "finished"
    assert all(part in stderr for part in ("0/1 users", "calls", "tokens", "cost", "left"))
    assert "\x1b" not in stderr

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "permem_gen", *job.arguments(out="again")]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    shown = b""
    while b"calls" not in shown:
        shown += os.read(ours, 4096)
    process.kill()
    process.wait()
    os.close(ours)
    os.close(theirs)
    assert b"\x1b[2K" in shown
