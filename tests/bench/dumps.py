"""Writes SYNTHETIC flight-recorder dumps, pickled as PyTorch does: it shares texts and frames."""

import struct
from pathlib import Path

TP = 8
UNPICKLE = """import pathlib, pickle, sys
for path in pathlib.Path(sys.argv[1]).iterdir(): pickle.loads(path.read_bytes())"""


class Pickler:
    def __init__(self) -> None:
        self.slots: dict[str, int] = {}

    def shared(self, key: str, whole: bytes) -> bytes:
        known = key in self.slots
        slot = self.slots.setdefault(key, len(self.slots))
        return (b"h" if known else whole + b"q") + bytes([slot])

    def dump(self, value: object) -> bytes:
        if value is None or isinstance(value, bool):
            return {None: b"N", True: b"\x88", False: b"\x89"}[value]
        if isinstance(value, int):
            kind = next(kind for kind, limit in (("KB", 1 << 8), ("MH", 1 << 16), ("Ji", 1 << 31),
                                                 ("\x8a\x08q", 1 << 63)) if value < limit)
            return kind[:-1].encode("latin-1") + struct.pack("<" + kind[-1], value)
        if isinstance(value, str):
            return self.shared(value, b"X" + struct.pack("<I", len(value)) + value.encode())
        if isinstance(value, tuple):
            return b"".join(map(self.dump, value)) + b"\x86"
        if isinstance(value, list):
            return b"](" + b"".join(map(self.dump, value)) + b"e"
        assert isinstance(value, dict)
        whole = b"}(" + b"".join(self.dump(k) + self.dump(v) for k, v in value.items()) + b"u"
        return self.shared(repr(value), whole) if "filename" in value else whole


def entry(index: int, names: tuple[str, str], unfinished: bool) -> dict[str, object]:
    """Every tenth call is one of all ranks, and the rest of a tensor-parallel group."""
    is_world = index % 10 == 9
    frames = [("all_reduce", "/venv/site-packages/torch/distributed/distributed_c10d.py"),
              ("step" if is_world else f"layer{index % 3}", "/job/train.py"),
              ("main", "/job/train.py")]
    sequence = index // 10 + 1 if is_world else index - index // 10 + 1
    sizes = [[1024, 4096 >> index % 3]]
    return {
        "frames": [{"name": name, "filename": file, "line": 40} for name, file in frames],
        "record_id": index, "pg_id": int(not is_world),
        "process_group": (names[0], "default_pg") if is_world else (names[1], "tp"),
        "thread_name": "python", "thread_id": "1", "collective_seq_id": sequence, "p2p_seq_id": 0,
        "op_id": sequence, "profiling_name": "nccl:all_reduce",
        "time_created_ns": 1790000000000000000 + index * 1000000,
        "input_sizes": sizes, "input_dtypes": ["BFloat16"],
        "output_sizes": sizes, "output_dtypes": ["BFloat16"],
        "state": "scheduled" if unfinished else "completed", "time_discovered_started_ns": None,
        "time_discovered_completed_ns": None, "retired": not unfinished, "timeout_ms": 600000,
        "is_p2p": False}


def write(folder: Path, ranks: int, entries: int) -> None:
    """All wait in their last call, one of all ranks, which the last rank never makes."""
    bodies: dict[bool, bytes] = {}
    for rank in range(ranks):
        pickler, first, stuck = Pickler(), rank - rank % TP, rank == ranks - 1
        names = ("0", str(first + 2))
        groups = zip(names, ("default_pg", "tp"), (range(ranks), range(first, first + TP)))
        head = pickler.dump({"version": "2.10", "pg_config": {
            name: {"name": name, "desc": desc, "ranks": str(list(members))}
            for name, desc, members in groups}})
        if stuck not in bodies:  # its texts are in the same slots on every rank
            bodies[stuck] = pickler.dump("entries") + pickler.dump(
                [entry(index, names, index == entries - 1) for index in range(entries - stuck)])
        (folder / f"rank_{rank}").write_bytes(b"\x80\x02" + head[:-1] + bodies[stuck] + b"u.")
