"""Items, places, bubbles and clocks of synthetic GPU jobs of many kinds, whole and in part."""

import json

import gpu_jobs
import harness
from gpu_jobs import Job

STAGED, UNSTAGED = "PP:{stage}{kind}{batch}", "{word} {batch}"
SKEWS_US = {0: 3_000, 1: -40_000, 2: 2_500, 3: 900_000, 5: -7_000, 6: 4_000}


class Case(harness.Case):
    def make(self, job):
        self.job = job
        self.folder = self.scratch / f"job{len(list(self.scratch.iterdir()))}"
        self.places, self.items = gpu_jobs.write(job, self.folder)

    def path(self, rank):
        return self.folder / f"rank{rank}.json"

    def edit(self, rank, keep):
        trace = json.loads(self.path(rank).read_text())
        trace["traceEvents"] = list(filter(keep, trace["traceEvents"]))
        self.path(rank).write_text(json.dumps(trace))

    def check(self, ranks=None, numbered=True):
        """Holds the figures of some ranks, or all, against the truth. Returns their notes."""
        ranks = ranks or range(len(self.places))
        paths = list(map(self.path, ranks))
        report = self.report("stats", "--strict", *paths)
        items = self.report("items", *paths)["items"]
        bubbles = gpu_jobs.bubbles([self.items[rank] for rank in ranks])
        fields = ("step", "kind", "stage", "microbatch")
        for rank, row, bubble in zip(ranks, report["ranks"], bubbles):
            place = self.places[rank]
            self.assertEqual((row["pp_rank"], row["dp_rank"], row["tp_rank"]),
                             (place["pp"], place["dp"], place["tp"]))
            self.assertAlmostEqual(row["bubble"], bubble, delta=0.001)
            skew_us = self.job.skews_us.get(rank, 0) - self.job.skews_us.get(ranks[0], 0)
            self.assertAlmostEqual(row["clock_offset_ns"], -1000 * skew_us,
                                   delta=row["clock_uncertainty_ns"])
            self.assertEqual(
                [tuple(map(item.get, fields)) for item in items if item["rank"] == rank],
                [item[:4] if numbered else (*item[:2], None, None) for item in self.items[rank]])
        stages = {self.places[rank]["pp"] for rank in ranks}
        self.assertEqual(report["summary"]["complete"], len(stages) == self.job.sizes["pp"])
        return "\n".join(report["notes"])


class Cut(Case):
    """Recordings that begin or end inside a step, as those taken by time do."""

    def cut(self, from_us, to_us):
        for rank in range(len(self.places)):
            self.edit(rank, lambda event: from_us <= event["ts"] - gpu_jobs.EPOCH_US
                      <= to_us - event["dur"])

    def test_transfers_launched_before_the_recording_do_not_hide_the_first_stage(self):
        for job in (Job(steps=3), Job("dp=2,pp=4", steps=3, markers=False, backend="nccl")):
            self.make(job)
            self.cut(self.items[0][8][4], 10**9)
            rows = self.report("stats", self.folder)["ranks"]
            self.assertEqual([row["pp_rank"] for row in rows],
                             [place["pp"] for place in self.places])

    def test_work_outside_the_markers_is_a_step_of_its_own(self):
        for labels in ("", UNSTAGED):
            self.make(Job(steps=4, labels=labels))
            steps = self.report("stats", self.folder)["steps"]
            for rank in range(4):
                self.edit(rank, lambda event: event["name"] not in ("ProfilerStep#0",
                                                                    "ProfilerStep#3"))
            self.check()
            self.assertEqual([step["window_ns"] for step in steps],
                             [step["window_ns"]
                              for step in self.report("stats", self.folder)["steps"]])


