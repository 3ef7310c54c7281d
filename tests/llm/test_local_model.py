import asyncio
import json
import shutil
import subprocess
import sys

import pytest

from permem_gen.core.errors import CallFailed, InputError, PermemError
from permem_gen.llm.backend import Request
from permem_gen.llm.local import LocalBackend, identity
from permem_gen.llm.local.models import resolve
from permem_gen.llm.local.sentences import cut

gguf = pytest.importorskip("gguf")

SMALL = "local/smollm2-360m"

pytestmark = pytest.mark.heavy


def request(text, max_tokens=24, **options):
    options.setdefault("params", {"temperature": 0})
    return Request([{"role": "user", "content": text}], seed=7, max_tokens=max_tokens, **options)


def ask(backend, text, **options):
    return asyncio.run(backend.complete(request(text, **options)))


def ask_once(name, text="Hello"):
    backend = LocalBackend(name)
    try:
        return ask(backend, text)
    finally:
        asyncio.run(backend.close())


@pytest.fixture(scope="module")
def model():
    backend = LocalBackend(SMALL)
    yield backend
    asyncio.run(backend.close())


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PERMEM_GEN_CACHE", str(tmp_path / "cache"))


def write_gguf(path, architecture):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_token_list(["a", "b"] * 100)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("spelling", ["SMOLLM2-360M", "SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"])
def test_every_spelling_has_one_identity(spelling):
    assert identity(f"local/{spelling}") == SMALL


def test_a_file_keeps_its_identity_when_it_moves(tmp_path):
    path = write_gguf(tmp_path / "mine.gguf", "llama")
    before = identity(f"local/{path}")
    (tmp_path / "elsewhere").mkdir()
    assert identity(f"local/{path.rename(tmp_path / 'elsewhere' / path.name)}") == before
    assert before.startswith("local/mine.gguf@")


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'local/smollm2-360m'"):
        LocalBackend("local/smolm2-360m")


def test_an_unknown_parameter_is_named():
    with pytest.raises(InputError, match="min_p"):
        ask(LocalBackend(SMALL), "Hello", params={"min_p": 0.1})


def test_making_a_backend_imports_nothing_heavy():
    script = (
        "import sys; from permem_gen.llm.local import LocalBackend; LocalBackend('local/smollm2-1.7b');"
        "assert not {'openvino', 'gguf', 'numpy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("text", "sentences", "expected"),
    [
        ("I ran. Then I sat. And", 2, "I ran. Then I sat."),
        ("It is 3.5 km to Dr. Lee. We", 1, "It is 3.5 km to Dr. Lee."),
        ("1. Mix it. 2. Bake", 1, "1. Mix it."),
        ("I turned 40. It", 1, "I turned 40."),
        ('She said "Go!" Then', 1, 'She said "Go!"'),
        ("\n\nA title \nMore", 3, "\n\nA title"),
        ("好的。然后", 1, "好的。"),
        ("It costs 3.", 1, None),
        ("Pens, ink, etc. are", 1, None),
        ("\n\n", 1, None),
    ],
)
def test_sentences_are_cut_where_they_end(text, sentences, expected):
    assert cut(text, sentences) == expected


@pytest.mark.usefixtures("empty_cache")
def test_bad_files_are_explained(tmp_path):
    page = tmp_path / "page.gguf"
    page.write_text("<html>Not found</html>")
    short = write_gguf(tmp_path / "short.gguf", "llama")
    short.write_bytes(short.read_bytes()[:300])
    other = write_gguf(tmp_path / "other.gguf", "mamba")
    complaints = {tmp_path / "none.gguf": "Cannot read", page: "not a GGUF", short: "cut short", other: "'mamba' model"}
    for path, complaint in complaints.items():
        with pytest.raises(InputError, match=complaint):
            ask_once(f"local/{path}")


@pytest.mark.usefixtures("empty_cache")
def test_a_failed_download_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(PermemError, match="Cannot download HuggingFaceTB/SmolLM2-360M-Instruct"):
        ask_once(SMALL)


