"""`blockstore audit` on small synthetic inputs. Each case is one block, so that many share one run."""

import gzip
import json
import resource
import subprocess
import sys

import pytest
from audit_inputs import FIRST_GROUP, FSCK_END, FSCK_START, POOL, dump_line, fsck_file, whole_dump
from hadoop import BUILD

CELL = 1024
POLICY = "RS-3-2-1k"


def audit(*arguments, **settings):
    """Returns the exit status and the findings. The messages go to our own stderr."""
    done = subprocess.run([BUILD / "blockstore", "audit", "--json", *arguments], capture_output=True, **settings)
    sys.stderr.write(done.stderr.decode())
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def run(directory, dump, *options, fsck=None):
    (directory / "dump.jsonl").write_bytes(dump.encode())
    if fsck is not None:
        (directory / "fsck.txt").write_bytes(fsck.encode())
        options += ("--fsck", directory / "fsck.txt")
    return audit(*options, directory / "dump.jsonl")


def on(nodes, **fields):
    return [{"node": node, **fields} for node in nodes]


def members(lengths, **fields):
    """Member i lies on node i."""
    return [{"node": str(i), "member": i, "length": length, **fields} for i, length in lengths.items()]


def full_members(*indexes, **fields):
    return members(dict.fromkeys(indexes, 2 * CELL), **fields)


def striped(length):
    return {"length": length, "kind": f"erasure-coded: policy={POLICY}, "}


UNDER = "under-replicated"
DENIED = "access-denied"
INCOMPLETE = "incomplete-group"
TIE_AT_RISK = ["digest-mismatch", UNDER, "might-be-lost"]
OPEN = ", OPENFORWRITE:  OK"

