"""The Spark job. Spark is slow to start, so the rules are tested through the command, in audit_test.py."""

import json
import subprocess
from pathlib import Path

import audit
import pytest
from audit_inputs import dump_line, whole_dump, write_random_cluster
from hadoop import BUILD
from pyspark.sql import SparkSession
from spark import SETTINGS, submit_audit

COMMAND = BUILD / "blockstore"
SAMPLE = Path(__file__).parents[1] / "data/cluster"


def findings_in(directory):
    return sorted(line for part in directory.glob("part-*") for line in part.read_text().splitlines())


def audit_locally(*arguments):
    done = subprocess.run([COMMAND, "audit", "--json", *arguments], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return sorted(done.stdout.splitlines()), set(done.stderr.splitlines())


def test_several_executors_find_what_one_machine_finds(tmp_path):
    write_random_cluster(tmp_path, seed=17, blocks=3000, nodes=7)
    options = ["--fsck", tmp_path / "fsck.txt", "--replication", "3", "--policy", "XOR-2-1-1k"]
    options += ["--without", "node-1", "--without", "dn3:/data/0"]
    findings, summary = audit_locally(*options, tmp_path / "dumps")
    assert len({json.loads(line)["problem"] for line in findings}) == 12  # All but those that need an image.

    assert submit_audit(tmp_path, *options) == 1
    assert findings_in(tmp_path / "findings") == findings
    assert set((tmp_path / "summary.txt").read_text().splitlines()) == summary  # spark-submit joins the two streams.
    log = (tmp_path / "spark.log").read_text()
    assert "(executor 0)" in log and "(executor 1)" in log


@pytest.fixture(scope="module")
def spark():
    builder = SparkSession.builder.master("local[2]")
    for key, value in SETTINGS.items():
        builder = builder.config(key, value)
    with builder.getOrCreate() as session:
        yield session


def run_job(directory, *options):
    arguments = ["--blockstore", COMMAND, *options, "--output", directory / "findings", directory / "dumps"]
    return audit.main([str(argument) for argument in arguments])


def test_an_image_gives_what_it_gives_on_one_machine(spark, tmp_path):
    (tmp_path / "dumps").mkdir()
    for node in ("dn1", "dn2", "dn3"):
        dump = subprocess.check_output([COMMAND, "--index", tmp_path / "index", "dump", "--json", SAMPLE / node])
        (tmp_path / f"dumps/{node}").write_bytes(dump)
    (tmp_path / "dumps/other").write_text(dump_line(1) + dump_line(17))
    [image] = SAMPLE.glob("name/current/fsimage_*[0-9][0-9]")
    options = ["--image", image, "--pool", json.loads(dump.splitlines()[0])["pool"]]
    assert run_job(tmp_path, *options) == 1
    assert findings_in(tmp_path / "findings") == audit_locally(*options, tmp_path / "dumps")[0]


@pytest.mark.parametrize(
    ("options", "other_dump", "message"),
    [
        (["--blockstore", "absent"], dump_line(1), "install blockstore on every executor"),
        ([], whole_dump([dump_line(1), dump_line(2)], "dn2").splitlines()[0], "dn 2.jsonl is cut"),
        (["--replication", "2"], "", "dn 2.jsonl is empty"),
    ],
    ids=["not installed", "cut", "empty"],
)
def test_the_job_says_why_it_cannot_finish(spark, tmp_path, capsys, options, other_dump, message):
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps/dn1.jsonl").write_text(dump_line(1))
    (tmp_path / "dumps/dn 2.jsonl").write_text(other_dump)
    assert run_job(tmp_path, *options) == 3
    assert message in capsys.readouterr().err
    assert not (tmp_path / "findings").exists()
