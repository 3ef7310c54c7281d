"""Any schema-valid replies, however silly, give a valid benchmark or a named failure."""

import tempfile
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, event, given, settings
from hypothesis import strategies as st
from provider import Author

import permem_gen

AWKWARD = ["same", "Same!", "{{ 1 / 0 }}", "</think>x", "User: Assistant:", '{"a": 1}', "\ud800x", "../x", "\u2028."]


@dataclass
class Silly(Author):
    texts: list
    sense: float
    yes: float
    numbers: str

    def string(self, schema, rng, name):
        return super().string(schema, rng, name) if rng.random() < self.sense else rng.choice(self.texts)

    def boolean(self, schema, rng, name):
        return rng.random() < self.yes

    def integer(self, schema, rng, name):
        return schema.get(self.numbers) or super().integer(schema, rng, name)


def span(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high)).map(sorted)


authors = st.builds(
    Silly,
    texts=st.lists(st.sampled_from(AWKWARD) | st.text(max_size=8), min_size=1, max_size=4),
    sense=st.sampled_from([0, 0.5, 0.9]),
    yes=st.sampled_from([1, 0.9, 0.7, 0]),
    numbers=st.sampled_from(["minimum", "maximum", "any"]),
)
phases = st.fixed_dictionaries({"months": span(1, 14), "sessions": span(2, 10)})
plans = st.fixed_dictionaries(
    {
        "before_shift": phases,
        "after_shift": phases,
        "facts_per_event": span(0, 3),
        "supersede_chance": st.sampled_from([0, 1]),
        "long_horizon_domains": st.integers(1, 3),
        "transient_domains": st.integers(1, 3),
        "months_per_anchor": st.integers(1, 6),
    }
)


@settings(
    max_examples=25, derandomize=True, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
@given(author=authors, plan=plans, domains=st.integers(3, 8), preset=st.sampled_from(["standard", "demo"]))
def test_any_valid_replies_give_a_valid_benchmark_or_a_named_failure(provider, author, plan, domains, preset):
    provider.script = lambda call: call.answer(author)
    with tempfile.TemporaryDirectory() as out:
        try:
            permem_gen.generate(
                out,
                model="openai/silly",
                api_base=provider.url,
                preset=preset,
                users=1,
                shifts=1 + domains % 3,
                domains=[f"Domain {n}" for n in range(domains)],
                plan=plan,
                dialogue={"exchanges": [1, 2]},
                progress=False,
            )
        except permem_gen.PermemError as error:
            event("named failure")
            assert not isinstance(error, permem_gen.InputError)
            assert any(cause in str(error) for cause in ("personas ran out", "empty", "no words"))
        else:
            event("benchmark")
            (user,) = permem_gen.load(out)
            assert {session.memory_required for session in user.sessions} == {True, False}
        assert permem_gen.validate(permem_gen.load(out)) == []
