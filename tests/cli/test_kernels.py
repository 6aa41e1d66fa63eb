"""GPU time by class, and communication by operation."""

import random

import harness
from harness import recorded
from planted_jobs import write_job

US = 1000
SHARES = ("compute_ns", "collective_ns", "p2p_ns", "memory_ns", "misc_ns", "idle_ns")
NAMES = ("gemm", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", "ncclDevKernel_SendRecv",
         "Memcpy HtoD (Pinned -> Device)")


def kernel(kind, start, length, stream):
    return {"ph": "X", "cat": "gpu_memcpy" if kind == 3 else "kernel", "name": NAMES[kind],
            "pid": 0, "tid": stream, "ts": 1000 + start, "dur": length, "args": {}}


class Kernels(harness.Case):
    def test_against_counting_each_microsecond(self):
        for seed in range(5):
            chance = random.Random(seed)
            kernels = [(chance.randrange(4), chance.randrange(900), chance.randrange(1, 60), stream)
                       for stream in range(40)]
            path = self.write("trace.json", {"traceEvents": [kernel(*each) for each in kernels]})
            first = min(start for _, start, _, _ in kernels)
            last = max(start + length for _, start, length, _ in kernels)
            for begin, end in ((0, last - first), (200, 500)):
                running = [{kind for kind, start, length, _ in kernels
                            if start <= now < start + length}
                           for now in range(first + begin, first + end)]
                row, = self.report("kernels", path, "--from", f"{begin}us",
                                   "--until", f"{end}us")["ranks"]
                winners = [min(kinds, default=5) for kinds in running]
                self.assertEqual([row[key] for key in SHARES],
                                 [winners.count(kind) * US for kind in range(6)])
                talking = [kinds for kinds in running if kinds & {1, 2}]
                self.assertAlmostEqual(row["overlap"],
                                       sum(0 in kinds for kinds in talking) / len(talking))

    def test_waiting_receives_are_idle(self):
        for style in ("runtime", "megatron"):
            folder, truth = self.gpu_pipeline("--style", style, "--kernels", 4, name=style)
            report = self.report("kernels", folder)
            for row in report["ranks"]:
                self.assertEqual(sum(row[key] for key in SHARES), report["summary"]["window_ns"])
                waiting_ns = row["idle_ns"] + row["collective_ns"]
                self.assertAlmostEqual(waiting_ns / row["window_ns"],
                                       truth["bubble"][row["rank"]], delta=0.03)
                self.assertLessEqual(row["p2p_ns"], 64 * truth["transfer_ns_each"])
            one_step = self.report("kernels", folder, "--step", 10)
            share = one_step["summary"]["window_ns"] / report["summary"]["window_ns"]
            self.assertAlmostEqual(share, 0.5, delta=0.01)
            alone = self.report("kernels", folder / "rank1_trace.json")["summary"]
            self.assertGreater(alone["unmatched"], 0)
            self.assertGreater(alone["p2p_ns"], alone["window_ns"] / 5)
            totals = [row["total_ns"] for row in report["kernels"]]
            self.assertEqual(totals, sorted(totals, reverse=True))
            self.assertIn(NAMES[2], [row["short_name"] for row in report["kernels"]])

    def test_steps_that_the_profiler_skipped_are_not_idle(self):
        whole, cycles = (write_job(self, name, random.Random(1), 2, steps, lambda: 1, skipped=off)
                         for name, steps, off in (("whole", 4, ()), ("cycles", 9, (2, 3, 4, 6, 7))))
        for window in ("work", "own"):
            found, expected = (self.report("kernels", run, "--window", window)["summary"]
                               for run in (cycles, whole))
            for key in ("window_ns", *SHARES):
                self.assertAlmostEqual(found[key], expected[key], delta=US, msg=key)

    def test_a_trace_without_kernels_says_so(self):
        self.assertIn("no GPU kernels", self.rankline("kernels", recorded("1f1b")).stdout)
        report = self.report("kernels", recorded("1f1b"))
        self.assertEqual((report["summary"]["window_ns"], report["ranks"]), (None, []))

    def test_dlrm(self):
        report = self.report("kernels", harness.public("param/dlrm_kineto"), "--window", "own")
        expected = {"window_ns": (13009, 18749, 11350, 18853, 16589, 16392, 11410, 10967),
                    "idle_ns": (6419, 6428, 7046, 8145, 8887, 9121, 7051, 8308),
                    "compute_ns": (1034, 1246, 1068, 1240, 1126, 1041, 1051, 1059)}
        for key, values in expected.items():
            self.assertEqual([row[key] for row in report["ranks"]], [us * US for us in values])
        self.assertEqual([round(row["overlap"] * 100, 2) for row in report["ranks"]],
                         [4.50, 2.47, 7.88, 3.31, 0.56, 0.64, 7.56, 9.51])
        self.assertEqual(report["problems"], [])


class Comms(harness.Case):
    def test_ranks_and_steps_add_up(self):
        folder, _ = self.gpu_pipeline("--kernels", 4)
        whole = {row["name"]: row for row in self.report("comms", folder)["comms"]}
        self.assertEqual(whole["send"]["count"], 2 * 8 * 6)
        self.assertEqual(whole["send"]["bytes"], 2 * 8 * 6 * 2 * 8_388_608)
        self.assertIsNone(whole["all_reduce"]["bytes"])
        by_rank = self.report("comms", folder, "--by-rank")["comms"]
        by_step = [row for step in (10, 11)
                   for row in self.report("comms", folder, "--step", step)["comms"]]
        self.assertEqual({row["rank"] for row in by_rank}, {0, 1, 2, 3})
        for parts in (by_rank, by_step):
            for name, total in whole.items():
                for key in ("count", "transfer_ns", "wait_ns"):
                    self.assertEqual(sum(row[key] for row in parts if row["name"] == name),
                                     total[key])

    def test_open_calls_count_only_what_holds_a_rank_up(self):
        for name in ("gpipe", "1f1b-unlabelled", "dualpipev", "pp2-dp2"):
            idle = {row["rank"]: row["fill_ns"] + row["steady_ns"]
                    for row in self.report("stats", recorded(name))["ranks"]}
            for row in self.report("comms", recorded(name), "--by-rank")["comms"]:
                self.assertEqual(row["unmatched"], 0, name)
                if row["name"] in ("send", "recv"):
                    self.assertLess(row["mean_transfer_ns"], 5 * harness.MS, name)
                if row["name"] == "recv" and name != "1f1b-unlabelled":
                    self.assertLess(row["wait_ns"], idle[row["rank"]] + 20 * harness.MS, name)

    def test_calls_without_durations_total_by_marker(self):
        calls = [{"markers": [marker], "startTime_ns": number, "comms": "ALLREDUCE", "req": number,
                  "seqnum": number, "world_size": 1, "in_msg_size": 10, "out_msg_size": 10,
                  "dtype": "Half"} for number, marker in enumerate(("dense", "sparse", "dense"))]
        report = self.report("comms", self.write("rank0.json", calls))
        row, = report["comms"]
        self.assertEqual([row[key] for key in ("name", "count", "bytes", "transfer_ns", "wait_ns")],
                         ["all_reduce", 3, 60, None, None])
        self.assertEqual([(row["marker"], row["count"], row["bytes"]) for row in report["markers"]],
                         [("dense", 2, 40), ("sparse", 1, 20)])


harness.main()
