"""A real DataNode does what docs/findings.md and the advice of each finding say that it does.

Each function in CLAIMS shows one claim on files of its own, and leaves the DataNode running.
"""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import damage
from damage import LENGTH, Cluster, File, copy_to, move_to, overwrite, wait_until_scanner_is_idle, with_genstamp
from hadoop import Hadoop, wait_until

from blockstore import CHUNK, CRC_SIZE, META_HEADER, flip_byte, replica_files


def a_stale_cache_hides_a_moved_replica(cluster: Cluster) -> None:
    hidden, found = cluster.write("/moved-with-cache"), cluster.write("/moved-without-cache")
    with cluster.stopped(keep_caches=True):
        assert list(hidden.volume.glob("current/*/current/replicas"))
        damage.move_behind_cache(cluster, hidden)
    assert cluster.replica(hidden)["volume"] == str(hidden.volume)
    assert not cluster.serves(hidden)
    cluster.wait_for(hidden, "MISSING")

    with cluster.stopped():
        move_to(cluster.other_directory(found), found.data, found.meta)
    for file in (hidden, found):
        assert cluster.replica(file)["volume"] == str(cluster.other_volume(file))
        cluster.assert_healthy(file)


def a_removed_replica_is_missed_at_a_directory_scan_or_start(cluster: Cluster) -> None:
    for name, notice in (("scan", cluster.scan_directories), ("start", cluster.restart)):
        file = cluster.write(f"/removed-before-{name}")
        file.data.unlink()
        file.meta.unlink()
        cluster.hadoop.call("send-block-reports")
        assert cluster.replica(file) and cluster.health(file) == "HEALTHY"
        notice()
        assert not cluster.replica(file)
        cluster.wait_for(file, "MISSING")


def a_removed_replica_is_missed_when_it_is_read(cluster: Cluster) -> None:
    file = cluster.write("/removed-before-read")
    file.data.unlink()
    file.meta.unlink()
    assert not cluster.serves(file)
    cluster.wait_for(file, "MISSING")


def a_directory_scan_deletes_one_of_two_copies_without_reading_them(cluster: Cluster) -> None:
    file = cluster.write("/tie")
    sound = copy_to(cluster.other_directory(file), file.data, file.meta)
    flip_byte(file.data, 0)
    cluster.scan_directories()
    assert not any(path.exists() for path in sound)
    assert file.data.exists() and not cluster.serves(file)


def a_start_keeps_the_higher_genstamp_and_then_the_longer_copy(cluster: Cluster) -> None:
    newer, longer, tie = (cluster.write(f"/duplicate-{name}") for name in ("newer", "longer", "tie"))
    with cluster.stopped():
        data, meta = copy_to(cluster.other_directory(newer), newer.data, newer.meta)
        os.truncate(data, 100)
        meta.rename(with_genstamp(meta, newer.genstamp + 1))
        data, _ = copy_to(cluster.other_directory(longer), longer.data, longer.meta)
        data.write_bytes(bytes(LENGTH + 1))
        damage.second_copy(cluster, tie)
    for file in (newer, longer):
        assert cluster.replica(file)["volume"] == str(cluster.other_volume(file))
        assert not file.data.exists() and not file.meta.exists()
    assert len(replica_files(cluster.node.volumes, tie.block)) == 2


def a_split_pair_is_corrupt_until_it_is_reunited(cluster: Cluster) -> None:
    file = cluster.write("/split")
    with cluster.stopped():
        [data] = move_to(file.data.parents[3] / "rbw", file.data)
    assert cluster.replica(file)["genstamp"] == 0
    wait_until(lambda: cluster.health(file) != "HEALTHY")
    assert not cluster.serves(file)
    with cluster.stopped():
        data.rename(file.data)
    cluster.assert_healthy(file)


def a_directory_scan_deletes_a_meta_with_no_data(cluster: Cluster) -> None:
    orphan, split = cluster.write("/orphan-meta"), cluster.write("/split-until-scan")
    with cluster.stopped():
        damage.no_data(cluster, orphan)
        damage.data_in_rbw(cluster, split)
    assert orphan.meta.exists() and split.meta.exists()
    cluster.scan_directories()
    assert not orphan.meta.exists()
    assert split.meta.exists(), "a directory scan passes over a block that the DataNode has in rbw/"


def data_with_no_meta_gets_genstamp_0(cluster: Cluster) -> None:
    file = cluster.write("/missing-meta")
    with cluster.stopped():
        damage.no_meta(cluster, file)
    assert cluster.replica(file)["genstamp"] == 0
    cluster.wait_for(file, "CORRUPT")


def the_first_meta_in_string_order_counts(cluster: Cluster) -> None:
    wrong, right = cluster.write("/stale-meta-first"), cluster.write("/stale-meta-last")
    with cluster.stopped():
        damage.older_meta(cluster, wrong)
        shutil.copy(right.meta, with_genstamp(right.meta, 999))
    assert (cluster.replica(wrong)["genstamp"], cluster.replica(right)["genstamp"]) == (1000, right.genstamp)


def a_meta_of_another_version_is_served(cluster: Cluster) -> None:
    file = cluster.write("/meta-version")
    overwrite(file.meta, 0, b"\0\2")
    cluster.restart()
    assert cluster.serves(file) and cluster.health(file) == "HEALTHY"


