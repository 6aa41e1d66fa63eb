"""Synthetic flight-recorder dumps of jobs that hang in a known way."""

import json
import pickle
from dataclasses import dataclass, replace
from itertools import product

START_NS = 1_790_000_000_000_000_000


@dataclass
class Job:
    tp: int = 2
    dp: int = 2
    pp: int = 1
    # "none", "stall", "die", "op", "size", "dtype", "skip", "extra", "behind", or "running", where
    # each rank is dumped a step later than the one before.
    fault: str = "none"
    culprit: int = 0
    place: int = 0  # which of the culprit's collectives in the last step but one goes wrong
    ahead: int = 0  # calls that a host has queued behind the one that it waits in
    buffer: int = 2000
    only_active: bool = False
    as_json: bool = False
    steps: int = 5

    @property
    def size(self):
        return self.tp * self.dp * self.pp


@dataclass
class Call:
    axis: str
    operation: str
    rows: int
    where: str
    peer: int = None  # within the group
    dtype: str = "Float"
    sequence: int = 0


def groups_of(job):
    """Each rank's members along each axis."""
    places = [dict(zip(("pp", "dp", "tp"), place))
              for place in product(range(job.pp), range(job.dp), range(job.tp))]
    return [{"default_pg": tuple(range(job.size)),
             **{axis: tuple(rank for rank, other in enumerate(places)
                            if {**other, axis: 0} == {**place, axis: 0}) for axis in place}}
            for place in places]


def one_step(job, stage):
    def transfer(operation, peer):
        return [Call("pp", operation, 4, "exchange", peer)] * (0 <= peer < job.pp)

    def layer(where):
        return [Call("tp", "_all_gather_base", 8, where), Call("tp", "all_reduce", 16, where)] \
            * (job.tp > 1)

    return (transfer("recv", stage - 1) + layer("forward") + transfer("send", stage + 1)
            + transfer("recv", stage + 1) + layer("backward") + transfer("send", stage - 1)
            + [Call("dp", "all_reduce", 1024, "gradients")] * (job.dp > 1)
            + [Call("default_pg", "all_reduce", 1, "metrics")])


def program_of(job, rank):
    """A rank's calls, and the index of the one that goes wrong."""
    step = one_step(job, rank // (job.tp * job.dp))
    calls = [replace(call) for call in step * job.steps]
    places = [index for index, call in enumerate(step) if call.peer is None]
    at = len(step) * (job.steps - 2) + places[job.place % len(places)]
    if rank == job.culprit:
        call = calls[at]
        calls[at:at + 1] = {"op": [replace(call, operation="broadcast")], "skip": [],
                            "size": [replace(call, rows=call.rows + 1)],
                            "dtype": [replace(call, dtype="Double")],
                            "extra": [Call("default_pg", "all_reduce_barrier", 1, "save"), call],
                            }.get(job.fault, [call])
    counts = {}
    for call in calls:
        key = call.axis, call.peer is None
        call.sequence = counts[key] = counts.get(key, 0) + 1
    return calls, at


def run(programs, groups, limits):
    """How many calls each rank finishes, if it makes no more than its limit."""
    done = [0] * len(programs)

    def head(rank):
        return programs[rank][done[rank]] if done[rank] < limits[rank] else None

    def agree(rank, other):
        own, theirs = head(rank), head(other)
        if own.peer is not None:
            return theirs and theirs.peer is not None and theirs.operation != own.operation and \
                groups[other]["pp"][theirs.peer] == rank
        return theirs and replace(theirs, where="") == replace(own, where="")

    moved = True
    while moved:
        moved = False
        for rank in filter(head, range(len(programs))):
            members = groups[rank][head(rank).axis]
            others = members if head(rank).peer is None else [members[head(rank).peer]]
            if all(agree(rank, other) for other in others):
                moved = True
                for member in {rank, *others}:
                    done[member] += 1
    return done


def entry_of(call, index, groups, rank, finished):
    members = groups[call.axis]
    name = f"nccl:{call.operation}"
    if call.peer is not None:
        name += f" {members.index(rank)}{'->' if call.operation == 'send' else '<-'}{call.peer}"
    return {"record_id": index, "pg_id": list(groups).index(call.axis), "op_id": index,
            "process_group": (name_of(call.axis, members), call.axis), "profiling_name": name,
            "collective_seq_id": call.sequence if call.peer is None else 0,
            "p2p_seq_id": 0 if call.peer is None else call.sequence,
            "is_p2p": call.peer is not None,
            "input_sizes": [[call.rows, 64]], "input_dtypes": [call.dtype],
            "output_sizes": [[call.rows, 64]], "output_dtypes": [call.dtype],
            "state": "completed" if finished else "scheduled", "retired": finished,
            "time_created_ns": START_NS + index * 1_000_000,
            "frames": [{"name": "all_reduce", "filename": "/lib/site-packages/torch/c10d.py",
                        "line": 9}, {"name": call.where, "filename": "/job/train.py", "line": 42}]}


def name_of(axis, members):
    return "0" if axis == "default_pg" else str(10 * members[0] + 1 + "tdp".index(axis[0]))


def write(job, folder):
    groups = groups_of(job)
    programs, faults = zip(*(program_of(job, rank) for rank in range(job.size)))
    limits = list(map(len, programs))
    if job.fault in ("stall", "die", "behind"):
        limits[job.culprit] = faults[job.culprit] + (job.fault == "behind")
    done = run(programs, groups, limits)
    made = [min(count + 1 + job.ahead, limit) for count, limit in zip(done, limits)]
    if job.fault == "behind":
        done[job.culprit] = faults[job.culprit]
    if job.fault == "running":
        done = [len(calls) // job.steps * (1 + rank % (job.steps - 1))
                for rank, calls in enumerate(programs)]
        made = [count + 1 for count in done]
    folder.mkdir(parents=True)
    for rank, calls in enumerate(programs):
        entries = [entry_of(call, index, groups[rank], rank, index < done[rank])
                   for index, call in enumerate(calls[:made[rank]])]
        dump = {"version": "2.10", "pg_status": {},
                "entries": entries[done[rank] if job.only_active else 0:][-job.buffer:],
                "pg_config": {name_of(axis, members): {"name": name_of(axis, members), "desc": axis,
                                                       "ranks": str(list(members))}
                              for axis, members in groups[rank].items()}}
        if (job.fault, job.culprit) != ("die", rank):
            (folder / f"rank_{rank}").write_bytes(
                json.dumps(dump).encode() if job.as_json else pickle.dumps(dump, protocol=2))
