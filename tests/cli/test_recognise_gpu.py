"""Work items on GPU traces, with and without labels."""

import harness
from timelines import ALL_REDUCE, AUTOGRAD, ENGINE, MAIN, SEND_RECV, Gpu, span

WARM_UP_AND_DRAIN = ("F0", "F1", "B0", "F2", "B1", "F3", "B2", "B3")


def identity(row):
    return row["rank"], row["step"], row["kind"], row["microbatch"]


class Generated(harness.Case):
    def assert_items(self, report, truth, ranks=None):
        expected = [item for item in truth["items"] if ranks is None or item["rank"] in ranks]
        found = sorted(report["items"], key=lambda row: (row["rank"], row["start_ns"]))
        self.assertEqual([identity(row) for row in found], [identity(row) for row in expected])
        for row, item in zip(found, expected):
            self.assertAlmostEqual(row["busy_ns"], item["busy_ns"], delta=10_000)

    def test_every_item_in_both_styles(self):
        for style, source in (("runtime", "labels"), ("megatron", "inferred")):
            for index, options in enumerate(((), ("--dp", 2, "--tp", 2, "--slow-rank", 5),
                                             ("--microbatches", 2), ("--pp", 2, "--kernels", 3))):
                with self.subTest(style=style, options=options):
                    folder, truth = self.gpu_pipeline("--style", style, *options,
                                                      name=f"{style}{index}")
                    self.assert_items(self.report("items", folder), truth)
                    report = self.report("stats", folder)
                    self.assertEqual(report["summary"]["busy_from"], source)
                    for row in report["ranks"]:
                        self.assertAlmostEqual(row["bubble"], truth["bubble"][row["rank"]],
                                               delta=0.001)

    def test_each_rank_alone(self):
        for style in ("runtime", "megatron"):
            folder, truth = self.gpu_pipeline("--style", style, name=style)
            for rank in range(4):
                self.assert_items(self.report("items", folder / f"rank{rank}_trace.json"), truth,
                                  {rank})

    def test_threads_change_nothing(self):
        folder, _ = self.gpu_pipeline("--pp", 1, "--kernels", 140)
        for command in ("stats", "ops", "why"):
            self.assertEqual(self.report(command, folder, "--jobs", 1),
                             self.report(command, folder, "--jobs", 4))

    def test_threads_change_nothing_in_long_tracks_with_impossible_times(self):
        events = [{"ph": "X", "name": f"work {i % 7}", "pid": 1, "tid": 1 + i % 2, "dur": 5,
                   "ts": 1e15 if i in (9000, 20001) else 1000 + 10 * (i ^ 2)} for i in range(40000)]
        path = self.write("trace.json", {"traceEvents": events})
        one, four = (self.report("stats", path, "--jobs", jobs) for jobs in (1, 4))
        self.assertEqual(one["summary"]["spans"], 39998)
        self.assertEqual(one, four)

    def test_one_stage_is_no_pipeline(self):
        for style in ("runtime", "megatron"):
            folder, _ = self.gpu_pipeline("--style", style, "--pp", 1, "--dp", 2, name=style)
            self.assertEqual(self.report("stats", folder)["summary"]["busy_from"], "kernels")