# Name: the replicas, how fsck lists the block (None: not at all), the problems.
# They run with --replication 3, --policy POLICY, and without the node x and the disk y:/data/2.
CASES = {
    "sound": (on("abc", verdict="ok", digest="1"), None, []),
    "unverified counts as present": (on("ab") + on("c", verdict="ok", digest="1"), None, []),
    "no checksums counts as present": (on("abc", verdict="unverifiable", digest="1"), None, []),
    "more than enough": (on("abcd"), None, []),
    "too few": (on("ab"), None, [UNDER]),
    "two copies on a node count once": (on("ab") + on("b", volume="/data/2"), None, [UNDER]),
    "temporary is no replica": (on("ab") + on("c", state="TEMPORARY"), None, [UNDER]),
    "temporary is never stale": (on("abc") + on("d", state="TEMPORARY", genstamp=1), None, []),
    "pools are apart": (on("abc") + on("abc", pool="BP-2", genstamp=7, length=5), None, []),
    "pools do not add up": (on("abc") + on("d", pool="BP-2"), None, [UNDER]),
    "no pool": (on("abc", pool=None), None, []),
    "corrupt": (on("ab") + on("c", verdict="corrupt"), None, ["damaged", UNDER]),
    "changed": (on("abc") + on("d", verdict="changed", length=5), None, ["damaged"]),
    "unreadable": (on("ab", digest="1") + on("c", verdict="unreadable", digest="1"), None, ["damaged", UNDER]),
    "all unreadable": (on("abc", verdict="unreadable"), None, ["damaged", "lost"]),
    "denied": (on("ab") + on("c", verdict="ok", denied="datanode"), None, [DENIED, UNDER]),
    "all denied is not lost": (on("abc", denied="verify"), None, [DENIED, UNDER]),
    "denied hides no other fault": (on("abc") + on("d", length=5, denied="verify"), None, ["length-mismatch"]),
    "denied members": (full_members(0, 1) + full_members(2, 3, 4, denied="datanode"), None, [DENIED, INCOMPLETE]),
    "the survivors are denied": (on("x") + on("ab", denied="datanode"), None, [DENIED, UNDER, "might-be-lost"]),
    "the only copy is denied, and goes": (on("x", denied="datanode"), None, [DENIED, UNDER, "would-be-lost"]),
    "a denied copy goes": (on("abc") + on("x", denied="datanode"), None, [DENIED]),
    "no meta": (on("ab") + on("c", genstamp=None), None, ["damaged", UNDER]),
    "only a copy with no meta": (on("a", genstamp=None), None, ["damaged", "lost"]),
    "all corrupt": (on("abc", verdict="corrupt"), None, ["damaged", "lost"]),
    "stale": (on("ab", genstamp=1002) + on("c", length=5), None, ["stale-genstamp", UNDER]),
    "stale leftover in rbw": (on("abc") + on("d", genstamp=1000, state="RBW"), None, ["stale-genstamp"]),
    "short": (on("ab", digest="1") + on("c", length=5, digest="2"), None, ["length-mismatch", UNDER]),
    "the majority beats the longest": (on("abc") + on("d", length=200), None, ["length-mismatch"]),
    "other content": (on("abc", digest="1") + on("d", digest="2"), None, ["digest-mismatch"]),
    "other content is unsound": (on("ab", digest="2") + on("c", digest="1"), None, ["digest-mismatch", UNDER]),
    "digests tie": (on("a", digest="1") + on("b", digest="2"), None, ["digest-mismatch", UNDER]),
    "lengths tie": (on("a") + on("b", length=5), None, ["length-mismatch", UNDER]),
    "fsck settles a tie": (on("a") + on("b", length=200), {}, ["length-mismatch", UNDER]),
    "being written": (on("a", state="RBW") + on("b", state="RBW", length=5), None, []),
    "unfinished is no full copy": (on("ab") + on("c", state="RWR", length=5), None, [UNDER]),
    "fsck gives the replication": (on("a"), {"kind": "replicated: replication=1, "}, []),
    "fsck asks for more": (on("abc"), {"kind": "replicated: replication=4, "}, [UNDER]),
    "fsck of Hadoop 2 gives none": (on("ab"), {"kind": ""}, [UNDER]),
    "no node holds it": ([], {}, ["missing"]),
    "only in transit": (on("a", state="TEMPORARY"), {}, ["missing"]),
    "all stale": (on("abc"), {"genstamp": 1002}, ["stale-genstamp", "lost"]),
    "all short": (on("abc", length=5), {}, ["length-mismatch", "lost"]),
    "closed but never finished": (on("abc", state="RBW", length=5), {}, ["lost"]),
    "appended since fsck": (on("abc", genstamp=1002, length=200), {}, []),
    "open in fsck": (on("abc", length=200), {"state": OPEN}, []),
    "open and not yet on a node": ([], {"state": OPEN}, []),
    "whole group": (full_members(0, 1, 2, 3, 4), None, []),
    "group lacks a member": (full_members(0, 1, 3, 4), None, [INCOMPLETE]),
    "group with just enough": (full_members(0, 3, 4), None, [INCOMPLETE]),
    "group beyond repair": (full_members(0, 4), None, ["lost"]),
    "a member twice counts once": (full_members(0, 1, 2, 3) + full_members(3, node="e"), None, [INCOMPLETE]),
    "stale member": (full_members(0, 1, 2, 3) + full_members(4, genstamp=9), None, ["stale-genstamp", INCOMPLETE]),
    "group of one cell": (members({0: 10, 3: 10, 4: 10}), None, []),
    "group of two cells": (members({0: CELL, 1: 10, 3: CELL, 4: CELL}), None, []),
    "small group lacks its first": (members({1: 10, 3: CELL, 4: CELL}), None, [INCOMPLETE]),
    "an empty member is none": (members({0: 10, 1: 0, 3: 10}), striped(10), [INCOMPLETE]),
    "uneven group": (members({0: 2048, 1: 1030, 2: 1024, 3: 2048, 4: 2048}), striped(4102), []),
    "fsck shows the last cell gone": (members({0: CELL, 3: CELL, 4: CELL}), striped(CELL + 10), [INCOMPLETE]),
    "cut member": (full_members(0, 1, 2, 3) + members({4: 5}), striped(6 * CELL), ["length-mismatch", INCOMPLETE]),
    "no node holds the group": ([], striped(10), ["missing"]),
    "only on the node": (on("x"), None, [UNDER, "would-be-lost"]),
    "only on the node and the disk": (on("xy", volume="/data/2"), None, [UNDER, "would-be-lost"]),
    "on another disk of the node": (on("xy"), None, [UNDER]),
    "the survivors are unsound": (on("x") + on("ab", verdict="corrupt"), None, ["damaged", UNDER, "would-be-lost"]),
    "being written on the node": (on("x", state="RBW"), None, ["would-be-lost"]),
    "the lower side of a tie goes": (on("x", digest="1") + on("a", digest="2"), None, TIE_AT_RISK),
    "the higher side of a tie goes": (on("x", digest="2") + on("a", digest="1"), None, TIE_AT_RISK),
    "group can spare two": (full_members(0, 1, 2) + full_members(3, 4, node="x"), None, []),
    "group cannot spare three": (full_members(0, 1) + full_members(2, 3, 4, node="x"), None, ["would-be-lost"]),
}


