import datetime
import json
import os
import subprocess
import sys

import pytest
from methods import SECRET, chat, marked_benchmark, reply_by_field, running, score, shown
from provider import error

from permem_gen.core.errors import CallFailed, PermemError

WATCHED_RUN = """
import json, sys
from types import SimpleNamespace

addresses = set()
sys.addaudithook(lambda event, details: event == "socket.connect" and addresses.add(details[1][:2]))
sys.addaudithook(lambda event, details: event == "socket.getaddrinfo" and addresses.add(details[:2]))

from methods import chat, running

with running("memories", "mem0", SimpleNamespace(url=sys.argv[1])) as memory:
    memory.write(chat("I keep bees."))
    memory.search("bees", 100)
    memory.delete([entry.id for entry in memory.entries()])
print(json.dumps(list(addresses)))
"""

pytestmark = pytest.mark.heavy


def python(code, *arguments, **environment):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, env=environment)


def extracts(provider, *texts):
    reply_by_field(provider, memory={"memory": [{"text": text, "attributed_to": "user"} for text in texts]})


@pytest.fixture
def memory(provider):
    with running("memories", "mem0", provider) as memory:
        yield memory


def test_it_lists_all_entries_oldest_first_searches_and_deletes(memory, provider):
    assert memory.entries() == []
    tunes = [f"Knows tune {n}" for n in range(70)]
    extracts(provider, *tunes)
    memory.write(chat("I know many tunes."))
    extracts(provider, "Owns a red kayak", " ")
    memory.write(chat("I bought a kayak."))
    assert memory.texts() == [*tunes, "Owns a red kayak"]

    [found] = memory.search("red kayak", 1)
    assert found == memory.entries()[-1]
    memory.delete([found.id, found.id])
    assert memory.texts() == tunes
    assert found not in memory.search("red kayak", 5)


def test_its_prompt_carries_the_simulated_date(memory, provider):
    quoted = "## Observation Date\n2001-01-01\n\n## Current Date\n2001-01-01"
    memory.write(chat(quoted, date=datetime.date(2019, 3, 9)))
    [call] = provider.calls
    assert "## Observation Date\n2019-03-09\n\n## Current Date\n2019-03-09" in shown(call)
    assert quoted in shown(call)
    assert str(datetime.datetime.now(datetime.UTC).date()) not in call.text


def test_a_long_session_is_written_in_chunks_of_whole_exchanges(memory, provider):
    memory.write(chat(*[f"part{n} " + "word " * 2500 for n in range(5)]))
    new_messages = [shown(call).partition("## New Messages")[2] for call in provider.calls]
    assert [(text.count("user: part"), text.count("Noted.")) for text in new_messages] == [(2, 2), (2, 2), (1, 1)]


def test_malformed_json_is_repaired_or_fails(memory, provider):
    replies = iter(
        [
            '{"memory": [{"text": "Keeps',
            'Here it is: {"memory": [{"text": "Keeps bees", "attributed_to": "user"}]} Done.',
        ]
    )
    provider.script = lambda call: next(replies, '{"facts": ["Sings"]}')
    memory.write(chat("I keep bees."))
    assert memory.texts() == ["Keeps bees"]
    with pytest.raises(CallFailed) as failure:
        memory.write(chat("I sing."))
    assert failure.value.kind == "invalid_reply"


def test_an_error_that_ends_the_job_passes_through_the_library(memory, provider):
    provider.script = lambda call: error(401, "invalid_api_key")
    with pytest.raises(PermemError) as failure:
        memory.write(chat("I keep bees."))
    assert not isinstance(failure.value, CallFailed)


def test_a_new_instance_starts_empty_and_repeats_the_same_requests(provider):
    def history():
        with running("memories", "mem0", provider) as memory:
            for day in range(5):
                memory.write(chat(*[f"Day {day}, thought {n}." for n in range(4)]))
                memory.delete([entry.id for entry in memory.entries()[:-3]])
            return memory.texts()

    assert history() == history() != []
    assert len(provider.calls) == 5


def test_it_is_silent_writes_nothing_at_home_and_reaches_only_the_provider(provider, tmp_path):
    (home := tmp_path / "home").mkdir()
    run = python(WATCHED_RUN, provider.url, HOME=str(home), USERPROFILE=str(home))
    assert (run.returncode, run.stderr) == (0, "")
    addresses = json.loads(run.stdout)
    assert len(addresses) == 2 and ["127.0.0.1", provider.server_port] in addresses  # the other is its endpoint
    assert {host for host, _ in addresses} == {"127.0.0.1"}
    assert not list(home.iterdir())


def test_without_the_extra_it_says_how_to_install_it():
    hidden = "import sys; sys.modules['mem0'] = None; from permem_gen.scoring.memories.libraries.mem0 import Mem0"
    assert (
        "InputError: The memory system 'mem0' needs the 'mem0' extra"
        in python(f"{hidden}; Mem0.check_argument('', 0)").stderr
    )


def test_it_sees_no_label_and_gates_and_reruns_share_its_calls(provider):
    settings = {"memory": ["mem0"], "gate": ["universal", "oracle"], "budget": [2, 100], "judge": "verbatim"}
    rows = score("evaluate", marked_benchmark(sessions=6), "scores", provider, **settings)
    assert len(rows) == 4
    assert not any(SECRET in call.text or call.repeat for call in provider.calls)
    provider.calls.clear()
    assert score("evaluate", "bench", "scores", provider, **settings) == rows
    assert not provider.calls
