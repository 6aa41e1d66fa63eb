"""Diagnosis: runs whose cause is known, because it was put there."""

import gzip
import json
import random

import harness
from harness import MS, SAMPLES, public, recorded
from pipeline_runs import write_run


def shares(report):
    return {row["cause"]: row["share"] for row in report["causes"]}


class Why(harness.Case):
    def why(self, *arguments):
        report = self.report("why", *arguments)
        self.assertEqual(sum(row["time_ns"] for row in report["causes"]),
                         report["summary"]["window_ns"])
        return report

    def assert_blames(self, report, cause, rank, pp_rank):
        summary = report["summary"]
        self.assertEqual((summary["cause"], summary["rank"], summary["pp_rank"]),
                         (cause, rank, pp_rank), summary["message"])

    def test_recorded_schedules_are_named_and_blamed(self):
        for run, schedule, textbook in [
            ("1f1b", "1f1b", 0.273), ("1f1b-runtime", "1f1b", 0.273), ("gpipe", "gpipe", 0.273),
            ("1f1b-unlabelled", "1f1b", 0.273), ("interleaved", "interleaved", 0.158),
            ("zbv", "zb-v", 0.059), ("dualpipev", "dualpipe-v", 0.111), ("pp2-dp2", "1f1b", 0.111),
        ]:
            with self.subTest(run):
                self.assert_blames(self.why(recorded(run)), "schedule", None, None)
                summary = self.report("stats", recorded(run))["summary"]
                self.assertEqual((summary["schedule"], summary["microbatches"]), (schedule, 8))
                self.assertAlmostEqual(summary["schedule_bubble"], textbook, delta=0.005)

    def test_one_replica_cannot_tell_a_slow_rank_from_a_heavy_stage(self):
        report = self.why(recorded("straggler"))
        self.assert_blames(report, "stage_imbalance", 2, 2)
        self.assertIn("1.5 times as long as the others", report["summary"]["message"])
        self.assertIn("With one replica", report["summary"]["message"])

    def test_slow_gpu(self):
        for options in ((), ("--tp", 2), ("--tp", 2, "--style", "megatron")):
            with self.subTest(options):
                folder, _ = self.gpu_pipeline("--dp", 2, "--slow-rank", 5, "--steps", 1,
                                              "--kernels", 6, *options, name=str(len(options)))
                report = self.why(folder)
                self.assert_blames(report, "slow_rank", 5, 1 if options else 2)
                self.assertEqual("arrives last" in report["summary"]["message"], bool(options))

    def test_among_peers_the_last_to_arrive_is_blamed(self):
        for slow in (2, 3):
            folder, _ = self.gpu_pipeline("--pp", 2, "--tp", 2, "--slow-rank", slow, "--steps", 1,
                                          name=str(slow))
            self.assert_blames(self.why(folder), "slow_rank", slow, 1)

    def test_heavy_stage(self):
        run = write_run(self, lambda item: 1.6 if item.stage == 3 else 1)
        report = self.why(run)
        self.assert_blames(report, "stage_imbalance", None, 3)
        self.assertIn("Stage 3 takes 1.6 times as long as the others", report["summary"]["message"])
        # A window is the heaviest stage's eight turns and one of each other; even, eleven means.
        self.assertAlmostEqual(report["summary"]["slowdown"], (8 * 1.6 + 3) / (11 * 1.15))
        self.assertRegex(self.rankline("why", run).stdout, r"1 +0\.87 +0\.87 +0\.87 +1\.39")

    def test_uneven_microbatches_and_the_worst_step(self):
        chance = random.Random(1)
        lengths = {(step, replica, batch): chance.uniform(0.3, 3 if step == 1 else 1.7)
                   for step in range(3) for replica in range(2) for batch in range(8)}
        run = write_run(self, lambda item: lengths[item.step, item.replica, item.batch], steps=3)
        report = self.why(run)
        self.assert_blames(report, "uneven_microbatches", None, None)
        self.assertEqual(report["summary"]["worst_step"], 1)
        self.assertEqual(self.why(run, "--step", 2)["summary"]["worst_step"], 2)

    def test_slow_transfers(self):
        report = self.why(write_run(self, latency_us=500))
        self.assert_blames(report, "communication", None, None)
        self.assertEqual(report["causes"][0]["time_ns"], 33 * MS)

    def test_a_rank_that_stalls_between_items(self):
        run = write_run(self, stall_us=lambda item: 700 * (item.stage == 2 and item.replica == 1))
        self.assert_blames(self.why(run), "communication", 5, 2)

    def test_a_step_that_lost_items_is_left_out_and_said_to_be(self):
        run = write_run(self, steps=2, lost=lambda item: item.step == 0 and item.batch < item.stage)
        report = self.why(run)
        self.assertEqual(report["summary"]["window_ns"], 33 * MS)
        self.assertIn("1 step left out; step 0 cannot be replayed", " ".join(report["notes"]))
        report = self.why(run, "--step", 0)
        self.assertIn("lack their input", " ".join(report["notes"]))
        self.assertIn("rank 0 is the busiest", report["summary"]["message"])

    def test_steps_that_are_left_out_do_not_dilute_a_cost(self):
        def cost(**options):
            report = self.why(write_run(self, lambda item: 1 + (item.stage == 3), **options))
            self.assertNotIn("start-up", self.rankline("why", self.scratch / "run.json").stdout)
            return report["findings"][0]["share"], " ".join(report["notes"])
        for broken, used in (({0, 1}, "2-4"), ({3, 4}, "0-2"), ({1}, "2-4")):
            share, notes = cost(steps=5,
                                lost=lambda item: item.step in broken and item.batch < item.stage)
            self.assertAlmostEqual(share, cost(steps=3)[0])
            self.assertIn(f"--step {used}", notes)

    def test_a_replica_may_be_loaded_in_part(self):
        report = self.why(write_run(self), "--ranks", "0,3,4,7")
        self.assertEqual(shares(report)["schedule"], 1)

    def test_missing_stages_are_named(self):
        for command in (("why",), ("whatif", "--balance")):
            done = self.rankline(*command, recorded("1f1b-runtime"), "--ranks", "0,3", status=1)
            self.assertRegex(done.stderr, "stages 1-2 of 4 are missing")
            self.assertEqual(done.stdout, "")

    def without_labels(self, run):
        for path in recorded(run).iterdir():
            trace = json.loads(gzip.decompress(path.read_bytes()))
            trace["traceEvents"] = [event for event in trace["traceEvents"]
                                    if not event.get("name", "").startswith("PP:")]
            self.write(f"bare/{path.stem}", trace)
        return self.scratch / "bare"

    def test_an_interleaved_run_needs_no_labels(self):
        report = self.why(self.without_labels("interleaved"))
        self.assert_blames(report, "schedule", None, None)
        self.assertIn("interleaved 1F1B and 8 microbatches", report["summary"]["message"])

    def test_work_without_numbers_gives_what_is_known_and_no_guess(self):
        bare = self.without_labels("dualpipev")
        report = self.why(bare)
        self.assertRegex(" ".join(report["notes"]), "not parted into causes")
        self.assertIn("is the busiest", report["summary"]["message"])
        self.assertEqual({row["rank"] for row in report["account"]}, {0, 1, 2, 3})
        self.assertIsNone(self.report("stats", bare)["summary"]["schedule"])

    def test_work_without_length_keeps_its_place_in_the_order(self):
        for costs in (("--weight-grad", "2ms"), ("--weight-grad", "0"), ("--forward", "0")):
            summary = self.report("simulate", "zb-h1", *costs)["summary"]
            self.assertEqual(summary["schedule"], "zb-h1")
            self.assertAlmostEqual(summary["schedule_bubble"], summary["bubble"])

    def test_the_first_stage_may_have_no_input_gradients(self):
        for path in recorded("zbv").iterdir():
            trace = json.loads(gzip.decompress(path.read_bytes()))
            trace["traceEvents"] = [event for event in trace["traceEvents"]
                                    if not event.get("name", "").startswith("PP:0I")]
            self.write(f"run/{path.stem}", trace)
        self.assert_blames(self.why(self.scratch / "run"), "schedule", None, None)
        self.assertEqual(self.report("stats", self.scratch / "run")["summary"]["schedule"], "zb-v")

    def test_a_range_takes_the_whole_steps_that_it_touches(self):
        run = write_run(self, lambda item: 1 + item.step, steps=3)
        report = self.why(run, "--from", "50ms", "--until", "60ms")
        self.assertEqual(report["summary"]["window_ns"], 66 * MS)
        self.assertIn("whole steps", " ".join(report["notes"]))

    def test_without_a_pipeline_the_awaited_rank_is_the_answer(self):
        folder, _ = self.gpu_pipeline("--pp", 1, "--dp", 4, "--slow-rank", 2, "--microbatches", 2,
                                      "--style", "megatron")
        report = self.why(folder)
        self.assert_blames(report, "slow_rank", 2, None)
        self.assertIn("no pipeline", report["summary"]["message"])
        self.assertAlmostEqual(shares(report)["slow_rank"], 3 / 4 * 1 / 3, delta=0.03)

    def test_stats_and_why_mean_the_same_by_exposed(self):
        for pp in (1, 2):
            folder, _ = self.gpu_pipeline("--pp", pp, "--dp", 2, "--tp", 2, "--slow-rank", 1,
                                          "--microbatches", 2, "--style", "megatron", name=str(pp))
            times = [row["exposed_collective_ns"] for row in self.report("stats", folder)["ranks"]]
            self.assertGreater(min(times), 0)
            self.assertAlmostEqual(self.why(folder)["summary"]["exposed_collective_ns"],
                                   sum(times) / len(times), delta=1)

    def test_nothing_to_explain_without_durations(self):
        self.assertIn("duration", self.rankline("why", SAMPLES / "synthetic-ucc", status=1).stderr)

    def test_a_range_that_misses_a_hang_does_not_deny_it(self):
        self.assertIn("no hang falls in the chosen part",
                      self.rankline("why", SAMPLES / "hang", "--until", "1us", status=1).stderr)

    def test_production_jobs(self):
        for name, cause, pp_rank, slowdown, expected in [
            ("ST", "stage_imbalance", 3, 1.179, [0.85, 0.15, 0, 0, 0]),
            ("SE", "uneven_microbatches", None, 1.537, [0.64, 0.10, 0.02, 0.24, 0.01]),
        ]:
            report = self.why(public(f"straggler/timeline-{name}.json.gz"))
            self.assert_blames(report, cause, None, pp_rank)
            self.assertAlmostEqual(report["summary"]["slowdown"] / slowdown, 1, delta=0.03)
            for share, trial in zip(shares(report).values(), expected):
                self.assertAlmostEqual(share, trial, delta=0.01)


if __name__ == "__main__":
    harness.main()