def block_of(name):
    """Neighbouring ids that a double could not tell apart."""
    replicas, listing, _ = CASES[name]
    number = list(CASES).index(name)
    is_group = any("member" in replica for replica in replicas) or POLICY in str(listing)
    return FIRST_GROUP + 16 * number if is_group else 2**63 - 1 - number


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    dump, fsck = "", FSCK_START
    for name, (replicas, listing, _) in CASES.items():
        dump += "".join(dump_line(block_of(name), **replica) for replica in replicas)
        if listing is not None:
            fsck += fsck_file(f"/{name}", [block_of(name)], **listing)
    options = ("--replication", "3", "--policy", POLICY, "--without", "x", "--without", "y:/data/2/")
    status, found = run(tmp_path_factory.mktemp("cases"), dump, *options, fsck=fsck + FSCK_END)
    assert status == 1
    return found


@pytest.mark.parametrize("name", CASES)
def test_case(findings, name):
    _, listing, problems = CASES[name]
    found = [finding for finding in findings if finding["id"] == block_of(name)]
    assert sorted(finding["problem"] for finding in found) == sorted(problems)
    assert all(finding["files"] == (None if listing is None else [f"/{name}"]) for finding in found)


def test_a_finding_points_at_the_replica(findings):
    finding = next(finding for finding in findings if finding["id"] == block_of("stale"))
    assert (finding["name"], finding["pool"], finding["genstamp"]) == (f"blk_{block_of('stale')}", POOL, 1002)
    assert (finding["sound"], finding["wanted"]) == (2, 3)
    faults = {replica["node"]: replica["fault"] for replica in finding["replicas"]}
    assert faults == {"a": None, "b": None, "c": "stale-genstamp"}


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("digests tie", ["digest-mismatch", "digest-mismatch"]),
        ("lengths tie", ["length-mismatch", "length-mismatch"]),
        ("fsck settles a tie", [None, "length-mismatch"]),
        ("other content is unsound", [None, None, "digest-mismatch"]),
    ],
)
def test_no_side_of_a_tie_is_shown_as_sound(findings, name, faults):
    finding = next(finding for finding in findings if finding["id"] == block_of(name))
    assert [replica["fault"] for replica in finding["replicas"]] == faults


def test_says_unknown_with_neither_fsck_nor_options(tmp_path, capsys):
    dump = dump_line(1) + dump_line(FIRST_GROUP, "a", 0) + dump_line(FIRST_GROUP, "x", 1)
    _, found = run(tmp_path, dump, "--without", "x")
    assert [(finding["problem"], finding["wanted"]) for finding in found] == [("might-be-lost", None)]
    summary = " ".join(capsys.readouterr().err.split())
    assert (
        "nodes 2 replicas 3 replicated blocks 1 of unknown replication 1 striped groups 1 of unknown policy 1"
        in summary
    )


def test_files_saved_on_windows_are_read(tmp_path):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    dump = "".join(dump_line(1, node) for node in "abc") + "\n"
    assert run(tmp_path, saved(dump), fsck=saved(FSCK_START + fsck_file("/f", [1]) + FSCK_END)) == (0, [])


def test_blocks_keep_their_files(tmp_path):
    files = {"/long": range(100, 160), "/a 1 bytes, 9 block(s): é": range(200, 203), "/line\nbreak": range(300, 330)}
    fsck = "".join(fsck_file(path, blocks) for path, blocks in files.items()) + fsck_file("/.snapshot/s/a", [200])
    expected = {block: [path] for path, blocks in files.items() for block in blocks}
    expected[200].insert(0, "/.snapshot/s/a")
    _, found = run(tmp_path, dump_line(1), fsck=FSCK_START + fsck + FSCK_END)
    assert {finding["id"]: finding["files"] for finding in found} == expected


