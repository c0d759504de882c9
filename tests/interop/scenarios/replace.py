"""A read of the file on the DataNode's own machine makes HDFS replace a bad replica there, as our advice says.

That does not hold for every bad meta: one of another version is served, and one with too few CRCs may go unreported.
"""

import re
from pathlib import Path

import damage
from damage import LENGTH, Cluster, File, wait_until_scanner_is_idle
from hadoop import DataNode, Hadoop, wait_until

from blockstore import Blockstore, replica_files


def add_remote_node(hadoop: Hadoop, name: str) -> DataNode:
    node = hadoop.call("add-remote-data-node", volumes=[hadoop.directory / name])
    return DataNode(node["uuid"], [Path(volume) for volume in node["volumes"]])


def fsck_of_block(hadoop: Hadoop, file: File) -> str:
    output = hadoop.directory / "fsck.txt"
    hadoop.call("fsck", arguments=f"-blockId blk_{file.block}", output=output)
    return output.read_text()


def is_reported_corrupt(hadoop: Hadoop, file: File) -> bool:
    return "No. of corrupted Replica: 1" in fsck_of_block(hadoop, file)


def holds_sound_copy(node: DataNode, file: File) -> bool:
    paths = replica_files(node.volumes, file.block)
    return len(paths) == 2 and "finalized" in paths[0].parts and paths[0].read_bytes() == file.content


def run(directory: Path) -> None:
    with Hadoop(directory) as hadoop:
        settings: dict[str, object] = {"dfs.client.retry.window.base": 1}
        [node] = hadoop.start(datanodes=1, volumes=2, settings=settings)
        wait_until_scanner_is_idle(node)
        cluster = Cluster(hadoop, node)
        add_remote_node(hadoop, "second")
        plants = (damage.bad_chunk, damage.short_header, damage.cut_data)
        files = [cluster.write(f"/{plant.__name__}", replication=2) for plant in plants]
        last_copy = cluster.write("/last-copy", replication=1)
        blockstore = Blockstore(directory / "index", node)
        for plant, file in zip(plants, files, strict=True):
            plant(cluster, file)
        damage.bad_chunk(cluster, last_copy)

        advice = {finding["id"]: finding["advice"] for finding in blockstore.errors("verify", status=1)}
        assert f"hdfs fsck -blockId blk_{files[0].block}" in advice[files[0].block]
        assert not cluster.serves(last_copy)
        for file in files:
            [path] = re.findall("Block belongs to: (.*)", fsck_of_block(hadoop, file))
            assert hadoop.read(path) == file.content
        wait_until(lambda: all(is_reported_corrupt(hadoop, file) for file in files))
        assert all(file.data.exists() for file in files), "it stays until another DataNode can take a copy"

        spare = add_remote_node(hadoop, "spare")
        wait_until(lambda: all(holds_sound_copy(spare, file) for file in files))
        wait_until(lambda: not any(replica_files(node.volumes, file.block) for file in files))

        cluster.wait_for(last_copy, "CORRUPT")
        assert last_copy.data.stat().st_size == LENGTH, "HDFS keeps the last copy, however bad"
