"""Predictions, held against runs that really made the change."""

import random

import harness
from harness import MS, SAMPLES, recorded
from pipeline_runs import write_run
from planted_jobs import write_job
from timelines import ALL_REDUCE, span

RUNS = ["1f1b", "1f1b-runtime", "1f1b-unlabelled", "gpipe", "interleaved", "zbv", "dualpipev",
        "straggler", "pp2-dp2", "et-pair", "wallclock-1f1b/megatron", "wallclock-1f1b/kineto",
        "wallclock-1f1b/areal", "wallclock-interleaved/megatron"]


class WhatIf(harness.Case):
    def window(self, path):
        summary = self.report("stats", path)["summary"]
        return summary["window_ns"] / summary["steps"]

    def predicted(self, *arguments):
        return self.report("whatif", *arguments)["summary"]["predicted_ns"]

    def assert_close(self, found, expected, share):
        self.assertAlmostEqual(found / expected, 1, delta=share)

    def test_an_unchanged_replay_matches_every_recorded_run(self):
        for run in RUNS:
            with self.subTest(run):
                summary = self.report("whatif", recorded(run), "--scale", "rank:0=1")["summary"]
                self.assert_close(summary["measured_ns"], self.window(recorded(run)), 1e-6)
                self.assert_close(summary["replayed_ns"], summary["measured_ns"], 0.02)
                self.assertEqual(summary["predicted_ns"], summary["replayed_ns"])

    def test_recorded_runs_confirm_predictions(self):
        for before, change, after in [
            ("straggler", "--scale rank:2=0.667", "1f1b"),
            ("straggler", "--scale stage:2=0.667", "1f1b"),
            ("1f1b", "--scale rank:2=1.5", "straggler"),
            ("1f1b", "--schedule gpipe", "gpipe"),
            ("zbv", "--schedule interleaved", "interleaved"),
            ("zbv", "--schedule dualpipe-v", "dualpipev"),
            ("interleaved", "--schedule zb-v", "zbv"),
            ("dualpipev", "--schedule interleaved", "interleaved"),
        ]:
            with self.subTest(before=before, change=change):
                self.assert_close(self.predicted(recorded(before), *change.split()),
                                  self.window(recorded(after)), 0.03)

    def test_speeding_up_a_shard_frees_its_peers_but_only_so_far(self):
        size = ("--pp", 2, "--dp", 2, "--tp", 2, "--steps", 1, "--microbatches", 4)
        slow, _ = self.gpu_pipeline(*size, "--slow-rank", 5, name="slow")
        _, healthy = self.gpu_pipeline(*size, name="healthy")
        for factor in (0.667, 0.1):
            self.assert_close(self.predicted(slow, "--scale", f"rank:5={factor}"),
                              healthy["window_ns"], 0.03)
        self.assert_close(self.predicted(slow, "--scale", "rank:4=0.5"), self.window(slow), 0.03)

    def test_an_item_of_no_length_runs_before_the_one_that_starts_with_it(self):
        run = self.scratch / "empty-input-gradients.json"
        self.rankline("simulate", "zb-h1", "--backward", "1ms", "--weight-grad", "1ms", "-o", run)
        summary = self.report("whatif", run, "--scale", "rank:0=1")["summary"]
        self.assertEqual(summary["replayed_ns"], summary["measured_ns"])

    def test_balance(self):
        run = write_run(self, lambda item: 2 if item.stage == 3 else 1)
        report = self.report("whatif", run, "--balance")
        self.assertEqual(report["summary"]["replayed_ns"], 57 * MS)
        self.assertEqual(report["summary"]["predicted_ns"], 33 * 1.25 * MS)
        self.assertEqual({row["busy_ns"] for row in report["ranks"]}, {24 * 1.25 * MS})
        self.assertIn("divided among the stages", " ".join(report["notes"]))

    def test_latency(self):
        run = write_run(self, latency_us=400)
        self.assertEqual(self.predicted(run, "--latency", "0"), 33 * MS)
        self.assertEqual(self.predicted(run, "--latency", "900us"),
                         self.window(write_run(self, latency_us=900, name="slower.json")))

    def test_more_microbatches_repeat_the_measured_ones(self):
        def factor(item):
            return 1 + item.batch % 8 / 4 + item.stage / 8

        run = write_run(self, factor, steps=2)
        report = self.report("whatif", run, "--microbatches", 20)
        self.assertEqual(report["summary"]["predicted_ns"],
                         self.window(write_run(self, factor, batches=20, name="more.json")))
        self.assertEqual(report["steps"][0]["between_ns"], 5 * MS)

    def test_work_is_divided_anew_for_another_number_of_stages(self):
        run = write_run(self)
        for schedule, window_ms in [("interleaved", 57 / 2), ("zb-v", 51 / 2), ("zb-h1", 27),
                                    ("dualpipe-v", 54 / 2), ("dualpipe", 26)]:
            with self.subTest(schedule):
                report = self.report("whatif", run, "--schedule", schedule)
                self.assertEqual(report["summary"]["predicted_ns"], window_ms * MS)
                self.assertEqual({row["busy_ns"] for row in report["ranks"]}, {24 * MS})

    def test_chunks_can_be_chosen(self):
        predicted = self.predicted(write_run(self), "--schedule", "interleaved", "-v", 4)
        self.assertEqual(predicted, (24 + 9 / 4) * MS)

    def test_without_a_change_it_meets_the_cause(self):
        for factor, change, window_ms in [
            (lambda item: 1, "the ZB-H1 schedule", 27),
            (lambda item: 2 if item.stage == 0 else 1, "stages balanced", 33 * 1.25),
            (lambda item: 2 if (item.stage, item.replica) == (1, 1) else 1,
             "rank 3 taking 0.5 times as long", 33),
            (lambda item: 5 if item.batch == 3 else 1, "microbatches of equal length", 33 * 1.5),
        ]:
            summary = self.report("whatif", write_run(self, factor))["summary"]
            self.assertEqual((summary["change"], summary["predicted_ns"]), (change, window_ms * MS))

    def data_parallel(self, name, costs):
        """Synthetic: two halves of a backward, each followed by an all-reduce of 1 ms. The first of
        those runs beside the second half. Times are microseconds."""
        slowest, events = max(costs), [[] for _ in costs]
        for step in range(3):
            start = step * (2 * slowest + 1000)
            for rank, cost in enumerate(costs):
                events[rank].append(span(f"ProfilerStep#{step}", start, start + 2 * slowest + 1000))
                for half in (1, 2):
                    events[rank] += [
                        span("gemm", start + (half - 1) * cost, start + half * cost, "kernel", 7,
                             0),
                        span(ALL_REDUCE,
                             max(start + half * cost, start + (half - 1) * (slowest + 1000)),
                             start + half * slowest + 1000, "kernel", 20, 0)]
        for rank, own in enumerate(events):
            self.write(f"{name}/rank{rank}.json", {
                "distributedInfo": {"rank": rank, "world_size": len(costs)}, "traceEvents": own})
        return self.scratch / name

    def test_ranks_that_only_share_collectives_wait_for_the_slowest(self):
        run = self.data_parallel("slow", [10_000, 12_000, 20_000, 10_000])
        for scale, iteration_ms in (("rank:2=1", 41), ("rank:2=0.75", 31), ("rank:2=0.1", 25),
                                    ("rank:0=0.5", 41), ("rank:0=3", 61),
                                    ("rank:1=0.5,rank:2=0.5", 21)):
            report = self.report("whatif", run, "--scale", scale)
            self.assertEqual([report["summary"][key] / MS for key in
                              ("measured_ns", "replayed_ns", "predicted_ns")],
                             [41, 41, iteration_ms], scale)
        self.assertEqual([(row["measured_blocked_ns"] / MS, row["predicted_blocked_ns"] / MS)
                          for row in report["ranks"]], [(21, 1), (17, 9), (1, 1), (21, 1)])
        self.assertIn("--scale rank:", self.rankline("whatif", run, status=1).stderr)
        self.assertIn("no collective was matched", self.rankline(
            "whatif", run, "--ranks", 0, "--scale", "rank:0=2", status=1).stderr)

    def test_steps_that_the_profiler_skipped_are_not_replayed(self):
        whole, cycles = (write_job(self, name, random.Random(1), 3, steps, lambda: 1,
                                   slow=lambda rank: 1 + rank / 2, skipped=off)
                         for name, steps, off in (("whole", 4, ()), ("cycles", 9, (2, 3, 4, 6, 7))))
        for same, chosen in (("0-3", "0-8"), ("1-2", "1-5"), ("2-3", "5-8")):
            expected, found = (self.report("whatif", run, "--scale", "rank:2=0.5", "--step", steps)
                               for run, steps in ((whole, same), (cycles, chosen)))
            for table in ("summary", "ranks"):
                self.assertEqual(found[table], expected[table], chosen)

    def test_a_range_takes_the_whole_steps_that_it_touches(self):
        for run in (self.data_parallel("slow", [10_000, 20_000]), write_run(self, steps=3)):
            report = self.report("whatif", run, "--scale", "rank:1=0.5",
                                 "--from", "55ms", "--until", "60ms")
            self.assertEqual(report["summary"], self.report(
                "whatif", run, "--scale", "rank:1=0.5",
                "--step", self.report("stats", run)["steps"][1]["step"])["summary"])
            self.assertIn("whole steps", " ".join(report["notes"]))

    def test_a_slow_loader_made_fast_gives_the_healthy_run(self):
        healthy, slow = (self.report("whatif", recorded(run), "--scale", scale)["summary"] for run,
                         scale in
                         (("ddp-healthy", "rank:0=1"), ("ddp-one-slow-loader", "rank:2=0.5")))
        self.assert_close(slow["replayed_ns"], slow["measured_ns"], 0.01)
        self.assert_close(slow["predicted_ns"], healthy["measured_ns"], 0.05)

    def test_work_that_cannot_be_replayed_still_gets_what_is_known(self):
        for rank in range(2):
            work = [span(f"PP:{rank}{kind}0", 400 * turn, 400 * turn + 100 * (1 + 2 * rank))
                    for turn, kind in enumerate("BF")]
            self.write(f"backwards/rank{rank}.json",
                       {"distributedInfo": {"rank": rank}, "traceEvents": work})
        run = self.scratch / "backwards"
        report = self.report("whatif", run, "--balance")
        self.assertIsNone(report["summary"]["predicted_ns"])
        self.assertEqual(report["account"], self.report("why", run)["account"])
        self.assertRegex(self.rankline("whatif", run).stdout,
                         "^Nothing can be predicted, as step 0")

    def test_an_interleaved_run_without_labels(self):
        summary = self.report("whatif", recorded("megatron-interleaved"), "--balance")["summary"]
        self.assertEqual(summary["schedule"], "interleaved")
        self.assert_close(summary["replayed_ns"], summary["measured_ns"], 0.05)

    def test_a_poor_replay_is_admitted(self):
        run = write_run(self, stall_us=lambda item: 9000 * (item.batch == 4 and item.stage == 1))
        self.assertIn("rough", self.rankline("whatif", run, "--balance").stdout)
        self.assertNotIn("rough", self.rankline("whatif", write_run(self), "--balance").stdout)

    def test_refusals(self):
        unknown = recorded("schedule-csv") / "InterleavedZeroBubble_compute.csv"
        for path, change, status, cause in [
            (recorded("1f1b"), "--scale rank:9=0.5", 1, "no rank 9"),
            (recorded("1f1b"), "--scale stage:4=0.5", 1, "no stage 4"),
            (recorded("1f1b"), "--scale rank:2=0", 2, "such as rank:2=0.8"),
            (recorded("1f1b"), "--scale 2=0.5", 2, "such as rank:2=0.8"),
            (recorded("1f1b"), "--schedule dualpipe-v -m 4", 1, "twice as many"),
            (recorded("1f1b"), "-m 2000000000", 1, "limit"),
            (unknown, "-m 16", 1, "name one with --schedule"),
            (SAMPLES / "synthetic-ucc", "--balance", 1, "no pipeline"),
        ]:
            with self.subTest(change):
                done = self.rankline("whatif", path, *change.split(), status=status)
                self.assertIn(cause, done.stderr)


if __name__ == "__main__":
    harness.main()
