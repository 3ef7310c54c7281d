"""Plugins cannot hang or fool the job."""

import signal
import time
from pathlib import Path

import pytest
from conftest import cli, start

import permem_gen

FLAGS = ["--judge", "verbatim", "--gate", "universal", "--out", "out"]


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("next(iter([]))", "StopIteration"),
        ("__import__('sys').exit(0)", "SystemExit"),
        ("raise __import__('asyncio').CancelledError", "CancelledError"),
        ("__import__('time').sleep(60)", "Bad.write did not return within 1 s"),
    ],
)
def test_whatever_it_does_is_that_users_failure(small_bench, lab, kind, statement, said):
    lab(f"class Bad(Notes):\n    {kind} write(self, chat):\n        {statement}\n")
    memories = ["--memory", "lab.py:Bad", "--memory", "raw", "--users", 1]
    result = cli("evaluate", small_bench, *memories, "--plugin-timeout", 1, *FLAGS)
    assert result.exit_code == 3 and said in result.output
    assert [score.memory for score in permem_gen.Results.load("out").retention] == ["raw"]


def test_check_and_imports_survive_the_same(lab):
    lab("class Stops:\n    def decide(self, chat):\n        return next(iter([]))\n")
    result = cli("check", "--gate", "lab.py:Stops")
    assert result.exit_code == 1 and "StopIteration" in result.output
    lab("raise SystemExit(0)", "quits.py")
    result = cli("check", "--gate", "quits.py:Notes")
    assert result.exit_code == 2 and "Cannot import" in result.output


def test_one_ctrl_c_ends_a_job_whose_plugin_blocks(small_bench, lab):
    lab("""
    import time
    from concurrent.futures import ThreadPoolExecutor

    class Blocks(Notes):
        def write(self, chat):
            open("blocked", "w").close()
            ThreadPoolExecutor().submit(time.sleep, 600).result()

        def close(self):
            pass
    """)
    process = start("evaluate", small_bench, "--memory", "lab.py:Blocks", *FLAGS)
    while not Path("blocked").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "Interrupted" in process.communicate(timeout=60)[1] and process.returncode == 3


def test_a_repeated_id_is_named(small_bench, lab):
    lab("class Twice(Notes):\n    def entries(self):\n        return [('a', text) for text in self.texts.values()]\n")
    result = cli("evaluate", small_bench, "--memory", "lab.py:Twice", *FLAGS)
    assert result.exit_code == 3 and "lists the id 'a' more than once" in result.output


@pytest.mark.parametrize(("delay", "said"), [(0.4, "only some time after"), (600, "never held an entry")])
def test_a_service_that_lists_late_is_told_of_wait(small_bench, lab, delay, said):
    lab(f"""
    import time

    class Late(Notes):
        def write(self, chat):
            self.texts[time.monotonic()] = self.note(chat)

        def entries(self):
            return [(at, text) for at, text in self.texts.items() if at < time.monotonic() - {delay}]
    """)
    result = cli("evaluate", small_bench, "--memory", "lab.py:Late", *FLAGS)
    assert result.exit_code == 0 and said in result.output and "wait()" in result.output
