"""One rank of a pipeline whose whole schedule is a CUDA graph, in many synthetic shapes."""

import itertools
import random

import harness
from timelines import ALL_REDUCE, SEND_RECV, Gpu, span

GENERIC = "ncclDevKernel_Generic_4(ncclDevKernelArgsStorage<4096ul>)"
FILL = "vectorized_elementwise_kernel<FillFunctor<float>>"
COMPUTE_STREAM = 7


def order_of_work(schedule, stages, stage, batches):
    ahead = batches if schedule == "gpipe" else min(stages - stage, batches)
    order = [("F", batch) for batch in range(ahead)]
    for batch in range(batches):
        order += [("B", batch)] + [("F", ahead + batch)] * (ahead + batch < batches)
    return order


class Stage:
    """`extras` are any of: "same" (a backward's kernels have the forward's names), "queued" (sends
    outlast items), "experts", "tensor", "fsdp", "rccl", "ends" (more work at both ends of the
    graph), "no-loss" (nothing marks the loss) and "undescribed" (groups have no descriptions)."""

    def __init__(self, schedule="1f1b", stages=4, stage=1, batches=6, layers=3, extras=""):
        self.schedule, self.stages, self.stage, self.batches = schedule, stages, stage, batches
        self.layers, self.extras = layers, extras.split()
        self.random = random.Random(stages + stage + batches)
        self.events, self.truth = [], []
        self.now = self.sent = self.graphs = 0

    def put(self, name, start, cost, stream):
        if "rccl" in self.extras and name.startswith("nccl"):
            name = GENERIC
        self.events.append(span(name, start, start + cost, "kernel", stream, 0,
                                correlation=self.graphs, stream=stream))

    def run(self, name, cost, stream=COMPUTE_STREAM):
        cost = round(cost * self.random.uniform(0.95, 1.05))
        self.put(name, self.now, cost, stream)
        self.now += cost + 1

    def send(self):
        start = max(self.now, self.sent + 1)
        self.sent = start + (self.layers * 5300 if "queued" in self.extras else 50)
        self.put(SEND_RECV, start, self.sent - start, 21)

    def layer(self, kind):
        scale = 1 if kind == "F" else 2
        tail = "" if kind == "F" or "same" in self.extras else "_bwd"
        if "fsdp" in self.extras:
            self.run("ncclDevKernel_AllGather_RING_LL(Args)", 100, 30)
        self.run("norm" + tail, 60 * scale)
        self.run("flash" + tail, 500 * scale)
        if "experts" in self.extras:
            self.run(SEND_RECV, 200)
        for _ in range(2 if tail else 1):
            self.run("gemm", 900 if tail else 900 * scale)
        if "tensor" in self.extras:
            self.run(ALL_REDUCE, 100)
        self.run("add", 20)

    def work(self, kind, batch):
        first = len(self.events)
        is_last = self.stage == self.stages - 1 and "no-loss" not in self.extras
        if kind == "F" and self.stage == 0:
            self.run("embedding", 80)
        if kind == "B" and is_last:
            self.run(FILL, 2)
        for _ in range(self.layers):
            self.layer(kind)
        if kind == "F" and is_last:
            self.run("nll_loss_forward_kernel", 150)
        start = next(event["ts"] for event in self.events[first:] if event["tid"] == COMPUTE_STREAM)
        self.truth.append((kind, batch, start, self.now - 1))

    def step(self):
        self.graphs += 1
        self.events.append(span("cudaGraphLaunch", self.now, self.now + 30, "cuda_runtime",
                                correlation=self.graphs))
        self.now += 40
        if "ends" in self.extras:
            self.run(FILL, 2500)
        for kind, batch in order_of_work(self.schedule, self.stages, self.stage, self.batches):
            source, sink = (0, self.stages - 1) if kind == "F" else (self.stages - 1, 0)
            if self.stage != source:
                self.run(SEND_RECV, self.random.randrange(30, 3000), 20)
            self.work(kind, batch)
            if self.stage != sink:
                self.send()
        if "ends" in self.extras:
            self.run("scale_gradients", 300)
        self.now = max(self.now, self.sent) + 500

    def trace(self, steps=2):
        for _ in range(steps):
            self.step()
        groups = [{"pg_name": "1", "ranks": list(range(self.stages)),
                   "pg_desc": "undefined" if "undescribed" in self.extras else "mesh_pp"}]
        return {"traceEvents": self.events, "distributedInfo": {
            "rank": self.stage, "world_size": self.stages, "pg_config": groups}}


