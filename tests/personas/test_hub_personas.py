"""The real Hub client, against a loopback server."""

import io
import random
import socket
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hub_server import COMMIT, HubServer

from permem_gen.core.errors import InputError, PermemError
from permem_gen.personas.sources import open_personas

URL = "hf://datasets/lab/people"


@pytest.fixture
def hub(monkeypatch):
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    with HubServer() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_made_up_for_tests")
        yield server


def shard(name, rows, rows_per_group):
    noise = random.Random(name)  # text that does not compress, so that bytes count rows
    table = pa.table(
        {
            "uuid": [f"{name}-{row}" for row in range(rows)],
            "persona": [noise.randbytes(250).hex() for _ in range(rows)],
            "age": [12 if row % 10 == 0 else 40 for row in range(rows)],
        }
    )
    file = io.BytesIO()
    pq.write_table(table, file, row_group_size=rows_per_group)
    return file.getvalue()


def first_ids(pool, count=None):
    return [persona.id for persona in islice(pool, count)]


@pytest.mark.parametrize(("rows", "rows_per_group", "share"), [(5_000, 250, 0.08), (25_000, 25_000, 0.15)])
def test_a_sample_spans_shards_and_fetches_little(hub, rows, rows_per_group, share):
    files = {f"data/train-{n}.parquet": shard(f"s{n}", rows, rows_per_group) for n in range(4)}
    hub.repos["lab/people"] = files
    pool = open_personas(URL, seed=1)
    assert len({name.split("-")[0] for name in first_ids(pool, 20)}) > 1
    assert hub.file_bytes_sent < share * sum(map(len, files.values()))
    assert (pool.size, pool.label) == (4 * rows, f"{URL}@{COMMIT}")


def test_the_order_is_seeded_and_reaches_every_adult_once(hub):
    hub.repos["lab/people"] = {f"train-{n}.parquet": shard(f"s{n}", 100, 30) for n in range(2)}
    pool = open_personas(URL, seed=1)
    order = first_ids(pool)
    assert len(order) == len(set(order)) == 180
    assert first_ids(pool) == order == first_ids(open_personas(pool.label, seed=1))
    assert pool.minors == 20
    assert first_ids(open_personas(URL, seed=2)) != order


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("", "train"),
        ("@v1/data", "train"),
        ("/data/test-*.parquet", "test"),
        ("@refs/convert/parquet/**/test-0.parquet", "test"),
        ("/extra.csv", "csv"),
    ],
)
def test_the_train_split_is_used_unless_a_path_names_another(hub, suffix, expected):
    hub.repos["lab/people"] = {
        "README.md": b"# People",
        "data/test-0.parquet": shard("test", 5, 5),
        "data/train-0.parquet": shard("train", 5, 5),
        "extra.csv": b"id;persona\r\ncsv-1;A baker\r\n",
    }
    assert {name.split("-")[0] for name in first_ids(open_personas(URL + suffix, seed=1))} == {expected}


def test_repeated_and_unusable_rows_are_passed_over(hub):
    lines = b'{"persona": "A baker"}\n{"persona": "A baker"}\n{"persona": ""}\n{"persona": "A judge"}\n'
    hub.repos["lab/people"] = {"persona.jsonl": lines}
    assert sorted(persona.text for persona in open_personas(URL, seed=1)) == ["A baker", "A judge"]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("hf://datasets/lab/nobody", "no data set called lab/nobody"),
        ("hf://datasets/lab/gated", "is gated.*HF_TOKEN"),
        (f"{URL}@v9", "no such revision"),
        (f"{URL}/elsewhere", "no table at /elsewhere"),
        (f"{URL}/broken.parquet", "cannot be read as Parquet"),
        (f"{URL}/ids.jsonl", "nothing describes this person"),
        ("hf://lab/people", "hf://datasets/owner/name"),
    ],
)
def test_a_source_that_cannot_be_used_is_refused_on_opening(hub, url, message):
    hub.repos["lab/people"] = {"broken.parquet": b"not Parquet at all", "ids.jsonl": b'{"id": 1}'}
    hub.repos["lab/gated"] = {"train.parquet": shard("s", 5, 5)}
    hub.gated.add("lab/gated")
    with pytest.raises(InputError, match=message):
        open_personas(url, seed=1)


def test_a_failure_part_way_is_explained_without_the_token(hub):
    hub.repos["lab/people"] = {"train.parquet": shard("s", 100, 20)}
    pool = open_personas(URL, seed=1)
    hub.refuse_downloads = True
    with pytest.raises(PermemError, match="HTTP 403") as raised:
        list(pool)
    assert "hf_made_up" not in str(raised.value)


def test_an_unreachable_hub_is_explained(hub, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(PermemError, match="Check the network"):
            open_personas(URL, seed=1)
