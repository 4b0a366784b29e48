"""`make test-ray`. Not named test_*, as Ray is large and this takes the whole machine."""

import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

import edgegram

SHORTHAND = "name, age int"
TEXTS = [f"Ada is {age} years old." for age in range(10, 74)]


@pytest.fixture
def ray_extract(model_path, tmp_path, monkeypatch):
    """The example's module, with a cluster running that talks only to loopback."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # Without this file, Ray asks cloud metadata services where it runs, usage stats or not.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    import ray

    from examples import ray_extract

    # Two CPUs for the workers, and one for reading and writing.
    ray.init(
        address="local",
        num_cpus=3,
        include_dashboard=False,
        object_store_memory=200 * 10**6,
        _node_ip_address="127.0.0.1",
    )
    yield ray_extract
    ray.shutdown()


def test_a_killed_worker_loses_and_doubles_nothing(ray_extract, model_path, tmp_path, monkeypatch):
    log = tmp_path / "batches.log"
    log.touch()

    class Watched(ray_extract.Extract):
        def __call__(self, batch):
            with log.open("a") as file:
                print(os.getpid(), batch["text"][0], file=file)
            return super().__call__(batch)

    def started():
        return [line.split(" ", 1) for line in log.read_text().splitlines()]

    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    arguments = [SHORTHAND, tmp_path / "texts.txt", tmp_path / "out", "--model", model_path]
    monkeypatch.setattr(sys, "argv", ["ray_extract", *map(str, arguments), "--batch-size", "8"])
    monkeypatch.setattr(ray_extract, "Extract", Watched)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(ray_extract.main)
        while not job.done() and len(started()) < 4:
            time.sleep(0.02)
        if job.done():
            job.result()
        victim, interrupted = started()[-1]
        os.kill(int(victim), signal.SIGKILL)
        job.result(timeout=600)

    assert [text for _, text in started()].count(interrupted) == 2
    assert len({pid for pid, _ in started()}) >= 2
    lines = [
        line for file in (tmp_path / "out").iterdir() for line in file.read_text().splitlines()
    ]
    rows = [json.loads(line) for line in lines]
    assert sorted(row["text"] for row in rows) == TEXTS
    schema = edgegram.Extractor(SHORTHAND).schema
    for row in rows:
        value = json.loads(row["json"])
        jsonschema.validate(value, schema)
        assert not row["error"] and value["age"] in (int(row["text"].split()[2]), None)
