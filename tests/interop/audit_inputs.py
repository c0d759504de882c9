"""Synthetic dumps and fsck output for the audit."""

import gzip
import json
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

POOL = "BP-1-127.0.0.1-1"
FIRST_GROUP = -(2**63) + 16
FSCK_START = "FSCK started by hdfs (auth:SIMPLE) from /127.0.0.1 for path / at Thu Jan 01 00:00:00 UTC 2026\n/ <dir>\n"
FSCK_END = "\nStatus: HEALTHY\n\n\nThe filesystem under path '/' is HEALTHY\n"


def dump_line(block: int, node: str = "a", member: int | None = None, **changes: object) -> str:
    """As release 0.1.0 writes it."""
    block_id = block + (member or 0)
    record = {
        "id": block_id,
        "name": f"blk_{block_id}",
        "genstamp": 1001,
        "length": 100,
        "pool": POOL,
        "group": None if member is None else block,
        "group_index": member,
        "state": "FINALIZED",
        "node": node,
        "volume": "/data/1",
        "path": f"/data/1/blk_{block_id}",
        "meta": None,
        "verified": None,
        "verdict": None,
        "digest": None,
    }
    return json.dumps({**record, **changes}, separators=(",", ":")) + "\n"


def whole_dump(lines: list[str], host: str) -> str:
    """Adds the fields with which this release ends each row."""
    counts = ["null"] * (len(lines) - 1) + [str(len(lines))]
    return "".join(f'{line[:-2]},"host":"{host}","dump_rows":{n}}}\n' for line, n in zip(lines, counts, strict=True))


def fsck_file(
    path: str,
    blocks: Sequence[int],
    length: int = 100,
    genstamp: int = 1001,
    kind: str = "replicated: replication=3, ",
    state: str = ":  OK",
) -> str:
    lines = [f"{path} {length * len(blocks)} bytes, {kind}{len(blocks)} block(s){state}"]
    lines += [f"{n}. {POOL}:blk_{block}_{genstamp} len={length} Live_repl=3" for n, block in enumerate(blocks)]
    return "\n".join(lines) + "\n\n"


CHANGES: list[dict[str, Any]] = [
    {"verdict": "corrupt"},
    {"verdict": None, "digest": None, "signature": None},
    {"denied": "datanode"},
    {"genstamp": 1000},
    {"genstamp": 1002},
    {"genstamp": None},
    {"length": 50},
    {"length": 5000},
    {"digest": "0"},
    {"digest": "2"},
    {"signature": "f" * 32},
    {"state": "RBW"},
    {"state": "RWR", "length": 7},
    {"state": "TEMPORARY"},
    {"pool": "BP-2"},
]


def write_random_cluster(directory: Path, seed: int, blocks: int, nodes: int) -> None:
    """Writes fsck.txt, and dumps/ in both formats, plain and gzipped. Most blocks have some fault."""
    chance = random.Random(seed)
    lines: dict[int, list[str]] = defaultdict(list)
    fsck = FSCK_START
    for number in range(blocks):
        is_group = number < blocks // 3
        block = FIRST_GROUP + 16 * number if is_group else 2**30 + number
        listing: dict[str, Any] = {"state": chance.choice([":  OK"] * 9 + [", OPENFORWRITE:  OK"])}
        replicas: list[dict[str, Any]] = [{}] * 3
        if is_group:
            first, second = chance.getrandbits(128), chance.getrandbits(128)
            signatures = enumerate((first, second, first ^ second))
            replicas = [{"member": i, "length": 2048, "signature": f"{value:032x}"} for i, value in signatures]
            listing |= {"length": 4096, "kind": "erasure-coded: policy=XOR-2-1-1k, "}
        if chance.random() < 0.6:
            fsck += fsck_file(f"/file-{number}", [block], **listing)
        for replica in replicas:
            for node in chance.choices(range(nodes), k=chance.choice([0, 0, 1, 1, 1, 1, 1, 1, 2])):
                fields = {"verdict": "ok", "digest": "1", "volume": f"/data/{chance.randrange(2)}", **replica}
                fields |= chance.choice(CHANGES) if chance.random() < 0.25 else {}
                path = f"{fields['volume']}/subdir{len(lines[node])}/blk_{block}"
                lines[node].append(dump_line(block, f"node-{node}", path=path, **fields))

    (directory / "fsck.txt").write_text(fsck + FSCK_END)
    (directory / "dumps").mkdir()
    for node, own in lines.items():
        text = (whole_dump(own, f"dn{node}") if node % 3 else "".join(own)).encode()
        name, content = (f"dn{node}.jsonl.gz", gzip.compress(text)) if node % 2 else (f"dn{node}.jsonl", text)
        (directory / "dumps" / name).write_bytes(content)
