"""Synthetic GPU jobs of many kinds, with their true figures. Times are microseconds.

tests/tools/make-gpu-pipeline writes one kind of job. These vary all that it keeps fixed: names,
categories, the numbering of ranks, the schedule, and what else communicates.
"""

import contextlib
import json
import random
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field
from itertools import product

Dialect = namedtuple("Dialect", "label operator runtime kernel launch prefix")
DIALECTS = {
    "cuda": Dialect("user_annotation", "cpu_op", "cuda_runtime", "kernel", "cudaLaunchKernelExC",
                    "ncclDevKernel_{}(ncclDevComm*, unsigned long, ncclWork*)"),
    "rocm": Dialect("user_annotation", "cpu_op", "cuda_runtime", "kernel", "hipExtLaunchKernel",
                    "ncclDevKernel_Generic(ncclDevComm*, channelMasks, ncclWork*)"),
    "2021": Dialect("Operator", "Operator", "Runtime", "Kernel", "cudaLaunchKernel",
                    "ncclKernel_{}_RING_SIMPLE_Sum_int8_t(ncclWorkElem)"),
}
KERNEL_WORDS = {"all_reduce": "AllReduce", "_all_gather_base": "AllGather",
                "_reduce_scatter_base": "ReduceScatter", "broadcast": "Broadcast"}
DESCRIPTIONS = {"tp": "mesh_tp", "cp": "mesh_cp", "dp": "mesh_dp", "pp": "mesh_pp",
                "world": "default_pg"}
OPERATORS = {"send": "send", "recv": "recv_", "all_reduce": "allreduce_", "all_to_all": "alltoall_"}
NCCL2_NAMES = {"coalesced": "batch_op_issue", "_all_gather_base": "allGatherSingleImpl",
               "_reduce_scatter_base": "reduceScatterSingleImpl", "all_to_all": "allToAllImpl"}
ENGINE = "autograd::engine::evaluate_function: "
START_US, TRANSFER_US, SHAPE_US = 1000, 700, 20
EPOCH_US = 1_700_000_000_000_000


@dataclass
class Job:
    layout: str = "dp=1,pp=4"  # fastest-varying axis first
    schedule: str = "1f1b"  # or "gpipe", "reversed", "interleaved", "combined", "zb"
    batches: int = 8
    chunks: int = 2  # these two are for interleaved and combined schedules
    round_size: int = 0  # microbatches that go through a chunk together; 0 for one for each stage
    steps: int = 2
    dialect: str = "cuda"
    backend: str = ""  # PyTorch's operators and arguments as in "old", "nccl" or "nccl2"; or none
    labels: str = ""  # a format with {stage}, {kind}, {word} and {batch}
    transfers: str = "batched"  # or "single"
    groups: str = ""  # where the trace lists them: "header", "calls" or both
    # Any of "fsdp", "experts", "shapes", "graphs", "whole-step", "loss", "data", "tokens" and
    # "sequence", which is autograd's numbers.
    extras: str = ""
    markers: bool = True
    header: bool = True
    skews_us: dict = field(default_factory=dict)
    slow: dict = field(default_factory=dict)  # how many times as long a rank computes
    stalls: dict = field(default_factory=dict)  # after how many items a rank does no more
    stall_us: int = 60_000_000  # how long the profiler then goes on

    @property
    def interleaves(self):
        return self.schedule in ("interleaved", "combined")

    @property
    def sizes(self):
        return {axis: int(size) for axis, size in (a.split("=") for a in self.layout.split(","))}


@dataclass(eq=False)
class Kernel:
    event: dict
    earliest: int
    cost: int
    after: list
    meetings: list = field(default_factory=list)
    group_size: int = 2
    start: int = None
    end: int = None


class Stall(Exception):
    pass


def turns_of(job, size, at):
    """A rank's forwards and its backwards, each as (kind, stage, microbatch) in turn."""
    chunks, width = job.chunks if job.interleaves else 1, job.round_size or size
    turns = [(chunk, batch) for first in range(0, job.batches, width) for chunk in range(chunks)
             for batch in range(first, min(first + width, job.batches))]
    return ([("F", chunk * size + at, batch) for chunk, batch in turns],
            [("B", (chunks - 1 - chunk) * size + at, batch) for chunk, batch in turns])


def order_of_work(job, size, at):
    """A rank's (kind, stage, microbatch) in turn, where it holds one stage."""
    forwards, backwards = turns_of(job, size, at)
    if job.schedule in ("gpipe", "reversed"):
        return forwards + backwards[::-1 if job.schedule == "reversed" else 1]
    order, later = forwards[:size - at], forwards[size - at:]
    for index, backward in enumerate(backwards):
        order.append(backward)
        if job.schedule == "zb":
            order += [("W", at, index - at)] if index >= at else []
        order += later[index:index + 1]
    if job.schedule == "zb":
        order += [("W", at, batch) for batch in range(max(job.batches - at, 0), job.batches)]
    return order


