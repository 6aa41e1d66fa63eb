"""Who hung the job, from traces, flight-recorder dumps and logs."""

import json
import os
import random
import re
import shutil

import gpu_jobs
import harness
import hung_jobs
from harness import recorded
from hung_jobs import Job

VERDICTS = {"none": "none", "running": "running", "stall": "stuck", "recv": "stuck",
            "die": "missing", "freeze": "missing", "behind": "behind", "op": "mismatch",
            "size": "mismatch", "dtype": "mismatch", "skip": "cycle", "swap": "cycle"}


class Case(harness.Case):
    def assert_verdict(self, path, verdict, culprits):
        report = self.report("hang", path)
        suspects = [row["rank"] for row in report["suspects"]]
        self.assertEqual((report["summary"]["verdict"], suspects), (verdict, culprits),
                         report["summary"]["message"])
        return report


class Dumps(Case):
    def make(self, job):
        folder = self.scratch / f"job{len(list(self.scratch.iterdir()))}"
        hung_jobs.write(job, folder)
        return folder

    def test_recorded_hangs(self):
        truths = [path for path in recorded("hangs").glob("*/TRUTH.txt")
                  if "culprits:" in path.read_text()]
        self.assertGreater(len(truths), 10)
        for path in truths:
            with self.subTest(path.parent.name):
                truth = path.read_text()
                culprits = re.findall(r"\d+", re.search("culprits: (.*)", truth)[1])
                verdict = VERDICTS[re.search("fault: (.*)", truth)[1]]
                report = self.assert_verdict(path.parent, verdict, list(map(int, culprits)))
                self.assertEqual(
                    [tuple(str(row[key]) for key in ("rank", "group", "sequence", "operation"))
                     for row in report["ranks"] if row["operation"] and culprits],
                    re.findall(r"rank (\d+): step \d+, in group (\d+) \S+ seq (\d+) (\w+)", truth))

    def test_ranks_that_were_not_chosen_are_no_suspects(self):
        for run in (harness.recorded("hangs") / "stuck", harness.recorded("gpipe-hang")):
            report = self.report("hang", run, "--ranks", "0-1")
            self.assertEqual(report["suspects"], [])
            self.assertIn("were not loaded", report["summary"]["message"])

    def test_real_nccl_hangs_of_pipelines(self):
        self.assert_verdict(harness.public("nvrx/gpu_error_1st"), "behind", [12, 14])
        self.assert_verdict(harness.public("nvrx/lock_gil_1st"), "stuck", [9, 14])

    def test_only_the_culprit_is_named_at_any_size_and_place(self):
        for seed in range(int(os.environ.get("RANKLINE_HANGS", 150))):
            pick = random.Random(seed)
            sizes = pick.choice(((2, 2, 1), (1, 5, 1), (4, 3, 1), (2, 2, 3), (1, 3, 4), (3, 1, 2)))
            job = Job(*sizes,
                      fault=pick.choice(("none", "running", "stall", "die", "op", "size", "dtype",
                                         "skip", "extra", "behind")),
                      place=pick.randrange(12), ahead=pick.choice((0, 0, 3, 7)),
                      buffer=pick.choice((2000, 40)), as_json=pick.random() < 0.3)
            job.culprit = pick.randrange(job.size)
            job.only_active = job.fault in ("none", "stall", "die") and pick.random() < 0.4
            with self.subTest(seed=seed, job=job):
                report = self.report("hang", self.make(job))
                self.assertEqual([row["rank"] for row in report["suspects"]],
                                 [job.culprit] * (job.fault not in ("none", "running")),
                                 report["summary"]["message"])
                # A call too few or too many shifts the group's later ones, which may then differ.
                self.assertIn(report["summary"]["verdict"], ("cycle", "mismatch")
                              if job.fault in ("skip", "extra") else (VERDICTS[job.fault],))

    def test_without_earlier_steps_both_of_a_pair_are_named(self):
        for fault, verdict in (("size", "mismatch"), ("skip", "cycle")):
            folder = self.make(Job(fault=fault, culprit=3, place=4, only_active=True))
            report = self.assert_verdict(folder, verdict, [1, 3])
            self.assertIn("no earlier step", report["summary"]["message"])

    def test_the_dumps_of_one_host_accuse_no_other_host(self):
        folder = self.make(Job(tp=2, dp=8, fault="stall", culprit=12, place=5))
        for rank in range(2, 16):
            (folder / f"rank_{rank}").unlink()
        self.assertIn("14 ranks", self.assert_verdict(folder, "missing", [])["summary"]["message"])

    def test_a_cut_dump_does_not_make_its_rank_the_culprit(self):
        folder = self.make(Job(fault="stall", culprit=3, as_json=True))
        dump = (folder / "rank_0").read_bytes()
        (folder / "rank_0").write_bytes(dump[:len(dump) // 2])
        self.assertEqual(self.assert_verdict(folder, "stuck", [3])["problems"][0]["kind"],
                         "truncated_file")

    def test_a_cut_dump_hides_no_call_that_another_rank_left_out_or_changed(self):
        for fault, verdict in (("skip", "cycle"), ("size", "mismatch")):
            folder = self.make(Job(fault=fault, culprit=2, place=4))
            (folder / "rank_0").write_bytes((folder / "rank_0").read_bytes()[:3000])
            self.assert_verdict(folder, verdict, [2])

    def test_damaged_dumps_clear_no_job(self):
        folder = self.make(Job(fault="stall", culprit=3))
        for path in folder.iterdir():
            path.write_bytes(path.read_bytes()[:1500] + b"u" * 9)
        report = self.report("hang", folder)
        self.assertIn("cannot be told", report["summary"]["message"])
        self.assertEqual({row["state"] for row in report["ranks"]}, {"unknown"})

    def test_ranks_whose_call_failed_when_its_member_died_are_no_suspects(self):
        folder = self.make(Job(tp=3, fault="die", culprit=3, place=1, as_json=True))
        for rank in (0, 4, 5):  # gloo marks a failed call as finished
            dump = json.loads((folder / f"rank_{rank}").read_text())
            dump["entries"][-1].update(retired=True, state="completed")
            (folder / f"rank_{rank}").write_text(json.dumps(dump))
        self.assert_verdict(folder, "missing", [3])

    def test_the_text_gives_the_call_the_line_and_the_time(self):
        text = self.rankline("hang", self.make(Job(dp=8, fault="stall", culprit=5))).stdout
        self.assertRegex(text, r"^Rank 5 hung the job: .* rank 4 waits for it in all_gather #13 ")
        self.assertIn("forward (train.py:42)", text)
        self.assertIn("15 other ranks are only waiting, since 2026-09-21 14:13:20 UTC", text)
        self.assertLess(len(text.splitlines()), 15)


class Logs(Case):
    def log(self, calls):
        """Each rank's call that timed out, or None."""
        lines = []
        for rank, call in enumerate(calls):
            start = f"[rank{rank}]:[E710 18:00:32.426182607 ProcessGroupNCCL.cpp:757] "
            group = f"{start}[PG ID 0 PG GUID 0(default_pg) Rank {rank}] "
            lines += [f"{group}Observed flight recorder dump signal from another rank via TCPStore."
                      ] if call is None else [
                f"{start}[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL("
                f"SeqNum=7, OpType={call}, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for "
                "600011 milliseconds before timing out.",
                f"{group} failure detected by watchdog at work sequence id: 7 PG status: last "
                "enqueued work: 7, last completed work: 6"]
        return self.write("job.log", "\n".join(lines) + "\n")

    def test_the_rank_that_never_timed_out(self):
        report = self.assert_verdict(self.log(["ALLREDUCE", "ALLREDUCE", None, "ALLREDUCE"]),
                                     "stuck", [2])
        self.assertIn("logged no timeout", report["summary"]["message"])

    def test_a_call_that_differs(self):
        self.assert_verdict(self.log(["ALLREDUCE", "BROADCAST", "ALLREDUCE"]), "mismatch", [1])

    def test_nobody_is_blamed_if_all_or_few_timed_out(self):
        for calls in (["ALLREDUCE"] * 4, ["ALLREDUCE", None, None, None]):
            self.assert_verdict(self.log(calls), "stuck", [])


class Traces(Case):
    def test_the_waits_of_a_pipeline_lead_to_the_stuck_rank(self):
        report = self.assert_verdict(recorded("gpipe-hang"), "stuck", [2])
        self.assertEqual([(row["state"], row["operation"], row["waits_for"])
                          for row in report["ranks"]],
                         [("waiting", "send", 1), ("waiting", "send", 2), ("stuck", None, None),
                          ("waiting", "recv", 2)])
        text = self.rankline("hang", recorded("gpipe-hang")).stdout
        self.assertRegex(text, r"^Rank 2 hung the job")
        self.assertRegex(text, r"\n0-1 +waiting +send")

    def test_no_rank_that_only_waits_is_blamed_for_an_absent_one(self):
        shutil.copytree(recorded("gpipe-hang"), self.scratch / "run",
                        ignore=shutil.ignore_patterns("node0_2746.*"))
        self.assert_verdict(self.scratch / "run", "missing", [2])

    def test_kernels_that_never_ended(self):
        for seed in range(12):
            pick = random.Random(seed)
            culprit = pick.randrange(6)
            job = gpu_jobs.Job(pick.choice(("tp=2,pp=3", "dp=2,pp=3", "dp=1,pp=6")), batches=6,
                               backend=pick.choice(("nccl", "nccl2")), groups="header",
                               transfers=pick.choice(("batched", "single")),
                               stalls={culprit: 12 + pick.randrange(12)})
            with self.subTest(job):
                gpu_jobs.write(job, self.scratch / f"job{seed}")
                self.assert_verdict(self.scratch / f"job{seed}", "stuck", [culprit])

    def test_a_profiler_that_was_stopped_early_shows_no_hang(self):
        gpu_jobs.write(gpu_jobs.Job(backend="nccl", stalls={1: 20}, stall_us=5_000), self.scratch)
        self.assert_verdict(self.scratch, "none", [])

    def test_slow_jobs_are_not_hung(self):
        for name in ("1f1b", "straggler", "ddp-checkpoint", "ddp-one-slow-loader", "forward-only"):
            with self.subTest(name):
                self.assert_verdict(recorded(name), "none", [])


if __name__ == "__main__":
    harness.main()