class Whole(Case):
    def test_every_dialect(self):
        for dialect in gpu_jobs.DIALECTS:
            for transfers in ("batched", "single"):
                with self.subTest(dialect=dialect, transfers=transfers):
                    self.make(Job(dialect=dialect, transfers=transfers, extras="data"))
                    self.check()

    def test_other_communication_and_layouts(self):
        for job in (Job("dp=2,pp=2", extras="fsdp loss", groups="calls", skews_us=SKEWS_US),
                    Job("pp=4,dp=2", extras="experts", steps=1),
                    Job("tp=2,pp=2,dp=2", groups="calls", steps=1, skews_us=SKEWS_US),
                    Job("cp=2,dp=2,pp=2", groups="calls", steps=1),
                    Job("cp=2,pp=2", groups="header"),
                    Job(extras="graphs", markers=False, header=False),
                    Job(schedule="gpipe", skews_us=SKEWS_US),
                    Job(schedule="zb", labels=STAGED, transfers="single")):
            with self.subTest(job):
                self.make(job)
                self.check()

    def test_a_microbatch_labelled_twice_is_in_two_chunks(self):
        for markers in (True, False):
            self.make(Job(schedule="interleaved", labels=UNSTAGED, transfers="single",
                          markers=markers))
            self.assertIn("chunks are told apart", self.check())

    def test_shapes_pair_with_shapes_and_data_with_data(self):
        for schedule in ("1f1b", "gpipe"):
            self.make(Job(schedule=schedule, extras="shapes", skews_us=SKEWS_US))
            self.check()
            row, = (row for row in self.report("comms", self.folder)["comms"]
                    if row["name"] == "send_recv")
            self.assertEqual(row["unmatched"], 0)
            self.assertEqual(2 * row["transfer_ns"],
                             1000 * row["count"] * (gpu_jobs.TRANSFER_US + gpu_jobs.SHAPE_US))

    def test_weight_gradients_outside_autograd_are_owned_up_to(self):
        self.make(Job(schedule="zb", transfers="single"))
        self.assertIn("more forwards than", self.rankline("stats", self.folder).stderr)

    def test_a_transfer_without_its_kernel_still_parts_items(self):
        self.make(Job(schedule="gpipe"))
        self.edit(1, lambda event: "SendRecv" not in event["name"] or event["ts"] % 4 == 0)
        items = self.report("items", self.path(1))["items"]
        self.assertEqual([item["busy_ns"] for item in items],
                         [1000 * (end - start) for *_, start, end in self.items[1]])

    def test_calls_that_were_only_seen_posted_move_no_clock(self):
        for lacking in ([1], range(4)):
            self.make(Job(labels=STAGED, transfers="single"))
            for rank in lacking:
                self.edit(rank, lambda event: event["cat"] not in ("kernel", "cuda_runtime"))
            notes = self.rankline("stats", self.folder).stderr
            self.assertIn("no GPU activity", notes)
            self.assertNotIn("clock", notes)

    def test_an_interleaved_schedule_in_one_graph(self):
        for job in (Job("pp=2", "interleaved", 4, 3, transfers="single"),
                    Job("pp=4", "interleaved", 8, 2)):
            job.extras, job.groups, job.backend = "whole-step", "header", "nccl2"
            self.make(job)
            self.assertIn(f"with {job.chunks} stages to a rank", self.check())

    def test_a_rank_that_lost_its_first_forwards_keeps_its_stage(self):
        report = self.report("stats", harness.DATA / "cases" / "missing-kernels")
        self.assertEqual([row["pp_rank"] for row in report["ranks"]], [0, 1])
        self.assertEqual([row["kind"] for row in report["problems"]], ["missing_kernel"])

    def test_every_transfer_finds_its_own_partner(self):
        """A wrong partner would make some transfer longer or shorter than all truly are."""
        for job in (Job("pp=2", "interleaved", 4, transfers="single", backend="nccl2"),
                    Job("pp=3", "interleaved", 8, 3, 4, transfers="single", backend="old"),
                    Job(backend="nccl2"), Job(extras="whole-step", schedule="gpipe")):
            job.groups, job.steps = "header", 1
            with self.subTest(job):
                self.make(job)
                rows = [row for row in self.report("comms", "--strict", self.folder)["comms"]
                        if row["name"] in ("send", "recv", "send_recv")]
                self.assertEqual(sum(row["unmatched"] for row in rows), 0)
                self.assertEqual(sum(row["transfer_ns"] for row in rows),
                                 sum(row["count"] for row in rows) * 1000 * gpu_jobs.TRANSFER_US)

    def test_collectives_in_graphs_are_matched_along_their_axis(self):
        for dialect in ("cuda", "rocm"):
            waits = []
            for extras in ("fsdp", "fsdp graphs"):
                self.make(Job("tp=2,dp=2,pp=2", batches=2, steps=1, dialect=dialect, extras=extras,
                              backend="nccl", groups="header", slow={0: 1.5}))
                rows = self.report("comms", "--strict", self.folder)["comms"]
                self.assertEqual(sum(row["unmatched"] for row in rows), 0)
                waits.append(sum(row["wait_ns"] for row in rows))
            self.assertAlmostEqual(waits[1] / waits[0], 1, delta=0.02)

    def test_only_matched_calls_move_a_clock_by_over_a_minute(self):
        self.make(Job(labels=STAGED, transfers="single", skews_us={2: 200_000_000}))
        self.check()
        for rank in range(4):
            self.edit(rank, lambda event: "nccl" not in event["name"])
        report = self.report("stats", self.folder)
        self.assertEqual({row["clock_offset_ns"] for row in report["ranks"]}, {0})
        self.assertIn("the files hold 2 runs", str(report["notes"]))

    def test_a_layout_in_the_wrong_order_is_doubted(self):
        self.make(Job("dp=2,pp=2", steps=1))
        for layout, doubted in (("dp=2,pp=2", False), ("pp=2,dp=2", True)):
            notes = self.rankline("stats", self.folder, "--layout", layout).stderr
            self.assertEqual("--layout puts rank 1 on stage 1" in notes, doubted)