GOOD = dump_line(1)
BAD_LINES = {
    "cut": GOOD[:-20],
    "cut before the brace": GOOD[:-2],
    "cut and continued": GOOD[:50] + GOOD,
    "two on a line": GOOD.strip() + GOOD,
    "not JSON": "Connection closed by remote host\n",
    "a field left out": GOOD.replace('"verdict":null,', ""),
    "a wrong type": dump_line(1, genstamp="new"),
    "an unknown state": dump_line(1, state="GONE"),
    "a rounded id": dump_line(2**62 + 1, id=2**62),
    "an id past 64 bits": dump_line(2**63),
    "an unknown verdict": dump_line(1, verdict="fine"),
    "a negative length": dump_line(1, length=-1),
    "another group's member": dump_line(FIRST_GROUP, member=1, group=FIRST_GROUP + 16),
    "a short signature": dump_line(FIRST_GROUP, member=1, signature="00"),
    "a tombstone": dump_line(1, gone="2026-01-01T00:00:00Z"),
    "a NUL in a name": dump_line(1, node="a\0b"),
    "an array": f"[{GOOD.strip()}]\n",
    "text after the object": GOOD.strip() + ' "more\n',
}


@pytest.mark.parametrize("name", BAD_LINES)
def test_a_bad_dump_line_is_an_error(tmp_path, capsys, name):
    assert run(tmp_path, GOOD + BAD_LINES[name]) == (3, [])
    message = capsys.readouterr().err
    assert "dump.jsonl" in message
    assert BAD_LINES[name][:20] in message


LISTING = FSCK_START + fsck_file("/f", [1, 2])
BAD_FSCKS = {
    "empty": "",
    "cut": LISTING,
    "a mangled block line": LISTING.replace("blk_2_", "blk_") + FSCK_END,
    "without -blocks": FSCK_START + "/f 200 bytes, replicated: replication=3, 2 block(s):  OK\n" + FSCK_END,
    "without -files": FSCK_END,
    "whole, and then cut": LISTING + FSCK_END + LISTING,
}


@pytest.mark.parametrize("name", BAD_FSCKS)
def test_incomplete_fsck_output_is_an_error(tmp_path, capsys, name):
    assert run(tmp_path, GOOD, fsck=BAD_FSCKS[name]) == (3, [])
    assert "hdfs fsck PATH -files -blocks" in capsys.readouterr().err


def test_a_gzipped_dump_is_read_only_if_whole(tmp_path):
    packed = gzip.compress(GOOD.encode() * 1000)
    flipped = packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:]
    for content, status in ((packed, 0), (packed * 2, 0), (packed[:-4], 3), (packed[:5], 3), (flipped, 3)):
        (tmp_path / "dump.gz").write_bytes(content)
        assert audit(tmp_path / "dump.gz") == (status, [])


def test_empty_dumps_are_an_error(tmp_path, capsys):
    assert run(tmp_path, "") == (3, [])
    assert "no replica" in capsys.readouterr().err


def test_a_mistyped_node_is_an_error(tmp_path, capsys):
    assert run(tmp_path, GOOD, "--without", "a:/data/9") == (3, [])
    assert "a:/data/9" in capsys.readouterr().err


def test_findings_go_to_a_new_directory_only(tmp_path, capsys):
    assert run(tmp_path, GOOD, "--replication", "2", "--output", tmp_path / "out") == (1, [])
    assert run(tmp_path, GOOD, "--output", tmp_path / "out") == (3, [])
    assert "already exists" in capsys.readouterr().err
    assert json.loads((tmp_path / "out/part-00000").read_text())["problem"] == UNDER


@pytest.mark.parametrize("option", [("--replication", "0"), ("--policy", "RS-6-3"), ("--pool", POOL)])
def test_a_bad_option_is_bad_usage(tmp_path, option):
    assert run(tmp_path, GOOD, *option) == (2, [])


def test_fsck_without_open_files_gets_a_warning(tmp_path, capsys):
    totals = " Total files:\t1 (Files currently being written: 8)\n"
    assert run(tmp_path, GOOD, fsck=FSCK_START + totals + FSCK_END) == (0, [])
    assert "-openforwrite -includeSnapshots" in capsys.readouterr().err