class Rank:
    def __init__(self, job, number, places, meetings):
        self.job, self.number, self.meetings = job, number, meetings
        self.dialect = DIALECTS[job.dialect]
        self.place = places[number]
        self.groups = {axis: [other for other, place in enumerate(places)
                              if {**place, axis: 0} == {**self.place, axis: 0}]
                       for axis in self.place}
        self.groups["world"] = list(range(len(places)))
        self.random = random.Random(number)
        self.events, self.kernels, self.items = [], [], []
        self.tails, self.needs, self.turns = {}, [], defaultdict(int)
        self.now, self.thread, self.step, self.correlation = START_US, 1, 0, 70
        self.last_stage = job.sizes["pp"] * (job.chunks if job.interleaves else 1) - 1
        self.in_graph, self.arrivals, self.sequences, self.left_open = False, {}, {}, []

    def inside(self, name, cat, action, **args):
        if self.in_graph:
            return action()
        start = self.now
        self.now += 2
        result = action()
        self.now += 2
        self.events.append({"ph": "X", "cat": cat, "name": name, "pid": 900, "tid": self.thread,
                            "ts": start, "dur": self.now - start, "args": args})
        self.now += 1
        return result

    def launch(self, call=None):
        self.correlation += 0 if self.in_graph else 3
        self.inside(call or self.dialect.launch, self.dialect.runtime, lambda: None,
                    correlation=self.correlation)

    def queue(self, name, cost, stream=13, blocks=True, **args):
        event = {"ph": "X", "cat": self.dialect.kernel, "name": name, "pid": 0, "tid": stream,
                 "args": {"correlation": self.correlation, "stream": stream, **args}}
        if self.in_graph:
            event["args"] = {"correlation": self.correlation, "stream": stream}
        kernel = Kernel(event, self.now, cost, self.needs + self.tails.get(stream, []))
        self.tails[stream] = [kernel]
        self.needs = [kernel] if blocks else self.needs
        self.kernels.append(kernel)
        return kernel

    def compute(self, operator, cost, name="Cijk_Alik_Bljk_BBS"):
        return self.inside(operator, self.dialect.operator,
                           lambda: self.launch() or self.queue(name, cost))

    def meet(self, kernel, key):
        self.turns[key] += 1
        kernel.meetings.append(self.meetings[key, self.turns[key]])
        kernel.meetings[-1].append(kernel)

    def group_name(self, axis):
        return f"{list(self.groups).index(axis)}{self.groups[axis][0]}"

    def arguments(self, name, axis, peer=None):
        """Those of a call, as its backend writes them."""
        members = self.groups[axis]
        if not self.job.backend:
            return {"Process Group Ranks": str(members)} if "calls" in self.job.groups else {}
        args = {"Collective name": name, "In msg nelems": 512, "Out msg nelems": 512,
                "dtype": "Float", "Group size": len(members),
                "Process Group Name": self.group_name(axis),
                "Process Group Ranks": "[]" if self.job.backend == "nccl2" else str(members),
                "Rank": members.index(self.number if peer is None else peer)}
        if peer is not None and self.job.backend != "nccl2":
            args["Dst Rank" if name == "send" else "Src Rank"] = peer
        return args

    def post(self, name, args, action=lambda: None):
        """Wraps an action in the operators that post a call."""
        if not self.job.backend:
            return action()
        return self.inside(f"c10d::{OPERATORS.get(name, name + '_')}", self.dialect.operator,
                           lambda: self.inside("record_param_comms", self.dialect.operator, action,
                                               **args))

    def communicate(self, note, word, args, cost, stream, blocks=True):
        name = self.dialect.prefix.format(word)
        args = {key: value for key, value in args.items() if key != "Rank"}
        label = NCCL2_NAMES.get(note, note.split()[0]) if self.job.backend == "nccl2" else \
            f"nccl:{note}"
        kernel = self.inside(label, self.dialect.label, lambda: (
            self.launch() or self.queue(name, cost, stream, blocks, **args)))
        if self.job.backend == "old" and note == "coalesced" and not self.in_graph:
            self.left_open.append(self.events[-1])
        return kernel

    def collective(self, name, axis, cost=150):
        if len(self.groups[axis]) > 1:
            args = self.arguments(name, axis)
            kernel = self.post(name, args, lambda: self.communicate(
                name, KERNEL_WORDS.get(name, "SendRecv"), args, cost, 31))
            kernel.group_size = len(self.groups[axis])
            self.meet(kernel, (axis, self.groups[axis][0]))

    def single(self, sends, axis, peer, cost, stream, blocks):
        name, at = "send" if sends else "recv", self.groups[axis].index
        args = self.arguments(name, axis, peer)
        note = f"{name} {at(self.number)}{'->' if sends else '<-'}{at(peer)}"
        return self.post(name, args,
                         lambda: self.communicate(note, "SendRecv", args, cost, stream, blocks))

    def batch(self, axis, ends, cost, stream):
        """Each end is (sends, peer)."""
        names = [("send" if sends else "recv", peer) for sends, peer in ends]
        for name, peer in names:
            if self.job.backend == "nccl2":
                self.inside(f"c10d::{OPERATORS[name]}", self.dialect.operator, lambda: None)
            else:
                self.post(name, self.arguments(name, axis, peer))
        args = {} if self.job.backend in ("old", "nccl") else self.arguments("batch_op_issue", axis)
        if self.job.backend != "nccl2":
            return self.communicate("coalesced", "SendRecv", args, cost, stream)
        return self.inside("record_param_comms", self.dialect.operator,
                           lambda: self.communicate("coalesced", "SendRecv", args, cost, stream),
                           **args)

    def transfer(self, moves, cost=TRANSFER_US):
        """Each move is (sends, direction, stage that it leaves, microbatch)."""
        line, at = self.groups["pp"], self.place["pp"]
        ends = [(sends, line[(at + (1 if sends == (way == "F") else -1)) % len(line)])
                for sends, way, *_ in moves]
        kernels = [self.batch("pp", ends, cost, 40)] * len(moves) \
            if self.job.transfers == "batched" and moves else []
        for (sends, peer), move in zip(ends[len(kernels):], moves):
            # With two stages, Megatron sends one way in the group of all ranks.
            axis = "world" if len(line) == 2 and self.job.interleaves and sends == at else "pp"
            kernels.append(self.single(sends, axis, peer, cost, 40 + 2 * sends + (move[1] == "F"),
                                       not sends and not self.job.interleaves))
        for kernel, move in zip(kernels, moves):
            self.meet(kernel, (line[0], *move[1:]))
            self.arrivals[move] = kernel

    def pass_round(self, axis):
        """Sends to the next of the context peers and receives from the one before."""
        ring, at = self.groups["cp"], self.place["cp"]
        ends = [(True, ring[(at + 1) % len(ring)]), (False, ring[at - 1])][::-1 if at % 2 else 1]
        if len(ring) == 1:
            return
        if not self.job.backend or (axis == "cp" and self.job.transfers == "batched"):
            self.meet(self.batch(axis, ends, 150, 31), (axis, ring[0]))
            return
        for sends, peer in ends:
            kernel = self.single(sends, axis, peer, 150, 32 + sends, not sends)
            self.meet(kernel, (axis, "from", self.number if sends else peer))

    def exchange(self, moves):
        if "shapes" in self.job.extras and moves:
            self.transfer(moves, SHAPE_US)
        self.transfer(moves)

    def layer(self, kind, cost, sequence):
        def run(name, action):
            args = {"Sequence number": sequence} if "sequence" in self.job.extras else {}
            return self.inside(f"{ENGINE}{name}Backward" if kind == "B" else name,
                               self.dialect.operator, action, **args)

        def ring():
            first = self.compute("flash_attn::step", cost // 4, f"flash_kernel_{kind}")
            self.pass_round("cp")
            return first

        outer, self.thread = self.thread, 2 if kind == "B" else 1
        if "fsdp" in self.job.extras:
            self.collective("_all_gather_base", "dp")
        first = run("Attention", ring)
        self.collective("all_reduce", "tp")
        if "experts" in self.job.extras:
            self.collective("all_to_all", "dp")
        last = run("Linear", lambda: self.compute("aten::mm", cost - cost // 4))
        if "fsdp" in self.job.extras and kind == "B":
            self.collective("_reduce_scatter_base", "dp")
        self.thread = outer
        return [first, last]

    def graph(self, action):
        """Replays what the action would launch from one graph."""
        self.launch("cudaGraphLaunch")
        self.in_graph = True
        result = action()
        self.in_graph = False
        return result

    def layers(self, kind, stage, batch):
        """Waits for the input of a forward or backward, and gives an action for each layer."""
        cost = self.random.randrange(4_750, 5_250) * self.job.slow.get(self.number, 1)
        cost *= 2 if kind == "B" and self.job.schedule != "zb" else 1
        sequence = self.sequences.setdefault((self.step, stage, batch), 10 * len(self.sequences))
        self.needs = self.needs + [self.arrivals.pop(move) for move in
                                   self.inputs(kind, stage, batch)]

        def run(number):
            if "graphs" not in self.job.extras:
                return self.layer(kind, int(cost), number)
            self.thread = 2 if kind == "B" else 1
            kernels = self.inside(f"{ENGINE}GraphedBackward" if kind == "B" else "Graphed",
                                  self.dialect.operator,
                                  lambda: self.graph(lambda: self.layer(kind, int(cost), number)))
            self.thread = 1
            return kernels

        return [lambda: run(sequence + (kind == "B")), lambda: run(sequence + (kind != "B"))]

    def finish_forward(self, stage):
        kernels = []
        if "tokens" in self.job.extras and stage == self.last_stage:
            self.pass_round("world")
            kernels.append(self.compute("aten::roll", 2_000))
        if "loss" in self.job.extras and stage == self.last_stage:
            self.collective("all_reduce", "dp", 20)
            kernels.append(self.compute("aten::div", 5, "loss_kernel"))
        return kernels

    def work(self, kind, stage, batch):
        if len(self.items) == self.job.stalls.get(self.number):
            raise Stall

        def run():
            kernels = [kernel for layer in self.layers(kind, stage, batch) for kernel in layer()]
            return kernels + (self.finish_forward(stage) if kind == "F" else [])

        word = {"F": "Forward", "B": "Backward", "W": "Weight"}[kind]
        shown = "I" if kind == "B" and self.job.schedule == "zb" else kind
        label = self.job.labels.format(stage=stage, kind=shown, word=word, batch=batch)
        kernels = self.inside(label, self.dialect.label, run) if label else run()
        self.items.append((self.step, shown, stage, batch, kernels[0], kernels[-1]))

    def work_in_pair(self, forward, backward):
        """Megatron's combined 1F1B: the layers of the two take turns."""
        kernels = []
        for ahead, back in zip(self.layers(*forward), self.layers(*backward)):
            kernels += ahead() + back() + [self.compute("WeightGradient", 300)]
        self.items.append((self.step, "FB", *forward[1:], kernels[0], kernels[-1]))

    def inputs(self, kind, stage, batch):
        source = stage + {"F": -1, "B": 1}.get(kind, self.last_stage + 1)
        return [(False, kind, source, batch)] * (0 <= source <= self.last_stage)

    def outputs(self, kind, stage, batch):
        target = stage + {"F": 1, "B": -1}.get(kind, self.last_stage + 1)
        return [(True, kind, stage, batch)] * (0 <= target <= self.last_stage)

    def queue_plain(self, size, at):
        sending = []
        for work in order_of_work(self.job, size, at):
            receiving = self.inputs(*work)
            if sending and receiving and sending[0][1] != work[0] and \
                    self.job.schedule in ("1f1b", "zb"):
                self.exchange(sending + receiving)
            else:
                self.exchange(sending)
                self.exchange(receiving)
            self.work(*work)
            sending = self.outputs(*work)
        self.exchange(sending)

    def queue_interleaved(self, size, at):
        """As Megatron does: after each turn a rank takes in what its neighbour has just sent."""
        forwards, backwards = turns_of(self.job, size, at)
        before, after = turns_of(self.job, size, (at - 1) % size)[0], \
            turns_of(self.job, size, (at + 1) % size)[1]

        def taken(sent, index):
            return [(False, *move[1:]) for work in sent[max(index, 0):max(index + 1, 0)]
                    for move in self.outputs(*work)]

        def moves_after(turn, kind):
            own, sent, wraps = (forwards, before, at == 0) if kind == "F" else \
                (backwards, after, at == size - 1)
            moves = self.outputs(*own[turn]) + taken(sent, turn + 1 - size * wraps)
            return moves[::-1 if at % 2 else 1]

        combined = self.job.schedule == "combined"
        ahead = min(2 * (size - at - 1) + (self.job.chunks - 1) * (self.job.round_size or size)
                    + combined, len(forwards))
        self.exchange(self.inputs(*forwards[0]))
        first_gradient = self.inputs(*backwards[0])
        for turn in range(ahead):
            self.work(*forwards[turn])
            self.exchange(moves_after(turn, "F") + first_gradient * (turn == ahead - 1))
        for turn, backward in enumerate(backwards):
            moves = moves_after(ahead + turn, "F") if ahead + turn < len(forwards) else None
            if moves is not None and combined:
                self.work_in_pair(forwards[ahead + turn], backward)
            else:
                if moves is not None:
                    self.work(*forwards[ahead + turn])
                if moves and self.job.transfers == "single":
                    moves = self.exchange(moves)
                self.work(*backward)
            self.exchange((moves or []) + moves_after(turn, "B"))

    def queue_step(self):
        def schedule():
            queue = self.queue_interleaved if self.job.interleaves else self.queue_plain
            queue(len(self.groups["pp"]), self.place["pp"])

        if "data" in self.job.extras:
            self.compute("aten::zero_", 900, "fill_kernel")
            self.collective("broadcast", "tp")
        if "whole-step" in self.job.extras:
            self.graph(schedule)
        else:
            schedule()
        self.collective("all_reduce", "dp", 2_000)
        self.compute("aten::_foreach_norm", 300)
        self.collective("all_reduce", "world", 30)
        self.inside("Optimizer.step#SGD.step", self.dialect.label,
                    lambda: self.compute("aten::_foreach_add_", 1_500))

    def trace(self):
        for event in self.left_open:
            event["dur"] += self.random.randrange(400)
        for kernel in (kernel for kernel in self.kernels if kernel.end is not None):
            self.events.append({**kernel.event, "ts": kernel.start,
                                "dur": kernel.end - kernel.start})
        for event in self.events:
            event["ts"] += EPOCH_US + self.job.skews_us.get(self.number, 0)
        self.random.shuffle(self.events)
        header = {"rank": self.number, "world_size": len(self.groups["world"])}
        if "header" in self.job.groups:
            header["pg_config"] = [{"pg_desc": name, "ranks": self.groups[axis]}
                                   for axis, name in DESCRIPTIONS.items()]
            for group, axis in zip(header["pg_config"], DESCRIPTIONS if self.job.backend else ()):
                group["pg_name"] = self.group_name(axis)
        return {"traceEvents": self.events, "distributedInfo": header if self.job.header else {}}


def run_kernels(queues):
    """A kernel that meets others ends only after all have started. False on a deadlock."""
    while any(queues):
        before = sum(map(len, queues)), sum(k.start is None for q in queues for k in q[:8])
        for queue in queues:
            for kernel in queue[:]:
                if all(other.end is not None for other in kernel.after):
                    kernel.start = max([kernel.earliest] + [o.end + 2 for o in kernel.after])
                starts = [kernel.start] + [o.start for group in kernel.meetings for o in group]
                if None not in starts and all(len(group) >= group[0].group_size
                                              for group in kernel.meetings):
                    kernel.end = max(starts) + kernel.cost
                    queue.remove(kernel)
        after = sum(map(len, queues)), sum(k.start is None for q in queues for k in q[:8])
        if after == before:
            return False
    return True


def write(job, folder):
    """Writes rank0.json and so on. Returns each rank's place, and its items in order as
    (step, kind, stage, microbatch, start, end)."""
    axes = {"tp": 1, "cp": 1, "dp": 1, **job.sizes}
    slowest_first = list(job.sizes)[::-1] + [axis for axis in axes if axis not in job.sizes]
    places = [dict(zip(slowest_first, place))
              for place in product(*(range(axes[axis]) for axis in slowest_first))]
    meetings = defaultdict(list)
    ranks = [Rank(job, number, places, meetings) for number in range(len(places))]
    for step in range(job.steps):
        starts = [rank.now for rank in ranks]
        for rank in ranks:
            rank.step = step
            rank.now += 10
            with contextlib.suppress(Stall):
                rank.queue_step()
        ended = run_kernels([[kernel for kernel in rank.kernels if kernel.end is None]
                             for rank in ranks])
        assert ended or job.stalls, "the model deadlocked"
        for rank, start in zip(ranks, starts):
            rank.now = max([rank.now] + [kernel.end or 0 for kernel in rank.kernels]) + 10
            rank.now += 0 if ended else job.stall_us
            if job.markers:
                rank.events.append({"ph": "X", "cat": rank.dialect.label, "pid": 900, "tid": 1,
                                    "name": f"ProfilerStep#{step}", "ts": start,
                                    "dur": rank.now - start})
    folder.mkdir(parents=True, exist_ok=True)
    for rank in ranks:
        (folder / f"rank{rank.number}.json").write_text(json.dumps(rank.trace()))
    return places, [[(*item[:4], item[4].start, item[5].end) for item in rank.items]
                    for rank in ranks]


def bubbles(items_by_rank):
    steps = defaultdict(list)
    for items in items_by_rank:
        for step, *_, start, end in items:
            steps[step] += [start, end]
    window = sum(max(times) - min(times) for times in steps.values())
    return [1 - sum(end - start for *_, start, end in items) / window for items in items_by_rank]