class StepFiles(Case):
    def split(self):
        """Saves each step in a folder of its own, whose header lists the groups in a new order."""
        for rank in range(len(self.places)):
            trace = json.loads(self.path(rank).read_text())
            for marker in (e for e in trace["traceEvents"] if "ProfilerStep" in e["name"]):
                step = int(marker["name"].split("#")[1])
                groups = trace["distributedInfo"]["pg_config"]
                groups = groups[step:] + groups[:step]
                self.write(f"split/iteration_{step}/rank{rank}_trace.json", {
                    "distributedInfo": {**trace["distributedInfo"], "pg_config": groups},
                    "traceEvents": [event for event in trace["traceEvents"]
                                    if 0 <= event["ts"] - marker["ts"] < marker["dur"]]})
        return self.scratch / "split"

    def test_calls_and_groups_are_joined_as_if_in_one_file(self):
        self.make(Job("tp=2,dp=2,pp=2", batches=2, steps=3, groups="header calls", extras="fsdp"))
        split = self.split()
        for command in ("comms", "items", "stats"):
            whole, joined = (self.report(command, "--strict", path)
                             for path in (self.folder, split))
            table = "ranks" if command == "stats" else command
            self.assertEqual(joined[table], whole[table])

    def test_a_problem_names_the_file_that_holds_the_call(self):
        report = self.report("stats", harness.DATA / "cases" / "mismatch-in-later-folder")
        self.assertEqual(len(report["problems"]), 3)
        for problem in report["problems"]:
            self.assertIn("iteration_20", problem["file"])
            self.assertNotIn("a all_", problem["message"])


class Partial(Case):
    def test_clocks_are_corrected_across_missing_stages(self):
        self.make(Job(skews_us=SKEWS_US))
        for ranks in ([0, 3], [1, 3], [1, 2], [0, 1, 3]):
            self.assertIn("clocks disagree", self.check(ranks))

    def test_peers_settle_the_size_of_the_pipeline(self):
        for layout in ("dp=1,pp=4", "dp=2,pp=2"):
            self.make(Job(layout, schedule="gpipe", transfers="single"))
            self.check([3])
            self.check([0, 3])

    def test_the_pipeline_may_vary_fastest(self):
        self.make(Job("pp=4,dp=2", schedule="gpipe", labels=UNSTAGED, transfers="single",
                      skews_us=SKEWS_US))
        self.check([0, 1, 2, 3])

    def test_unlabelled_interleaving_is_numbered_where_one_order_fits(self):
        self.make(Job("dp=2,pp=4", schedule="interleaved", transfers="single", steps=1))
        self.assertIn("several stages each", self.check([0], numbered=False))
        for ranks in ([2], [2, 4], [0, 2, 4, 6]):
            self.assertIn("with 2 stages to a rank", self.check(ranks))

    def test_middle_ranks_cannot_tell_three_chunks_from_two_in_longer_rounds(self):
        job = Job(schedule="interleaved", chunks=3, transfers="single", steps=1, groups="header")
        self.make(job)
        self.assertIn("several stages each", self.check([1, 2], numbered=False))
        self.check([1, 3])
        job.extras = "sequence"
        self.make(job)
        self.check([1, 2])

    def test_a_stage_that_nothing_shows_to_be_one_warns_of_a_lower_bound(self):
        log = harness.recorded("wallclock-1f1b/areal") / "model_worker-3.log"
        self.assertIn("lower bound", " ".join(self.report("stats", log)["notes"]))

    def test_numbers_show_that_ranks_are_missing_where_no_header_does(self):
        self.make(Job(header=False))
        self.assertIn("2 of at least 3 ranks", self.check([0, 2]))
        logs = harness.recorded("wallclock-1f1b/areal")
        for ranks in ([0, 3], [0, 2, 3], [1, 3]):
            report = self.report("stats", *(logs / f"model_worker-{rank}.log" for rank in ranks))
            self.assertFalse(report["summary"]["complete"])


harness.main()