def a_bad_meta_or_chunk_is_reported_once_it_is_read(cluster: Cluster) -> None:
    """A meta that was cut short has also been seen to go unreported, so the advice on metas ends in a quarantine."""
    damages: dict[str, Callable[[File], None]] = {
        "short-header": lambda file: os.truncate(file.meta, META_HEADER - 1),
        "bad-type": lambda file: overwrite(file.meta, 2, b"\x09"),
        "bad-chunk-size": lambda file: overwrite(file.meta, 3, bytes(4)),
        "too-few-crcs": lambda file: os.truncate(file.meta, META_HEADER + CRC_SIZE),
        "bad-chunk": lambda file: flip_byte(file.data, CHUNK),
    }
    files = [cluster.write(f"/{name}") for name in damages]
    with cluster.stopped():
        for file, plant in zip(files, damages.values(), strict=True):
            plant(file)
    cluster.scan_directories()
    for file in files:
        assert cluster.health(file) == "HEALTHY", file.path
        assert not cluster.serves(file), file.path
        cluster.wait_for(file, "CORRUPT")


def the_size_of_the_data_file_is_the_length(cluster: Cluster) -> None:
    file = cluster.write("/cut")
    with cluster.stopped():
        damage.cut_data(cluster, file)
    assert cluster.replica(file)["length"] == CHUNK
    cluster.wait_for(file, "CORRUPT")


def other_data_with_its_own_crcs_is_served(cluster: Cluster) -> None:
    file, other = cluster.write("/changed"), cluster.write("/other")
    with cluster.stopped():
        shutil.copy(other.data, file.data)
        shutil.copy(other.meta, file.meta)
    cluster.scan_directories()
    assert cluster.hadoop.read(file.path) == other.content != file.content
    assert cluster.health(file) == "HEALTHY"


def a_misplaced_block_is_served_after_a_directory_scan(cluster: Cluster) -> None:
    file = cluster.write("/misplaced")
    with cluster.stopped():
        misplaced = move_to(file.data.parent.with_name("subdir9"), file.data, file.meta)
    assert cluster.health(file) == "HEALTHY" and not cluster.serves(file)
    cluster.wait_for(file, "MISSING")
    cluster.restart()
    cluster.scan_directories()
    cluster.assert_healthy(file)
    assert replica_files(cluster.node.volumes, file.block) == misplaced


def strays_are_ignored_unless_they_look_like_blocks(cluster: Cluster) -> None:
    ignored, shadowed, inside = (cluster.write(f"/stray-{name}") for name in ("ignored", "shadowed", "inside"))
    with cluster.stopped():
        stray = ignored.data.with_name("notes.txt")
        stray.touch()
        damage.backup_beside_data(cluster, shadowed)
        move_to(inside.data.parent / "saved", inside.data, inside.meta)
    assert cluster.serves(ignored) and stray.exists()
    assert cluster.replica(shadowed)["genstamp"] == 0
    assert cluster.replica(inside)["genstamp"] == inside.genstamp


def a_fifo_counts_as_a_replica(cluster: Cluster) -> None:
    file = cluster.write("/fifo")
    with cluster.stopped():
        damage.fifo_for_data(cluster, file)
    assert cluster.replica(file)["length"] == 0
    with cluster.stopped():
        file.data.unlink()


def an_empty_or_absent_data_directory_is_formatted(cluster: Cluster) -> None:
    for kind in ("empty", "lost+found", "absent"):
        file = cluster.write(f"/on-{kind}")
        with cluster.stopped():
            shutil.rmtree(file.volume)
            if kind != "absent":
                (file.volume / kind.removeprefix("empty")).mkdir(parents=True)
        assert (file.volume / "current/VERSION").exists()
        cluster.wait_for(file, "MISSING")
        wait_until_scanner_is_idle(cluster.node)
        assert file.volume in {cluster.write(f"/after-{kind}-{n}").volume for n in range(2)}


def a_block_deleted_in_a_rolling_upgrade_lies_in_trash(cluster: Cluster) -> None:
    file = cluster.write("/trash")
    crcs = file.meta.read_bytes()
    cluster.hadoop.start_rolling_upgrade(cluster.node)
    cluster.hadoop.call("delete", path=file.path)
    current = file.data.parents[3]
    data, meta = (current.with_name("trash") / path.relative_to(current) for path in (file.data, file.meta))
    wait_until(lambda: data.exists() and meta.exists())
    assert (data.read_bytes(), meta.read_bytes()) == (file.content, crcs)
    assert not file.data.exists() and not cluster.replica(file)
    cluster.hadoop.call("dfsadmin", arguments="-rollingUpgrade finalize")
    wait_until(lambda: not data.exists() and not meta.exists())


CLAIMS = (
    a_stale_cache_hides_a_moved_replica,
    a_removed_replica_is_missed_at_a_directory_scan_or_start,
    a_removed_replica_is_missed_when_it_is_read,
    a_directory_scan_deletes_one_of_two_copies_without_reading_them,
    a_start_keeps_the_higher_genstamp_and_then_the_longer_copy,
    a_split_pair_is_corrupt_until_it_is_reunited,
    a_directory_scan_deletes_a_meta_with_no_data,
    data_with_no_meta_gets_genstamp_0,
    the_first_meta_in_string_order_counts,
    a_meta_of_another_version_is_served,
    a_bad_meta_or_chunk_is_reported_once_it_is_read,
    the_size_of_the_data_file_is_the_length,
    other_data_with_its_own_crcs_is_served,
    a_misplaced_block_is_served_after_a_directory_scan,
    strays_are_ignored_unless_they_look_like_blocks,
    a_fifo_counts_as_a_replica,
    an_empty_or_absent_data_directory_is_formatted,
    a_block_deleted_in_a_rolling_upgrade_lies_in_trash,
)


def run(directory: Path) -> None:
    with Hadoop(directory) as hadoop:
        [node] = hadoop.start(datanodes=1, volumes=2, settings={"dfs.client.retry.window.base": 1})
        wait_until_scanner_is_idle(node)
        for claim in CLAIMS:
            claim(Cluster(hadoop, node))
