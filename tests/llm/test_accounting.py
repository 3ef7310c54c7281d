"""The cap holds against what a provider would bill, however it words its usage."""

import datetime
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from conftest import cli
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from provider import completion, counted

import permem_gen
from permem_gen.llm.backend import Tokens
from permem_gen.llm.catalogue import _table, look_up, retirement_warning
from permem_gen.llm.settings import ModelSettings

PRICES = '[prices."openai/scripted"]\ninput = 10\noutput = 50\ncached_input = 1\ncache_write = 12.5\n'
ROOT = Path(__file__).parents[2]


def worded(shape, plain, read, stored, visible, reasoning):
    sent, written = plain + read + stored, visible + reasoning
    usual = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    usual["prompt_tokens_details"] = {"cached_tokens": read, "cache_write_tokens": stored}
    apart = {"completion_tokens": visible, "completion_tokens_details": {"reasoning_tokens": reasoning}}
    outside = {"cache_read_input_tokens": read, "cache_creation_input_tokens": stored}
    return {
        "usual": usual,
        "reasoning only in the total": usual | {"completion_tokens": visible},
        "reasoning apart": usual | apart,
        "reasoning apart, no total": usual | apart | {"total_tokens": None},
        "cache apart": {"prompt_tokens": plain, "completion_tokens": written, **outside},
        "null reply": usual | {"completion_tokens": None, "total_tokens": None},
        "null prompt": usual | {"prompt_tokens": None},
        "zeros": dict.fromkeys(["prompt_tokens", "completion_tokens", "total_tokens"], 0),
        "empty": {},
    }[shape]


SHAPES = ["usual", "reasoning only in the total", "reasoning apart", "reasoning apart, no total", "cache apart"]
SHAPES += ["null reply", "null prompt", "zeros", "empty"]


@pytest.mark.parametrize("shape", SHAPES)
@settings(
    max_examples=2,
    deadline=None,
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(read=st.integers(0, 100), stored=st.integers(0, 100), reasoning=st.integers(0, 290), cap=st.floats(0.15, 0.25))
@example(read=0, stored=100, reasoning=290, cap=0.2)
def test_the_bill_never_passes_the_cap(either_transport, provider, shape, read, stored, reasoning, cap):
    shutil.rmtree("run", ignore_errors=True)
    provider.calls.clear()
    provider.script = lambda call: counted(completion(call.answer()), **worded(shape, 40, read, stored, 10, reasoning))
    either_transport.configure("max_tokens = 300", PRICES)
    assert "cap" in either_transport("--max-cost", cap, "--users", 5, status=3).stderr
    bill = len(provider.calls) * (40 * 10 + read + stored * 12.5 + (10 + reasoning) * 50) / 1e6
    charged = sum(row.cost for row in permem_gen.status("run").usage)
    assert 0 < bill <= charged + 1e-9 <= cap + 1e-9
    if shape == "usual":
        assert charged == pytest.approx(bill)


def tariff(model, **more):
    return look_up(ModelSettings(model=model, **more)).price


def test_tiers_cache_writes_and_service_tiers_are_priced():
    assert tariff("openai/gpt-6-luna").cost(Tokens(272_000, 1000)) == pytest.approx(0.0272 + 0.0005)
    assert tariff("openai/gpt-6-luna").cost(Tokens(300_000, 1000)) == pytest.approx(0.06 + 0.00075)
    assert tariff("dashscope/qwen-flash").cost(Tokens(300_000, 0)) == pytest.approx(0.075)
    assert tariff("anthropic/claude-sonnet-5").most(1000, 0) == pytest.approx(0.0025)
    assert tariff("openai/gpt-5.4-mini", params={"service_tier": "priority"}).most(1000, 0) == pytest.approx(0.0015)


def test_every_listed_model_has_a_price_above_nothing_or_none():
    prices = [look_up(ModelSettings(model=name)).price for name in _table()]
    assert all(price.cost(Tokens(1, 0)) > 0 < price.cost(Tokens(0, 1)) for price in prices if price)
    result = cli("generate", "--out", "run", "--model", "gemini/gemini-exp-1206", "--max-cost", 1, "--dry-run")
    assert result.exit_code == 2
    assert "price of gemini/gemini-exp-1206 is unknown" in result.stderr


def test_a_deployment_takes_its_price_and_token_parameter_from_its_base_model(job, provider):
    job.configure('base_model = "openai/gpt-5.4-mini"')
    job("--until", "profile", "--max-cost", 1)
    assert all("max_completion_tokens" in call.body for call in provider.calls)
    usage = permem_gen.status("run").usage[0]
    assert usage.cost == pytest.approx(usage.calls * (60 * 0.75 + 40 * 0.075 + 10 * 4.5) / 1e6)
    assert usage.cache_saving == pytest.approx(usage.calls * 40 * (0.75 - 0.075) / 1e6)
    assert "The prompt cache saved $0.000" in cli("status", "run").stdout


def test_a_dry_run_shows_what_the_cache_will_save():
    result = cli("generate", "--out", "run", "--model", "anthropic/claude-sonnet-5", "--users", 1, "--dry-run")
    assert re.search(r"about \$[\d.]+ saved by the provider's prompt cache", result.stdout)


def test_a_retired_model_is_warned_of_before_the_run(job):
    retiring = ModelSettings(model="openai/gpt-5-mini")
    assert retirement_warning(retiring, datetime.date(2026, 1, 1)) is None
    assert "will be retired on 2026-12-11" in retirement_warning(retiring, datetime.date(2026, 11, 1))
    job.configure('base_model = "openai/gpt-5-mini"')
    assert job("--until", "profile").stderr.count("retired on 2026-12-11") == 1


PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.*"), ROOT / "permem_gen/llm/hosted.py"]


def test_the_manual_names_only_priced_models_that_have_no_retirement_date():
    names = {
        name for page in PAGES for name in re.findall(r"\b(?:openai/gpt|anthropic/|gemini/)[\w.-]*\w", page.read_text())
    }
    assert len(names) >= 3
    for name in names:
        listing = look_up(ModelSettings(model=name))
        assert listing.price, name
        assert not listing.retires, name


def tables(config):
    yield config
    for role in config.get("roles", {}).values():
        yield from (config | own for own in (role if isinstance(role, list) else [role]))


def test_the_manual_gives_models_only_parameters_that_they_take():
    from litellm.utils import get_optional_params

    texts = [page.read_text() for page in PAGES if page.suffix == ".toml"]
    texts += [block for page in PAGES for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)]
    given = [table for text in texts for table in tables(tomllib.loads(text)) if "model" in table]
    hosted = [own for own in given if look_up(ModelSettings(model=own["model"])).price]
    assert hosted
    for own in hosted:
        provider, _, name = own["model"].partition("/")
        params = {key: own[key] for key in ("temperature", "reasoning_effort") if key in own}
        get_optional_params(name, custom_llm_provider=provider, **params)  # raises for one that is not taken
