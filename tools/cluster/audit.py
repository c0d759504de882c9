"""Runs `blockstore audit` on Spark, for a cluster too large for one machine. The executors need blockstore.

Example: spark-submit audit.py --fsck audit/fsck.txt --output audit/findings audit/dumps
Exit status: 0 no findings, 1 findings, 2 bad usage, 3 could not finish.
"""

# The job has no rules of its own. It runs the command twice:
#
# 1. On each whole dump, to check it and to take its census: the totals of its nodes, volumes and pools.
# 2. On each part: the lines of all dumps for some of the block ids, with every census and the NameNode's listing.
#    The command sorts those lines, and the parts' findings and summaries add up to those of one audit.

from __future__ import annotations

import argparse
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlparse

from pyspark import SparkFiles, StorageLevel
from pyspark.sql import SparkSession
from pyspark.sql.functions import input_file_name

DUMPS_PER_PART = 8  # At most, which bounds what a task keeps on its executor's disk.
UNSPLIT_BYTES = 1 << 40
BLOCK_ID = re.compile(r'"id"\s*:\s*(-?\d+)')
SUMMARY_LINE = re.compile(r"^( *[a-z][a-z -]*?) +([\d,]+)$")
FINDINGS, USAGE, UNFINISHED = 1, 2, 3


class AuditError(Exception):
    """The arguments are the exit status and the message."""


class Input(NamedTuple):
    path: Any  # Hadoop's Path.
    name: str  # Without the scheme and the host, which Spark and Hadoop spell differently.
    modified: float


class Outcome(NamedTuple):
    status: int
    messages: str


def list_files(spark: SparkSession, patterns: list[str]) -> list[Input]:
    """Expands patterns and directories as Spark does, but keeps the empty files."""
    found = []
    for pattern in patterns:
        path, file_system = hadoop_path(spark, pattern)
        matches = file_system.globStatus(path)
        if not matches:
            raise AuditError(UNFINISHED, f"{pattern} does not exist")
        for match in matches:
            for status in file_system.listStatus(match.getPath()):
                path = status.getPath()
                if status.isFile() and not path.getName().startswith(("_", ".")):
                    found.append(Input(path, path.toUri().getPath(), status.getModificationTime() / 1000))
    return found


def hadoop_path(spark: SparkSession, name: str) -> tuple[Any, Any]:
    """PySpark has no calls of its own for Hadoop's file systems."""
    context: Any = spark.sparkContext
    path = context._jvm.org.apache.hadoop.fs.Path(name)
    return path, path.getFileSystem(context._jsc.hadoopConfiguration())


def send_to_executors(spark: SparkSession, listing: Input, staging: str) -> str:
    """Returns the name for SparkFiles.get(), which has one folder for all files."""
    name = f"{uuid.uuid4().hex[:8]}-{listing.path.getName()}"
    _, file_system = hadoop_path(spark, listing.path.toString())
    copy, _ = hadoop_path(spark, f"file://{staging}/{name}")
    file_system.copyToLocalFile(False, listing.path, copy, True)
    os.utime(Path(staging, name), (listing.modified, listing.modified))
    spark.sparkContext.addFile(str(Path(staging, name)))
    return name


