"""Seeded synthetic jobs over frameworks, backends, sizes, schedules and faults, held item by item
against their truth. RANKLINE_SEEDS=100-299 tries others, and RANKLINE_KEEP=DIR keeps the traces."""

import json
import os
import random
from pathlib import Path

import gpu_jobs
import harness
from gpu_jobs import Job

FIELDS = ("step", "kind", "stage", "microbatch")


def choose_schedule(job, size, pick):
    job.batches = pick.randint(size, size + 4)
    if job.interleaves:
        job.chunks, job.round_size = pick.choice((2, 2, 3, 4)), pick.choice((size, size, size + 1))
        job.batches = job.round_size * pick.choice((1, 2, 2)) + pick.choice((0, 0, size))
        # Megatron batches the transfers of an interleaved run only beyond two stages.
        job.transfers = "single" if size == 2 or job.schedule == "combined" else job.transfers


def choose_job(pick):
    size = pick.choice((2, 3, 4, 4, 5))
    other = pick.choice(["dp=1", "dp=1", "dp=2", "tp=2", "cp=2"] + ["tp=2,dp=2"] * (size < 4))
    job = Job(f"{other},pp={size}", steps=pick.choice((1, 2)), groups="header",
              backend=pick.choice(("old", "nccl", "nccl2")), dialect=pick.choice(("cuda", "rocm")),
              transfers=pick.choice(("batched", "single")))
    framework = pick.choice(("megatron", "megatron", "torchtitan", "pipelining", "own"))
    extras = ["data", "loss", "sequence"]
    if framework == "megatron":
        job.schedule = pick.choice(("1f1b", "interleaved", "interleaved", "combined"))
        extras += ["experts"] + ["graphs", "tokens"] * (job.schedule != "combined")
    elif framework == "torchtitan":
        job.schedule, job.extras = pick.choice(("1f1b", "gpipe")), "whole-step "
        extras += ["fsdp"]
    elif framework == "pipelining":
        job.schedule = pick.choice(("gpipe", "interleaved", "zb"))
        job.labels = "{word} {batch}" if job.schedule == "gpipe" else "PP:{stage}{kind}{batch}"
        job.transfers = "single"
        extras += ["fsdp"]
    else:
        job.schedule, job.extras = pick.choice(("1f1b", "gpipe", "reversed")), "sequence "
        job.groups = "" if other.startswith("dp") else job.groups
    job.extras += " ".join(extra for extra in extras if pick.random() < 0.4)
    choose_schedule(job, size, pick)
    return job