class Written(harness.Case):
    def ask(self, command, gpu):
        events = gpu.events + [span("PyTorch Profiler (0)", 0, gpu.device + 10, "Trace", 0, 1)]
        return self.report(command, self.write("rank0.json", {"traceEvents": events}))

    def items(self, gpu):
        return [(f"{row['kind']}{row['microbatch']}", row["start_ns"] // 1000,
                 row["end_ns"] // 1000)
                for row in self.ask("items", gpu)["items"]]

    @staticmethod
    def layer(gpu, name, tid):
        """Ring attention, which sends and receives inside one operator, then a collective."""
        def attend():
            gpu.communicate(300, tid=tid)
            gpu.launch("flash", 2000, tid)
        start, _ = gpu.compute(1000, "norm", name, tid)
        gpu.inside(name, attend, "cpu_op", tid)
        gpu.all_reduce(500, tid)
        gpu.launch("Memcpy DtoD (Device -> Device)", 50, tid, "gpu_memcpy", "cudaMemcpyAsync")
        return start, gpu.compute(3000, "gemm", name, tid)[1]

    def train(self, gpu, is_first_stage):
        """One step with all that surrounds a real schedule; returns its true items."""
        truth = []
        gpu.compute(900, "fill", "aten::zero_")
        gpu.all_reduce(200)
        for index, name in enumerate(WARM_UP_AND_DRAIN):
            if index > 0 or not is_first_stage:
                gpu.communicate(4000)
            if name[0] == "F":
                gpu.launch("Memcpy HtoD (Pinned -> Device)", 80, MAIN, "gpu_memcpy",
                           "cudaMemcpyAsync")
                truth.append((name, *self.layer(gpu, "aten::linear", MAIN)))
            else:
                start, _ = gpu.compute(3, "fill", "aten::ones_like")
                self.layer(gpu, "autograd::engine::evaluate_function: CheckpointBackward", ENGINE)
                gpu.compute(400, "copy", "aten::copy_", ENGINE)
                truth.append((name, start, self.layer(gpu, AUTOGRAD, ENGINE)[1]))
        gpu.all_reduce(9000)
        gpu.compute(7000, "norm", "aten::_foreach_norm")
        gpu.inside("Optimizer.step#Adam.step", lambda: gpu.compute(8000, "adam"))
        gpu.compute(1200, "copy", "aten::copy_")
        return truth

    def test_inference_sees_through_all_that_surrounds_a_schedule(self):
        for is_first_stage in (True, False):
            gpu = Gpu()
            truth = self.train(gpu, is_first_stage) + self.train(gpu, is_first_stage)
            self.assertEqual(self.items(gpu), truth)
            self.assertEqual(self.ask("stats", gpu)["summary"]["steps"], 2)

    def test_preparations_are_no_part_of_a_forward_whatever_their_length(self):
        for prepare_us in (300, 3000, 30000):
            for is_first_stage in (True, False):
                gpu = Gpu()
                truth = []
                gpu.compute(prepare_us, "kernel<FillFunctor<float>>", "aten::zero_")
                gpu.compute(200, "shuffle", "aten::randperm")
                for index, name in enumerate(WARM_UP_AND_DRAIN):
                    if index > 0 or not is_first_stage:
                        gpu.communicate(500)
                    if name[0] == "B":
                        truth.append((name, *gpu.backward(4000)))
                        continue
                    # No two forwards run the same kernels, and one is a third of the usual size.
                    start, _ = gpu.compute(100, "norm")
                    gpu.compute(5, "kernel<FillFunctor<float>>")
                    for _ in range(1 if index == 3 else 3 + index % 2):
                        _, end = gpu.compute(700)
                    truth.append((name, start, end))
                self.assertEqual(self.items(gpu), truth)

    def test_ring_attention_alone_is_no_pipeline(self):
        gpu = Gpu()
        for _ in range(3):
            self.layer(gpu, "aten::linear", MAIN)
            self.layer(gpu, AUTOGRAD, ENGINE)
        self.assertEqual(self.ask("stats", gpu)["summary"]["busy_from"], "kernels")

    def test_exchanges_in_another_group_part_no_items(self):
        def move(note, group):
            gpu.inside(f"nccl:{note}", lambda: gpu.launch(SEND_RECV, 100, stream=20),
                       **{"Process Group Name": group})
        gpu = Gpu()
        truth = []
        for name in WARM_UP_AND_DRAIN:
            move("recv 1<-0", "pipeline")
            work = gpu.compute if name[0] == "F" else gpu.backward
            start, _ = work(1000)
            move("send 1->5", "context")
            move("recv 1<-3", "context")
            truth.append((name, start, work(1000)[1]))
            move("send 1->2", "pipeline")
        self.assertEqual(self.items(gpu), truth)

    def test_a_kernel_without_its_launch_is_what_the_others_of_its_name_are(self):
        gpu = Gpu()
        gpu.run(SEND_RECV, 100, stream=20)
        gpu.compute(1000)
        gpu.communicate(100, "nccl:all_to_all")
        row, = self.ask("kernels", gpu)["ranks"]
        self.assertEqual((row["collective_ns"], row["p2p_ns"]), (200_000, 0))

    def test_a_step_that_stops_anywhere_is_shown_with_its_numbers(self):
        for count in range(1, len(WARM_UP_AND_DRAIN)):
            gpu = Gpu()
            truth = self.train(gpu, False)
            for name in WARM_UP_AND_DRAIN[:count]:
                gpu.communicate(4000)
                layer = ("aten::linear", MAIN) if name[0] == "F" else (AUTOGRAD, ENGINE)
                truth.append((name, *self.layer(gpu, *layer)))
            gpu.communicate(4000, "nccl:recv 1<-0", None)
            gpu.compute(1000, None)
            self.assertEqual(self.items(gpu), truth)

    def test_weight_gradients_after_the_last_backward_are_busy(self):
        def work(kind):
            gpu.compute(100, f"norm{kind}")
            return gpu.compute(900)[1]
        gpu = Gpu()
        for kind in "FFBWFBWBWW":
            gpu.communicate(500)
            end = gpu.backward(1000)[1] if kind == "B" else work(kind)
        gpu.compute(3000, "clip")
        last = self.ask("items", gpu)["items"][-1]
        self.assertEqual((last["microbatch"], last["end_ns"]), (None, 1000 * end))
        self.assertEqual(self.ask("stats", gpu)["ranks"][0]["busy_ns"], 10_000_000)

    def test_layers_that_take_turns_are_an_overlapped_pair(self):
        def layer(name, weight_grads):
            times = [gpu.compute(500, kernel) for kernel in ("norm", "flash", "gemm")
                     if "F" in name]
            if "B" in name:
                times.append(gpu.backward(1000, "dgrad"))
                times += [gpu.compute(900, "wgrad") for _ in range(weight_grads)]
            return times
        for layers, weight_grads in ((2, 0), (2, 1), (80, 1)):
            gpu = Gpu()
            truth = []
            for name, batch in (("F", 0), ("F", 1), ("FB", 2), ("FB", 3), ("B", 2), ("B", 3)):
                gpu.communicate(500)
                times = [time for _ in range(layers) for time in layer(name, weight_grads)]
                truth.append((f"{name}{batch}", times[0][0], times[-1][1]))
            self.assertEqual(self.items(gpu), truth)
            self.assertEqual([row["backward_microbatch"] for row in self.ask("items", gpu)["items"]
                              if row["kind"] == "FB"], [0, 1])

    def test_autograd_pairs_backwards_with_forwards_in_any_order(self):
        for order in ((0, 1, 2), (2, 1, 0), (1, 2, 0)):
            gpu = Gpu()
            for _ in order:
                gpu.communicate(500)
                gpu.compute(1000)
            for batch in order:
                gpu.communicate(500)
                for node in (9, 8):
                    gpu.inside(AUTOGRAD, lambda: gpu.launch("gemm", 1000, ENGINE), "cpu_op", ENGINE,
                               **{"Sequence number": 10 * batch + node})
            self.assertEqual([name for name, *_ in self.items(gpu)[3:]],
                             [f"B{batch}" for batch in order])

    def test_a_loss_joins_its_label_and_work_after_a_send_does_not(self):
        def forward():
            gpu.communicate(500, "nccl:recv 1<-0")
            time = gpu.compute(1000)
            if sends:
                gpu.communicate(50, "nccl:send 1->2")
            return time
        for sends in (False, True):
            gpu = Gpu()
            truth = []
            for index in range(3):
                start, end = gpu.inside(f"Forward {index}", forward)
                _, after = gpu.compute(300, "softmax")
                truth.append((f"F{index}", start, end if sends else after))
            self.assertEqual(self.items(gpu), truth)

    def test_a_batch_left_open_holds_no_later_call(self):
        gpu = Gpu()
        for _ in range(3):
            gpu.communicate(500)
            gpu.events[-1]["dur"] = 100_000
            gpu.compute(1000)
            gpu.launch(ALL_REDUCE, 200, call="cudaGraphLaunch")
        report = self.ask("kernels", gpu)
        self.assertEqual((report["ranks"][0]["collective_ns"], report["ranks"][0]["p2p_ns"]),
                         (600_000, 1_500_000))
        self.assertIn("nccl:coalesced", str(report["notes"]))

    def test_only_a_kernel_far_past_the_next_is_a_runaway(self):
        for overrun_us, problems in ((500, []), (3000, []), (90_000, ["runaway_kernel"])):
            gpu = Gpu()
            gpu.compute(1000)
            gpu.events[-2]["dur"] += overrun_us
            gpu.compute(1000)
            report = self.ask("stats", gpu)
            self.assertEqual([row["kind"] for row in report["problems"]], problems)
        self.assertEqual(report["ranks"][0]["busy_ns"], 2_000_000)

    def test_a_missing_kernel_ended_before_the_send_that_follows(self):
        gpu = Gpu()
        gpu.inside("PP:1F0", lambda: gpu.compute(1000))
        gpu.inside("PP:1F1", lambda: gpu.compute(1000, None))
        gpu.communicate(5000)
        gpu.inside("PP:1F2", lambda: gpu.compute(1000))
        self.assertEqual(self.ask("stats", gpu)["ranks"][0]["unrecorded_ns"], 1_000_000)

    def test_labels_of_forwards_alone_give_way_to_inference(self):
        gpu = Gpu()
        truth = []
        for name in WARM_UP_AND_DRAIN:
            gpu.communicate(500)
            truth.append((name, *(gpu.backward(2000) if name[0] == "B" else gpu.inside(
                "DeepSpeedEngine.forward", lambda: gpu.compute(1000)))))
        self.assertEqual(self.items(gpu), truth)

    def test_a_pipeline_that_only_runs_forwards(self):
        gpu = Gpu()
        truth = []
        for index in range(3):
            gpu.communicate(500, "nccl:recv 1<-0")
            truth.append((f"F{index}", *gpu.compute(1000)))
            gpu.communicate(100, "nccl:send 1->2")
        self.assertEqual(self.items(gpu), truth)

    def test_one_launch_owns_all_the_kernels_of_a_graph(self):
        def replay():
            start, _ = gpu.launch("gemm", 500, call="cudaGraphLaunch")
            gpu.run("softmax", 300)
            return start, gpu.run("gemm", 700)[1]
        gpu = Gpu()
        truth = [(f"F{index}", *gpu.inside(f"PP:1F{index}", replay)) for index in range(2)]
        self.assertEqual(self.items(gpu), truth)

    def test_a_receive_inside_an_item_is_a_wait_and_a_collective_is_exposed(self):
        def work():
            gpu.compute(1000)
            gpu.communicate(5000, "nccl:recv 1<-0")
            gpu.all_reduce(300)
            gpu.compute(2000)
        gpu = Gpu()
        gpu.inside("PP:1F0", work)
        row, = self.ask("stats", gpu)["ranks"]
        self.assertEqual((row["busy_ns"], row["exposed_collective_ns"]), (3_300_000, 300_000))

    def test_one_item_waiting_takes_nothing_from_another_that_computes(self):
        def second():
            gpu.device = 0
            gpu.launch("copy_in", 10, stream=9)
            gpu.communicate(6000, "nccl:recv 1<-0")
            gpu.compute(2000)
        gpu = Gpu()
        gpu.inside("PP:1F0", lambda: gpu.compute(5000))
        gpu.inside("PP:1F1", second)
        row, = self.ask("stats", gpu)["ranks"]
        self.assertEqual(row["busy_ns"], 7_000_000)

    def test_an_item_that_launches_nothing_takes_no_time(self):
        gpu = Gpu()
        start, end = gpu.inside("PP:1F0", lambda: gpu.compute(1000))
        gpu.inside("PP:1I0", lambda: None)
        weight = gpu.inside("PP:1W0", lambda: gpu.backward(2000))
        self.assertEqual(self.items(gpu), [("F0", start, end), ("I0", end, end), ("W0", *weight)])

    def test_labels_that_launch_nothing_at_all_ran_on_the_host(self):
        gpu = Gpu()
        gpu.compute(900)
        gpu.events += [span("PP:1F0", 100, 200), span("PP:1B0", 300, 500)]
        self.assertEqual(self.items(gpu), [("F0", 100, 200), ("B0", 300, 500)])

    def test_a_kernel_belongs_to_the_step_of_its_launch(self):
        gpu = Gpu()
        for step, cost in ((1, 5000), (2, 7000)):
            gpu.inside(f"ProfilerStep#{step}", lambda: [gpu.compute(cost) for _ in range(2)])
        self.assertEqual([row["window_ns"] for row in self.ask("stats", gpu)["steps"]],
                         [10_000_000, 14_000_000])

    def test_missing_kernels_are_reported_and_are_no_bubble(self):
        gpu = Gpu()
        for index, kernel in enumerate(("gemm", None, "gemm")):
            gpu.inside(f"PP:1F{index}", lambda: gpu.compute(1000, kernel))
        report = self.ask("stats", gpu)
        self.assertEqual([(row["kind"], row["count"]) for row in report["problems"]],
                         [("missing_kernel", 1)])
        self.assertEqual(report["ranks"][0]["bubble"], 0)
        self.assertEqual([name for name, *_ in self.items(gpu)], ["F0", "F2"])

    def test_launches_recorded_into_a_graph_are_not_missing(self):
        gpu = Gpu()
        for call in ("cudaStreamBeginCapture", "cudaLaunchKernel", "cudaStreamEndCapture"):
            gpu.launch(None, 0, call=call)
        gpu.launch("gemm", 100, call="cudaGraphLaunch")
        self.assertEqual(self.ask("stats", gpu)["problems"], [])

    def test_transfers_without_operators_leave_kernels_and_say_so(self):
        gpu = Gpu()
        for _ in range(3):
            gpu.launch(SEND_RECV, 500, stream=20)
            gpu.launch("gemm", 1000)
        report = self.ask("stats", gpu)
        self.assertEqual(report["summary"]["busy_from"], "kernels")
        self.assertIn("sends or receives", str(report["notes"]))


if __name__ == "__main__":
    harness.main()