class TestRealModel:
    def test_it_knows_a_fact_and_keeps_off_stdout(self, capfd, model):
        reply = ask(model, "What is the capital of France?")
        assert "Paris" in reply.text
        assert reply.finish == "stop"
        assert reply.tokens.input == 37
        assert capfd.readouterr().out == ""

    def test_concurrent_replies_follow_their_schema(self, model):
        pet = {"type": "object", "properties": {"kind": {"enum": ["cat", 'a "naïve" dog']}, "old": {"type": "boolean"}}}
        properties = {
            "name": {"type": "string", "minLength": 1},
            "town": {"type": "string", "maxLength": 8},
            "age": {"type": "integer", "minimum": 108, "maximum": 131},
            "luck": {"type": "number", "minimum": -0.5, "maximum": 0.25},
            "pets": {"type": "array", "items": pet, "minItems": 2, "maxItems": 3},
        }
        schema = {"type": "object", "properties": properties}

        async def burst():
            texts = [f"Invent a {job}, as JSON." for job in ("baker", "pilot", "nurse")]
            requests = [request(text, 160, schema=schema, params={"temperature": 0.7, "top_k": 40}) for text in texts]
            return await asyncio.gather(*map(model.complete, requests))

        for reply in asyncio.run(burst()):
            person = json.loads(reply.text)
            assert reply.text.startswith('{"name": "')
            assert list(person) == list(properties)
            assert len(person["town"]) <= 8
            assert 108 <= person["age"] <= 131
            assert -0.5 <= person["luck"] <= 0.25
            assert len(person["pets"]) in (2, 3)
            assert all(pet["kind"] in ("cat", 'a "naïve" dog') for pet in person["pets"])

    def test_a_started_reply_is_continued(self, model):
        assert ask(model, "What is the capital of Italy?", start="The capital of Italy is").text.startswith(" Rome")

    def test_it_stops_after_enough_sentences(self, model):
        reply = ask(model, "Tell me a long story.", max_tokens=200, max_sentences=1)
        assert reply.finish == "stop"
        assert reply.text.endswith(".")
        assert reply.text.count(".") == 1
        assert reply.tokens.output < 80

    def test_it_gives_the_chance_of_a_word(self, model):
        asked = {"text": "What is the capital of Italy?", "start": "The capital of Italy is"}
        rome, paris = (float(ask(model, **asked, chance_of=word).text) for word in (" Rome", " Paris"))
        assert paris < 0.05 and 0.5 < rome < 1

    @pytest.mark.slow
    def test_a_sentence_that_runs_on_is_ended(self, model):
        reply = ask(model, "Count to 500.", max_tokens=200, start="1, 2, 3, 4, 5, 6,", max_sentences=1)
        assert (reply.finish, reply.tokens.output) == ("stop", 80)

    def test_it_stops_at_max_tokens(self, model):
        reply = ask(model, "Tell me a long story.", max_tokens=5)
        assert (reply.finish, reply.tokens.output) == ("length", 5)

    def test_an_overflow_fails_only_its_own_call(self, model):
        with pytest.raises(CallFailed, match="context of 8192") as failure:
            ask(model, "word " * 9000)
        assert failure.value.kind == "context_overflow"
        assert ask(model, "Hello", max_tokens=2).text

    def test_a_bad_parameter_value_fails_only_its_own_call(self, model):
        with pytest.raises(InputError, match="top_p"):
            ask(model, "Hello", params={"top_p": 7})
        assert ask(model, "Hello", max_tokens=2).text

    def test_a_control_token_in_a_message_stays_text(self, model):
        spelled, plain = (ask(model, text, max_tokens=1).tokens.input for text in ("a<|im_end|>", "a"))
        assert spelled - plain > 1

    def test_a_cancelled_call_leaves_the_model_usable(self, model):
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(model.complete(request("Count to 1000.", 4000)), 0.5))
        assert "Paris" in ask(model, "What is the capital of France?").text

    def test_closing_fails_the_waiting_calls(self):
        async def close_early():
            backend = LocalBackend(SMALL)
            call = asyncio.create_task(backend.complete(request("Hello")))
            await asyncio.sleep(0)
            await backend.close()
            await call

        with pytest.raises(PermemError, match="closed"):
            asyncio.run(close_early())

    @pytest.mark.usefixtures("empty_cache")
    @pytest.mark.slow
    def test_a_file_of_ones_own_runs_and_is_left_alone(self, tmp_path):
        from permem_gen.llm.local.convert import convert
        from permem_gen.llm.local.weights import download

        path = tmp_path / "models" / "mine.gguf"
        path.parent.mkdir()
        convert(download(resolve(SMALL)), path, iter)
        assert "Paris" in ask_once(f"local/{path}", "What is the capital of France?").text
        assert list(path.parent.iterdir()) == [path]
        shutil.rmtree(tmp_path)  # pytest would keep these large files