class RandomJobs(harness.Case):
    def lose_kernels(self, path, pick):
        """Drops a stretch of a rank's kernels, as a profiler does whose buffer is full."""
        trace = json.loads(path.read_text())
        starts = sorted(event["ts"] for event in trace["traceEvents"] if event["cat"] == "kernel")
        first = pick.choice((0, pick.randrange(len(starts) * 3 // 4)))
        lost = starts[first], starts[first + len(starts) // 8]
        trace["traceEvents"] = [event for event in trace["traceEvents"] if event["cat"] != "kernel"
                                or not lost[0] <= event["ts"] <= lost[1]]
        path.write_text(json.dumps(trace))

    def check_ranks(self, report, job, places, may_be_unplaced):
        first = report["ranks"][0]["rank"]
        for row in report["ranks"]:
            self.assertIn(row["pp_rank"], [places[row["rank"]]["pp"]] + [None] * may_be_unplaced)
            skew_us = job.skews_us.get(row["rank"], 0) - job.skews_us.get(first, 0)
            self.assertAlmostEqual(row["clock_offset_ns"], -1000 * skew_us,
                                   delta=row["clock_uncertainty_ns"] if job.skews_us else 0)

    def check_items(self, items, truth, ranks):
        for rank in ranks:
            self.assertEqual([(*map(item.get, FIELDS), item["end_ns"] - item["start_ns"])
                              for item in items if item["rank"] == rank],
                             [(*item[:4], 1000 * (item[5] - item[4])) for item in truth[rank]],
                             f"rank {rank}")

    def check_no_wrong_number(self, items, truth):
        """Whatever work is shown has the numbers of what truly ran then, or none."""
        for item in items:
            middle_us = gpu_jobs.START_US + (item["start_ns"] + item["end_ns"]) / 2000
            for true in (true for true in truth[item["rank"]] if true[4] < middle_us < true[5]):
                for name, value in zip(FIELDS, true):
                    if name != "kind" or item["microbatch"] is not None:
                        self.assertIn(item[name], (value, None), f"{name} of {item}")

    def check_whole(self, folder, job, truth):
        report = self.report("comms", "--strict", folder)
        self.assertEqual([row for row in report["comms"] if row["unmatched"]], [])
        for row, bubble in zip(self.report("stats", folder)["ranks"], gpu_jobs.bubbles(truth)):
            self.assertAlmostEqual(row["bubble"], bubble, delta=0.001)
        self.rankline("whatif", folder)
        summary = self.report("why", folder)["summary"]
        # It takes a second rank of the stage, and a few microbatches, to show that one is slow.
        shows = job.slow and len(truth) > job.sizes["pp"] and job.batches * job.steps > 3
        if shows or summary["cause"] == "slow_rank":
            self.assertEqual([(summary["cause"], summary["rank"])],
                             [("slow_rank", rank) for rank in job.slow])

    def check_seed(self, seed):
        pick = random.Random(seed)
        job = choose_job(pick)
        fault = pick.choice(("none", "none", "skew", "slow", "lost kernels", "lost ranks"))
        count = job.sizes["pp"] * job.sizes.get("dp", 1) * job.sizes.get("tp", 1) * \
            job.sizes.get("cp", 1)
        victim, ranks = pick.randrange(count), range(count)
        if fault == "skew":
            job.skews_us = {rank: pick.choice((0, 3_000, -40_000, 900_000)) for rank in ranks}
        job.slow = {victim: 1.5} if fault == "slow" else {}
        with self.subTest(seed=seed, fault=fault, victim=victim, job=job):
            folder = Path(os.environ.get("RANKLINE_KEEP", self.scratch)) / f"seed{seed}"
            places, truth = gpu_jobs.write(job, folder)
            if fault == "lost kernels":
                self.lose_kernels(folder / f"rank{victim}.json", pick)
            if fault == "lost ranks":
                for rank in pick.sample(ranks, pick.randrange(1, count)):
                    (folder / f"rank{rank}.json").unlink()
            self.check_ranks(self.report("stats", folder), job, places, fault == "lost ranks")
            items = self.report("items", folder)["items"]
            if fault.startswith("lost"):
                self.check_no_wrong_number(items, truth)
            else:
                self.check_items(items, truth, ranks)
                self.check_whole(folder, job, truth)

    def test_every_item_is_as_the_truth_has_it(self):
        first, _, last = os.environ.get("RANKLINE_SEEDS", "0-79").partition("-")
        for seed in range(int(first), int(last or first) + 1):
            self.check_seed(seed)

    def test_a_recording_cut_at_both_ends_moves_no_clock_and_blames_no_rank(self):
        """In the jobs of the last seeds, the cuts make some calls match the wrong partners."""
        for seed in (*range(10), 34, 35, 153, 156, 218, 228):
            pick = random.Random(seed)
            job, folder = choose_job(pick), self.scratch / str(seed)
            job.steps = 3
            end_us = gpu_jobs.write(job, folder)[1][0][-1][5]
            first_us, last_us = pick.uniform(0, end_us / 3), pick.uniform(2 * end_us / 3, end_us)
            for path in folder.iterdir():
                trace = json.loads(path.read_text())
                trace["traceEvents"] = [
                    event for event in trace["traceEvents"]
                    if first_us <= event["ts"] - gpu_jobs.EPOCH_US <= last_us - event["dur"]]
                path.write_text(json.dumps(trace))
            with self.subTest(seed=seed, job=job):
                ranks = self.report("stats", folder)["ranks"]
                self.assertEqual({row["clock_offset_ns"] for row in ranks}, {0})
                causes = {row["cause"] for row in self.report("why", folder)["findings"]}
                self.assertFalse(causes & {"slow_rank", "hang"})


harness.main()