def task_directory() -> tempfile.TemporaryDirectory[str]:
    """On the disks that Spark has been given for its own temporary files."""
    return tempfile.TemporaryDirectory(dir=os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def run_command(command: list[str], directory: str) -> Outcome:
    """Leaves the command's output in the file `directory`/.out."""
    program = shutil.which(command[0])
    if program is None:
        return Outcome(
            UNFINISHED,
            f"{command[0]} is not installed on the executor {os.uname().nodename}; install blockstore on every"
            " executor, and give --blockstore PATH if it is not on their PATH",
        )
    with Path(directory, ".out").open("wb") as output:
        done = subprocess.run(
            [Path(program).absolute(), *command[1:]],
            cwd=directory,
            env={**os.environ, "TMPDIR": directory, "HADOOP_CONF_DIR": ""},
            stdout=output,
            stderr=subprocess.PIPE,
            check=False,
        )
    messages = done.stderr.decode(errors="replace")
    if done.returncode in (0, FINDINGS, USAGE, UNFINISHED):
        return Outcome(done.returncode, messages)
    return Outcome(UNFINISHED, f"{messages}{program} ended with {done.returncode} on {os.uname().nodename}")


def take_census(command: list[str], name: str, modified: float, lines: Iterable[str]) -> tuple[Outcome, bytes]:
    with task_directory() as directory:
        dump = Path(directory, Path(name).name)  # The command's messages name it.
        write_lines(dump, lines)
        os.utime(dump, (modified, modified))
        outcome = run_command([*command, "--take-census", "--", dump.name], directory)
        return outcome, Path(directory, ".out").read_bytes() if outcome.status == 0 else b""


def audit_part(command: list[str], census: bytes, lines: Iterable[str]) -> Iterator[Outcome | str]:
    """Yields the outcome, and then the findings."""
    with task_directory() as directory:
        Path(directory, "census").write_bytes(census)
        write_lines(Path(directory, "lines"), lines)
        outcome = run_command([*command, "--json", "--census=census", "lines"], directory)
        yield outcome
        if outcome.status == FINDINGS:
            with Path(directory, ".out").open(encoding="utf-8") as findings:
                yield from (line.rstrip("\n") for line in findings)


def require_success(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.status > FINDINGS:
            raise AuditError(outcome.status, outcome.messages.rstrip())


def check_dumps(spark: SparkSession, rows: Any, dumps: list[Input], command: list[str]) -> bytes:
    """`rows` has the name and the text of each line, with each file whole in one partition. Returns the census."""
    times = {dump.name: dump.modified for dump in dumps}

    def check_files(partition: Iterable[tuple[str, str]]) -> Iterator[tuple[str, Outcome, bytes]]:
        for uri, lines in itertools.groupby(partition, key=lambda row: row[0]):
            name = unquote(urlparse(uri).path)
            yield (name, *take_census(command, name, times[name], (line for _, line in lines)))

    results = rows.mapPartitions(check_files).collect()
    empty = sorted(times.keys() - {name for name, _, _ in results})
    if empty:
        checked = spark.sparkContext.parallelize(empty, 1)
        results += checked.map(lambda name: (name, *take_census(command, name, times[name], []))).collect()
    require_success([outcome for _, outcome, _ in results])
    return b"".join(census for _, _, census in results)


def audit(spark: SparkSession, options: argparse.Namespace, staging: str) -> list[Outcome]:
    """Writes the findings, and returns the outcome of each part."""
    output, file_system = hadoop_path(spark, options.output)
    if file_system.exists(output):
        raise AuditError(UNFINISHED, f"{options.output} already exists")
    command = [options.blockstore, "audit", "--threads=1", *(f"--without={place}" for place in options.without)]
    for option in ("replication", "policy"):
        if getattr(options, option) is not None:
            command.append(f"--{option}={getattr(options, option)}")

    # With these settings, Spark makes one partition of each file.
    spark.conf.set("spark.sql.files.maxPartitionBytes", str(UNSPLIT_BYTES))
    spark.conf.set("spark.sql.files.openCostInBytes", str(UNSPLIT_BYTES))
    dumps = list_files(spark, options.dumps)
    rows = spark.read.text(options.dumps).select(input_file_name(), "value").rdd
    census = spark.sparkContext.broadcast(check_dumps(spark, rows, dumps, command))

    kind, patterns = ("image", [options.image]) if options.image else ("fsck", options.fsck)
    listings = [send_to_executors(spark, listing, staging) for listing in list_files(spark, patterns)]
    if patterns and (not listings or (options.image and len(listings) > 1)):
        raise AuditError(USAGE, f"--{kind} must name a file")
    pool = [f"--pool={options.pool}"] if options.pool else []
    parts = max(spark.sparkContext.defaultParallelism, len(dumps) // DUMPS_PER_PART)

    def key_lines(partition: Iterable[tuple[str, str]]) -> Iterator[tuple[int, str]]:
        for _, line in partition:
            if line.strip():
                match = BLOCK_ID.search(line)  # Without one, the command refuses the line in part 0.
                yield (int(match[1]) >> 4) % parts if match else 0, line

    def run_part(part: int, partition: Iterable[tuple[int, str]]) -> Iterator[Outcome | str]:
        files = [f"--{kind}={Path(SparkFiles.get(name)).absolute()}" for name in listings]
        arguments = [*command, *files, *pool, f"--parts={parts}", f"--part={part}"]
        return audit_part(arguments, census.value, (line for _, line in partition))

    results = rows.mapPartitions(key_lines).partitionBy(parts, lambda part: part).mapPartitionsWithIndex(run_part)
    results.persist(StorageLevel.DISK_ONLY)
    outcomes: Any = results.filter(lambda item: not isinstance(item, str)).collect()
    require_success(outcomes)
    results.filter(lambda item: isinstance(item, str)).saveAsTextFile(options.output)
    results.unpersist()
    return list(outcomes)


def print_summary(outcomes: list[Outcome]) -> None:
    counts: Counter[str] = Counter()
    findings: Counter[str] = Counter()  # They come last, though a part may add a line to either list.
    notes = set()
    for outcome in outcomes:
        section = counts
        for line in outcome.messages.splitlines():
            match = SUMMARY_LINE.match(line)
            if match:
                section = findings if match[1] == "findings" else section
                section[match[1]] += int(match[2].replace(",", ""))
            else:
                notes.add(line)
    for note in sorted(notes):
        print(note, file=sys.stderr)
    for label, count in [*counts.items(), *findings.items()]:
        print(f"{label:<26}{count:>14,}")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, add_listing = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("dumps", nargs="+", metavar="DUMPS", help="files, directories or patterns that Spark can read")
    add("--output", required=True, metavar="DIR", help="a new directory for the findings, as JSON Lines")
    add_listing("--fsck", action="append", default=[], metavar="FILE", help="as for `blockstore audit`; may repeat")
    add_listing("--image", metavar="FILE", help="an fsimage; needs --pool")
    add("--pool", metavar="ID", help="the image's block pool")
    add("--replication", metavar="N", help="the replication factor wherever those give none")
    add("--policy", metavar="NAME", help="the erasure-coding policy wherever those give none")
    add("--without", action="append", default=[], metavar="NODE[:VOLUME]", help="list what would be lost with it")
    add("--blockstore", default="blockstore", metavar="PATH", help="the command on the executors")
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if bool(options.image) != bool(options.pool):
        parser.error("--image and --pool go together; the pool is the blockpoolID in the NameNode's VERSION")
    try:
        spark = SparkSession.builder.appName("blockstore audit").getOrCreate().newSession()
        if __name__ != "__main__":  # Spark sends a script's functions to the executors, but not a module's.
            spark.sparkContext.addPyFile(__file__)
        with tempfile.TemporaryDirectory() as staging:
            outcomes = audit(spark, options, staging)
    except AuditError as error:
        status, message = error.args
        if status == USAGE:
            parser.error(message)
        print(f"audit: {message}", file=sys.stderr)
        return UNFINISHED
    except Exception:  # Python would exit with 1, which means findings.
        traceback.print_exc()
        return UNFINISHED
    print_summary(outcomes)
    return max(outcome.status for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