def test_an_old_dump_takes_its_host_from_its_name(tmp_path):
    (tmp_path / "dn1.example.com.jsonl.gz").write_bytes(gzip.compress(dump_line(1, "a").encode()))
    (tmp_path / "other.jsonl").write_text(whole_dump([dump_line(1, "b")], "dn2"))
    _, [finding] = audit("--without", "dn1.example.com", "--without", "dn2:/data/1", tmp_path)
    assert (finding["problem"], finding["hosts"]) == ("would-be-lost", ["dn1.example.com", "dn2"])


def test_an_empty_dump_is_refused_only_if_replicas_are_lacking(tmp_path, capsys):
    (tmp_path / "dn2.jsonl").touch()
    assert run(tmp_path, GOOD, "--replication", "1", tmp_path / "dn2.jsonl") == (0, [])
    assert run(tmp_path, GOOD, "--replication", "2", tmp_path / "dn2.jsonl") == (3, [])
    assert "dn2.jsonl is empty, and some blocks lack" in capsys.readouterr().err


def test_two_dumps_of_a_node_must_agree(tmp_path, capsys):
    (tmp_path / "earlier.jsonl").write_text(whole_dump([GOOD], "dn1"))
    assert run(tmp_path, whole_dump([GOOD], "dn1"), tmp_path / "earlier.jsonl") == (0, [])
    assert "nodes 1 replicas 1 " in " ".join(capsys.readouterr().err.split())
    assert run(tmp_path, whole_dump([GOOD, dump_line(2)], "dn1"), tmp_path / "earlier.jsonl") == (3, [])
    assert "different dumps" in capsys.readouterr().err


def test_an_earlier_dump_cannot_hide_a_verdict(tmp_path, capsys):
    (tmp_path / "earlier.jsonl").write_text(whole_dump([dump_line(1, verdict="ok")], "dn1"))
    assert run(tmp_path, whole_dump([dump_line(1, verdict="corrupt")], "dn1"), tmp_path / "earlier.jsonl") == (3, [])
    assert "different dumps" in capsys.readouterr().err


def test_a_dump_given_twice_counts_once(tmp_path):
    _, [finding] = run(tmp_path, whole_dump([dump_line(1)], "dn1"), "--replication", "2", tmp_path / "dump.jsonl")
    assert (finding["copies"], finding["bytes"], len(finding["replicas"])) == (1, 100, 1)


def test_thousands_of_dumps_need_few_descriptors(tmp_path):
    nodes = 3000
    for node in range(nodes):
        lines = [dump_line(block, f"n{node}") for block in sorted({node, (node + 1) % nodes} - {7})]
        lines += [dump_line(nodes, "n0")] if node == 0 else []
        (tmp_path / f"{node}.gz").write_bytes(gzip.compress(whole_dump(lines, f"dn{node}").encode()))

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    _, [finding] = audit("--replication", "2", tmp_path, preexec_fn=limit)
    assert (finding["problem"], finding["id"], finding["hosts"]) == (UNDER, nodes, ["dn0"])


def test_a_dump_that_another_program_has_written_again_is_read(tmp_path):
    rows = [json.loads(line) for line in whole_dump([dump_line(1, node) for node in "abcd"], "dn1").splitlines()]
    lines = [json.dumps(rows[0]), json.dumps(rows[1]), json.dumps(rows[2], sort_keys=True), f"  {json.dumps(rows[3])} "]
    _, [finding] = run(tmp_path, "\n \n".join(lines), "--replication", "5")
    assert finding["sound"] == 4


def test_odd_paths_come_back_as_they_were():
    paths = ["/data/1/current/subdir0/blk_1", '/data/1/current/su"b\n\u00e9/blk_2', "/elsewhere", None]
    dump = "".join(dump_line(block, path=path, files=[{"id": 0}]) for block, path in enumerate(paths, start=1))
    _, found = audit("--replication", "2", "-", input=dump.encode())
    assert [finding["replicas"][0]["path"] for finding in found] == paths


@pytest.mark.parametrize(
    ("content", "cause"),
    [(GOOD.encode("utf-16"), "UTF-16"), (b"BZh91AY", "bzip2"), (b" " * (2 << 20), "longer than the limit")],
    ids=["utf-16", "bzip2", "long"],
)
def test_a_file_that_is_no_dump_is_named_for_what_it_is(capsys, content, cause):
    assert audit("-", input=content) == (3, [])
    assert cause in capsys.readouterr().err
