"""Writes the traces of a synthetic job too large to model rank by rank.

A few replicas are modelled, and the others repeat the healthy ones among them. A file is gzip
members one after another, of which only the small first one is made anew for each rank.
"""

import gzip
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TOOL = Path(__file__).resolve().parents[1] / "tools/make-gpu-pipeline"
SHARDS, STAGES, MICROBATCHES = 8, 16, 32
MODELLED = 3  # replicas, of which the last has the slow rank
SLOW_STAGE, SLOW_SHARD = 5, 3
GROUPS = ("TENSOR_MODEL_PARALLEL_GROUP", "DATA_PARALLEL_GROUP", "PIPELINE_MODEL_PARALLEL_GROUP",
          "default_pg")


def number(stage: int, replica: int, shard: int, replicas: int) -> int:
    return (stage * replicas + replica) * SHARDS + shard


def slow_replica(replicas: int) -> int:
    return replicas * 2 // 3


def slow_rank(ranks: int) -> int:
    replicas = ranks // (SHARDS * STAGES)
    return number(SLOW_STAGE, slow_replica(replicas), SLOW_SHARD, replicas)


def groups_of(stage: int, replica: int, shard: int, replicas: int) -> list[list[int]]:
    """The members of the first three of GROUPS."""
    return [[number(stage, replica, other, replicas) for other in range(SHARDS)],
            [number(stage, other, shard, replicas) for other in range(replicas)],
            [number(other, replica, shard, replicas) for other in range(STAGES)]]


def config(index: int, members: list[int]) -> str:
    return json.dumps({"pg_name": str(index), "pg_desc": GROUPS[index], "pg_size": len(members),
                       "ranks": members})


def events(modelled: Path, stage: int, replica: int, shard: int) -> bytes:
    """A modelled rank's file after its header, with each group given by its name."""
    text = (modelled / f"rank{number(stage, replica, shard, MODELLED)}_trace.json").read_text()
    names = {str(members): index
             for index, members in enumerate(groups_of(stage, replica, shard, MODELLED))}
    text = re.sub(r'"Process Group Ranks": "(.*?)"',
                  lambda found: f'"Process Group Name": "{names.get(found[1], len(names))}"', text)
    return gzip.compress(text[text.index('"traceEvents"'):].encode(), 6)


def write(folder: Path, ranks: int) -> None:
    replicas = ranks // (SHARDS * STAGES)
    world = gzip.compress(f"{config(3, list(range(ranks)))}]}},\n".encode())
    with tempfile.TemporaryDirectory() as modelled:
        subprocess.run([sys.executable, TOOL, modelled, f"--tp={SHARDS}", f"--pp={STAGES}",
                        f"--dp={MODELLED}", f"--microbatches={MICROBATCHES}", "--steps=1",
                        "--kernels=3", "--more-reduces=1",
                        f"--slow-rank={number(SLOW_STAGE, MODELLED - 1, SLOW_SHARD, MODELLED)}"],
                       check=True, stdout=subprocess.DEVNULL)
        for stage in range(STAGES):
            for shard in range(SHARDS):
                *healthy, slow = (events(Path(modelled), stage, replica, shard)
                                  for replica in range(MODELLED))
                for replica in range(replicas):
                    rank = number(stage, replica, shard, replicas)
                    groups = "".join(f"{config(*group)}, " for group in
                                     enumerate(groups_of(stage, replica, shard, replicas)))
                    head = (f'{{"schemaVersion": 1, "synthetic": true, "distributedInfo": {{'
                            f'"backend": "nccl", "rank": {rank}, "world_size": {ranks}, '
                            f'"pg_config": [{groups}')
                    body = (slow if replica == slow_replica(replicas)
                            else healthy[replica % len(healthy)])
                    (folder / f"rank{rank}_trace.json.gz").write_bytes(
                        gzip.compress(head.encode()) + world + body)
