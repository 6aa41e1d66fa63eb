"""Synthetic GPU jobs of many kinds, with their true figures. Times are microseconds.

tests/tools/make-gpu-pipeline writes one kind of job. These vary all that it keeps fixed: names,
categories, the numbering of ranks, the schedule, and what else communicates.
"""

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
DESCRIPTIONS = {"tp": "mesh_tp", "cp": "mesh_cp", "dp": "mesh_dp", "pp": "mesh_pp"}
ENGINE = "autograd::engine::evaluate_function: "
TRANSFER_US, SHAPE_US = 700, 20


@dataclass
class Job:
    layout: str = "dp=1,pp=4"  # fastest-varying axis first
    schedule: str = "1f1b"  # or "gpipe", "interleaved", "zb"
    batches: int = 8
    steps: int = 2
    dialect: str = "cuda"
    labels: str = ""  # a format with {stage}, {kind}, {word} and {batch}
    transfers: str = "batched"  # or "single"
    groups: str = ""  # where the trace lists them: "header", "calls" or both
    extras: str = ""  # any of "fsdp", "experts", "shapes", "graphs", "loss", "data"
    markers: bool = True
    header: bool = True
    skews_us: dict = field(default_factory=dict)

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
    start: int = None
    end: int = None


def order_of_work(job, size, at):
    """A rank's (kind, stage, microbatch), in turn."""
    chunks = 2 if job.schedule == "interleaved" else 1
    turns = [(chunk, batch) for first in range(0, job.batches, size) for chunk in range(chunks)
             for batch in range(first, min(first + size, job.batches))]
    forwards = [("F", chunk * size + at, batch) for chunk, batch in turns]
    backwards = [("B", (chunks - 1 - chunk) * size + at, batch) for chunk, batch in turns]
    ahead = {"gpipe": len(turns), "interleaved": 2 * (size - at - 1) + size + 1}
    order = forwards[:ahead.get(job.schedule, size - at)]
    later = forwards[len(order):]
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
                       for axis in DESCRIPTIONS}
        self.groups["world"] = list(range(len(places)))
        self.random = random.Random(number)
        self.events, self.kernels, self.items = [], [], []
        self.tails, self.needs, self.turns = {}, [], defaultdict(int)
        self.now, self.thread, self.step, self.correlation = 1000, 1, 0, 70

    def inside(self, name, cat, action, **args):
        start = self.now
        self.now += 2
        result = action()
        self.now += 2
        self.events.append({"ph": "X", "cat": cat, "name": name, "pid": 900, "tid": self.thread,
                            "ts": start, "dur": self.now - start, "args": args})
        self.now += 1
        return result

    def launch(self, call=None):
        self.correlation += 3
        self.inside(call or self.dialect.launch, self.dialect.runtime, lambda: None,
                    correlation=self.correlation)

    def queue(self, name, cost, stream=13, blocks=True, **args):
        event = {"ph": "X", "cat": self.dialect.kernel, "name": name, "pid": 0, "tid": stream,
                 "args": {"correlation": self.correlation, "stream": stream, **args}}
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

    def communicate(self, note, word, axis, cost, stream, blocks=True):
        args = {"Process Group Ranks": str(self.groups[axis])} if "calls" in self.job.groups else {}
        name = self.dialect.prefix.format(word)
        return self.inside(f"nccl:{note}", self.dialect.label,
                           lambda: self.launch() or self.queue(name, cost, stream, blocks, **args))

    def collective(self, name, axis, cost=150):
        if len(self.groups[axis]) > 1:
            kernel = self.communicate(name, KERNEL_WORDS.get(name, "SendRecv"), axis, cost, 31)
            self.meet(kernel, (axis, self.groups[axis][0]))

    def transfer(self, moves, cost=TRANSFER_US):
        """Each move is (sends, direction, stage that it leaves, microbatch)."""
        at, size = self.place["pp"], len(self.groups["pp"])
        batched = self.job.transfers == "batched"
        for group in [moves] if batched and moves else [[move] for move in moves]:
            sends, direction = group[0][:2]
            peer = (at + (1 if sends == (direction == "F") else -1)) % size
            note = f"send {at}->{peer}" if sends else f"recv {at}<-{peer}"
            stream = 40 if batched else 40 + 2 * sends + (direction == "F")
            kernel = self.communicate("coalesced" if batched else note, "SendRecv", "pp", cost,
                                      stream, batched or not sends)
            for move in group:
                self.meet(kernel, (self.groups["pp"][0], *move[1:]))

    def exchange(self, moves):
        if "shapes" in self.job.extras and moves:
            self.transfer(moves, SHAPE_US)
        self.transfer(moves)

    def layer(self, kind, cost):
        def operator(name):
            return f"{ENGINE}{name}Backward" if kind == "B" else name

        def ring():
            first = self.compute("flash_attn::step", cost // 4, "flash_kernel")
            self.collective("coalesced", "cp")
            return first

        if "fsdp" in self.job.extras:
            self.collective("_all_gather_base", "dp")
        first = self.inside(operator("Attention"), self.dialect.operator, ring)
        self.collective("all_reduce", "tp")
        if "experts" in self.job.extras:
            self.collective("all_to_all", "dp")
        last = self.compute(operator("Linear"), cost - cost // 4)
        if "fsdp" in self.job.extras and kind == "B":
            self.collective("_reduce_scatter_base", "dp")
        return [first, last]

    def graph(self, cost):
        self.launch("cudaGraphLaunch")
        return [self.queue("fused_block", cost // 3) for _ in range(3)]

    def work(self, kind, stage, batch, is_last):
        def run():
            cost = self.random.randrange(9_500, 10_500)
            cost *= 2 if kind == "B" and self.job.schedule != "zb" else 1
            self.thread = 2 if kind == "B" else 1
            if "graphs" in self.job.extras:
                name = f"{ENGINE}GraphedBackward" if kind == "B" else "Graphed"
                kernels = self.inside(name, self.dialect.operator, lambda: self.graph(cost))
            else:
                kernels = self.layer(kind, cost // 2) + self.layer(kind, cost // 2)
            self.thread = 1
            if "loss" in self.job.extras and kind == "F" and is_last:
                self.collective("all_reduce", "dp", 20)
                kernels.append(self.compute("aten::div", 5))
            return kernels

        word = {"F": "Forward", "B": "Backward", "W": "Weight"}[kind]
        shown = "I" if kind == "B" and self.job.schedule == "zb" else kind
        label = self.job.labels.format(stage=stage, kind=shown, word=word, batch=batch)
        kernels = self.inside(label, self.dialect.label, run) if label else run()
        self.items.append((self.step, shown, stage, batch, kernels[0], kernels[-1]))

    def queue_step(self):
        size = len(self.groups["pp"])
        order = order_of_work(self.job, size, self.place["pp"])
        last_stage = size * (2 if self.job.schedule == "interleaved" else 1) - 1
        if "data" in self.job.extras:
            self.compute("aten::zero_", 900, "fill_kernel")
            self.collective("broadcast", "tp")
        sending = []
        for kind, stage, batch in order:
            way = {"F": 1, "B": -1}.get(kind, last_stage + 1)
            receiving = [(False, kind, stage - way, batch)] * (0 <= stage - way <= last_stage)
            if sending and receiving and sending[0][1] != kind and self.job.schedule != "gpipe":
                self.exchange(sending + receiving)
            else:
                self.exchange(sending)
                self.exchange(receiving)
            self.work(kind, stage, batch, stage == last_stage)
            sending = [(True, kind, stage, batch)] * (0 <= stage + way <= last_stage)
        self.exchange(sending)
        self.collective("all_reduce", "dp", 2_000)
        self.compute("aten::_foreach_norm", 300)
        self.collective("all_reduce", "world", 30)
        self.inside("Optimizer.step#SGD.step", self.dialect.label,
                    lambda: self.compute("aten::_foreach_add_", 1_500))

    def trace(self):
        for kernel in self.kernels:
            self.events.append({**kernel.event, "ts": kernel.start,
                                "dur": kernel.end - kernel.start})
        for event in self.events:
            event["ts"] += 1_700_000_000_000_000 + self.job.skews_us.get(self.number, 0)
        self.random.shuffle(self.events)
        header = {"rank": self.number, "world_size": len(self.groups["world"])}
        if "header" in self.job.groups:
            header["pg_config"] = [{"pg_desc": name, "ranks": self.groups[axis]}
                                   for axis, name in DESCRIPTIONS.items()]
        return {"traceEvents": self.events, "distributedInfo": header if self.job.header else {}}


def run_kernels(queues):
    """A kernel that meets others ends only after all have started."""
    while any(queues):
        before = sum(map(len, queues)), sum(k.start is None for q in queues for k in q[:8])
        for queue in queues:
            for kernel in queue[:]:
                if all(other.end is not None for other in kernel.after):
                    kernel.start = max([kernel.earliest] + [o.end + 2 for o in kernel.after])
                starts = [kernel.start] + [o.start for group in kernel.meetings for o in group]
                if None not in starts:
                    kernel.end = max(starts) + kernel.cost
                    queue.remove(kernel)
        after = sum(map(len, queues)), sum(k.start is None for q in queues for k in q[:8])
        assert after != before, "the model deadlocked"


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
            rank.queue_step()
        run_kernels([[kernel for kernel in rank.kernels if kernel.end is None] for rank in ranks])
        for rank, start in zip(ranks, starts):
            rank.now = max([rank.now] + [kernel.end for kernel in rank.kernels]) + 10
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