class Graphs(harness.Case):
    def items_of(self, trace):
        report = self.report("items", self.write("rank.json", trace))
        return report, [(row["kind"], row["microbatch"], row["start_ns"] // 1000,
                         row["end_ns"] // 1000) for row in report["items"]]

    def test_every_stage_of_every_size(self):
        for schedule, (stages, stage), batches, layers in itertools.product(
                ("1f1b", "gpipe"), ((2, 0), (2, 1), (5, 0), (5, 3), (5, 4)), (1, 2, 7), (1, 4)):
            with self.subTest(shape=(schedule, stages, stage, batches, layers)):
                rank = Stage(schedule, stages, stage, batches, layers)
                self.assertEqual(self.items_of(rank.trace())[1], rank.truth)

    def test_whatever_else_the_graph_holds(self):
        for extras, schedule, stage in itertools.product(
                ("same", "queued", "experts", "tensor rccl", "ends", "undescribed",
                 "same queued ends tensor", "experts same", "fsdp rccl", "fsdp queued"),
                ("1f1b", "gpipe"), (0, 1, 3)):
            with self.subTest(shape=(extras, schedule, stage)):
                rank = Stage(schedule, stage=stage, extras=extras)
                self.assertEqual(self.items_of(rank.trace())[1], rank.truth)

    def test_what_cannot_be_told_is_plain_work(self):
        rank = Stage(stage=3, extras="same no-loss")
        report, items = self.items_of(rank.trace())
        self.assertEqual([item[2:] for item in items],
                         [(f[2], b[3]) for f, b in zip(rank.truth[::2], rank.truth[1::2])])
        self.assertFalse(any(kind or batch is not None for kind, batch, *_ in items))
        self.assertIn("plain work", str(report["notes"]))
        self.rankline("export", self.scratch / "rank.json", "-o", self.scratch / "out.json")
        self.assertEqual(self.report("items", self.scratch / "out.json")["items"], report["items"])

    def test_steps_without_the_graph_come_before_or_after_it(self):
        def step(is_graph):
            if is_graph:
                gpu.launch(None, 0, call="cudaGraphLaunch")
            for kind, batch in order_of_work("1f1b", 4, 2, 3):
                if is_graph:
                    gpu.run(SEND_RECV, 500, stream=20)
                    truth.append((kind, batch, *gpu.run(kind, 1000 if kind == "F" else 2000)))
                else:
                    gpu.communicate(500)
                    truth.append((kind, batch, *(gpu.compute(1000, kind) if kind == "F" else
                                                 gpu.backward(2000, kind))))
            gpu.compute(700, "norm")
        gpu, truth = Gpu(), []
        for number, is_graph in enumerate((False, True, True, False)):
            gpu.inside(f"ProfilerStep#{number}", lambda: step(is_graph))
        self.assertEqual(self.items_of({"traceEvents": gpu.events})[1], truth)

    def test_labelled_steps_without_the_graph_need_no_autograd(self):
        def step(is_graph):
            if is_graph:
                gpu.launch(None, 0, call="cudaGraphLaunch")
            for kind, batch in order_of_work("1f1b", 4, 2, 3):
                cost = 1000 if kind == "F" else 2000
                if is_graph:
                    gpu.run(SEND_RECV, 500, stream=20)
                    gpu.run(kind, cost)
                else:
                    gpu.communicate(500)
                    gpu.inside(f"PP:2{kind}{batch}", lambda: gpu.compute(cost, kind))
        gpu = Gpu()
        for number, is_graph in enumerate((True, False)):
            gpu.inside(f"ProfilerStep#{number}", lambda: step(is_graph))
        self.assertEqual([item[:2] for item in self.items_of({"traceEvents": gpu.events})[1]],
                         order_of_work("1f1b", 4, 2, 3) * 2)

    def test_calls_that_may_hide_a_pipeline_say_how_to_record_more(self):
        report, items = self.items_of(Stage(extras="rccl undescribed").trace())
        self.assertEqual(items, [])
        self.assertIn("disable_cuda_graphs", str(report["notes"]))

    def test_experts_alone_are_no_pipeline(self):
        for extras in ("experts", "experts same", "experts undescribed", "tensor rccl"):
            trace = Stage(stages=1, stage=0, extras=extras).trace()
            report = self.report("stats", self.write("rank.json", trace))
            self.assertEqual(report["summary"]["busy_from"], "kernels", extras)


if __name__ == "__main__":
    harness.main()
