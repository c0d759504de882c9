"""Hadoop's SequenceFile reader reads an export, and finds in it what docs/export.md says."""

import ctypes
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from hadoop import DataNode, Hadoop
from library import LIBRARY, call

from blockstore import Blockstore, flip_byte, replica_files

SAMPLE = Path(__file__).parents[2] / "data/sample"
CORRUPT, DELETED, ATTACHED = 1073741825, 1073741826, 1073741827
STATES = ("FINALIZED", "RBW", "RWR", "RUR", "TEMPORARY")
SYNC_INTERVAL = 100 * 1024


class StoreOptions(ctypes.Structure):
    _fields_ = (("struct_size", ctypes.c_uint32), ("flags_and_threads", ctypes.c_uint32), ("index", ctypes.c_char_p))


class Attachment(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("type", ctypes.c_void_p), ("value", ctypes.c_void_p))


def attach_long(index: Path, block: int, name: bytes, number: int) -> None:
    store, value = ctypes.c_void_p(), ctypes.c_int64(number)
    long_type = ctypes.c_char.in_dll(LIBRARY, "bs_long_type")
    attachment = Attachment(name, ctypes.addressof(long_type), ctypes.addressof(value))
    call("bs_store_open", ctypes.byref(StoreOptions(ctypes.sizeof(StoreOptions), 0, bytes(index))), ctypes.byref(store))
    call("bs_store_attach", store, None, ctypes.c_int64(block), ctypes.byref(attachment), ctypes.c_size_t(1))
    LIBRARY.bs_store_close(store)


def xxh3(data: bytes) -> int:
    function = LIBRARY.XXH3_64bits
    function.restype = ctypes.c_int64
    return int(function(data, ctypes.c_size_t(len(data))))


def verdict(history: list[int]) -> str | None:
    if not history:
        return None
    _, _, _, verified, has_crcs, changed, fault, *_, errno, _, _, _ = history
    if fault or changed:
        return "corrupt" if fault else "changed"
    if errno:
        return "unreadable"
    return ("ok" if has_crcs else "unverifiable") if verified else None


def as_dump(records: list[dict[str, Any]], kind: str) -> list[dict[str, Any]]:
    volumes = {record["numbers"][0]: record["strings"] for record in records if record["kind"] == "volume"}
    directories = {record["numbers"][0]: record for record in records if record["kind"] == "directory"}
    rows = []
    for record in (record for record in records if record["kind"] == kind):
        block, length, genstamp = record["key"]
        number, state, meta, _, _, has_history, *rest = record["numbers"]
        history = rest if has_history else []
        pool, directory = directories[number]["strings"]
        _, node, volume = volumes[directories[number]["numbers"][1]]
        rows.append(
            {
                "id": block,
                "length": length,
                "genstamp": genstamp if meta else None,
                "pool": pool,
                "state": STATES[state],
                "node": node,
                "path": f"{volume}/{directory}/blk_{block}",
                "verdict": verdict(history),
                "digest": record["strings"][0] or None if history else None,
            }
        )
    return sorted(rows, key=lambda row: row["id"])


def run(directory: Path) -> None:
    volume = Path(shutil.copytree(SAMPLE, directory / "données"))
    store = Blockstore(directory / "index", DataNode("", [volume]))
    attach_long(store.index, ATTACHED, b"lease", 258)
    data = replica_files([volume], CORRUPT)[0]
    flip_byte(data, 600)
    for path in replica_files([volume], DELETED):
        path.unlink()
    store.run("verify", status=1)
    for block in range(1000):  # Enough for sync markers.
        (data.parent / f"blk_{block}").touch()
    store.run("scan")
    export = directory / "index.seq"
    store.run("export", export)
    assert export.stat().st_size > 2 * SYNC_INTERVAL

    with Hadoop(directory) as hadoop:
        *records, trailer = hadoop.call("read-export", path=export)

    for kind, options in (("replica", ()), ("tombstone", ("--gone",))):
        rows = as_dump(records, kind)
        assert rows == store.records("dump", *options, "--fields", ",".join(rows[0]))
    verdicts = Counter(row["verdict"] for row in as_dump(records, "replica"))
    assert verdicts["corrupt"] == 1 and verdicts["ok"] > 10, verdicts
    assert [(record["key"][0], *record["strings"][1:]) for record in records if record["kind"] == "attachment"] == [
        (ATTACHED, "lease", "org.apache.hadoop.io.LongWritable", "0000000000000102")
    ]
    # The checksum is over Hadoop's bytes for what it read, so they are equal to ours.
    rewritten = bytes.fromhex("".join(record["rewritten"] for record in records))
    assert (trailer["kind"], trailer["numbers"]) == ("end", [len(records), xxh3(rewritten)])
