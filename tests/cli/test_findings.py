"""Findings: the verdicts on runs whose cause is known, and how often a verdict is wrong."""

import os
import random
import re

import harness
from harness import DATA, public, recorded
from pipeline_runs import write_run
from planted_jobs import LAYER_US, LAYERS, LOADER, write_job
from timelines import operator, span

STEP_US = LAYERS * LAYER_US


class Findings(harness.Case):
    def why(self, *arguments):
        report = self.report("why", *arguments)
        times = [row["time_ns"] for row in report["findings"]]
        self.assertEqual(times, sorted(times, reverse=True))
        for row in report["findings"][:1]:
            for key in ("cause", "rank", "name"):
                self.assertEqual(report["summary"][key], row[key])
        return report

    def assert_verdict(self, path, cause, rank, name=None, share=None):
        report = self.why(path)
        first = report["findings"][0]
        self.assertEqual((first["cause"], first["rank"]), (cause, rank), first["message"])
        if name is not None:
            self.assertIn(name, first["name"])
        if share is not None:
            self.assertAlmostEqual(first["share"], share, delta=0.01)
        return report

    def assert_names_nobody(self, report):
        self.assertEqual([row["message"] for row in report["findings"]
                          if row["rank"] is not None or row["cause"] == "slow_rank"], [])


class KnownCauses(Findings):
    def test_a_healthy_job(self):
        self.assert_names_nobody(self.why(recorded("ddp-healthy")))

    def test_every_loader_is_slow(self):
        self.assert_verdict(recorded("ddp-slow-loader"), "data", None, "DataLoader", 0.53)

    def test_one_loader_is_slow(self):
        report = self.assert_verdict(recorded("ddp-one-slow-loader"), "data", 2, "DataLoader")
        self.assertIn("Rank 2 spends 148 ms a step more than its peers in DataLoader",
                      report["summary"]["message"])

    def test_a_checkpoint(self):
        report = self.assert_verdict(recorded("ddp-checkpoint"), "checkpoint", 0,
                                     "save_checkpoint", 0.37)
        self.assertEqual(report["findings"][0]["step"], 3)
        self.assertIn("save_checkpoint (ddp.py:10)", report["summary"]["message"])
        self.assertIn("makes step 4 the long one", report["summary"]["message"])

    def test_a_slow_rank_under_fsdp(self):
        self.assert_verdict(recorded("fsdp-slow-rank"), "slow_rank", 1)

    def test_uneven_data_is_no_slow_rank(self):
        report = self.assert_verdict(recorded("fsdp-pipeline-uneven-data"), "uneven_microbatches",
                                     None)
        self.assert_names_nobody(report)
        data, = (row for row in report["findings"] if row["cause"] == "data")
        self.assertEqual(data["stage"], 0)
        self.assertIn("no span names it", data["message"])

    def test_get_batch_holds_up_a_pipeline(self):
        report = self.assert_verdict(recorded("megatron-get-batch"), "data", 0, "get_batch")
        self.assertNotIn("communication", [row["cause"] for row in report["findings"]])

    def test_a_hang_comes_first(self):
        report = self.assert_verdict(recorded("gpipe-hang"), "hang", 2)
        self.assertEqual([row["step"] for row in report["findings"]], [3])
        before = self.why(recorded("gpipe-hang"), "--step", 2)
        self.assertNotEqual(before["summary"]["cause"], "hang")

    def test_lost_kernels_make_no_other_stage_heavy(self):
        self.assertEqual(self.why(DATA / "cases/missing-kernels")["findings"], [])

    def test_jitter(self):
        self.assert_names_nobody(self.assert_verdict(DATA / "cases/jitter-only", "jitter", None))

    def test_a_late_recording_is_no_verdict(self):
        path = DATA / "cases/late-recording"
        report = self.why(path)
        self.assert_names_nobody(report)
        self.assertLess(sum(row["share"] for row in report["findings"]), 0.07)
        self.assertIn("Step 1 takes 17.0 s and is left out", self.rankline("why", path).stdout)

    def test_steps_that_overlap_give_the_busiest_stage(self):
        path = DATA / "cases/vllm-step-per-batch"
        report = self.assert_verdict(path, "stage_imbalance", 3, "SoftMax")
        self.assertIn("which they do not run", report["summary"]["message"])
        for key in ("window_ns", "bubble"):
            self.assertEqual(report["summary"][key], self.report("stats", path)["summary"][key])

    def test_nothing_is_predicted_for_steps_that_overlap(self):
        path = DATA / "cases/vllm-step-per-batch"
        for options in ((), ("--balance",), ("--step", "85", "--latency", "0")):
            self.assertIsNone(self.report("whatif", path, *options)["summary"]["predicted_ns"])
        self.assertIn("steps overlap",
                      self.rankline("whatif", path, "--max-bubble", "90%", status=1).stderr)

    def test_other_peoples_runs(self):
        for name, cause in [("kineto/no-workers", "data"), ("hta/nccl_parser_config", "host"),
                            ("kineto/worker0.1623212756351.pt.trace.json.gz", "host"),
                            ("hta/critical_path/alexnet", "allocator"),
                            ("xplane/tpu_4_chips.xplane.pb.gz", "copy"),
                            ("hta/ns_resolution_trace", None), ("hta/cpu_only", "communication")]:
            self.assertEqual(self.why(public(name))["summary"]["cause"], cause, name)

    def test_a_warm_up_makes_no_microbatch_uneven(self):
        causes = [row["cause"] for row in self.why(public("megascan"))["findings"]]
        self.assertEqual(causes[0], "stage_imbalance")
        self.assertNotIn("uneven_microbatches", causes)


class Reading(Findings):
    def job(self, ranks=4, steps=6, **planted):
        return write_job(self, "job", random.Random(1), ranks, steps, lambda: 1, **planted)

    def test_the_text_has_no_zeros_and_nothing_negative(self):
        for name in ("ddp-checkpoint", "megatron-get-batch", "straggler", "1f1b", "zbv"):
            text = self.rankline("why", recorded(name)).stdout
            self.assertIn("█", text)
            self.assertIsNone(re.search(r"(?<![\d.])0\.0%|-[\d.]+%|idle / busy", text), text)

    def test_missing_ranks_are_named(self):
        self.assertIn("Ranks 1, 3-5 of 8 are missing",
                      self.rankline("why", self.job(8), "--ranks", "0,2,6,7").stdout)

    def test_a_synchronisation_has_its_line(self):
        path = self.job(stall=lambda rank, step: ("cuda_runtime", "cudaStreamSynchronize", 2000))
        report = self.assert_verdict(path, "sync", None, "cudaStreamSynchronize")
        self.assertIn("at train_step (train.py:7)", report["summary"]["message"])

    def test_a_pipeline_that_cannot_be_replayed_still_has_its_slow_rank(self):
        run = write_run(self, lambda item: 1.5 if (item.stage, item.replica) == (2, 1) else 1,
                        lost=lambda item: item.batch < item.stage % 2)
        report = self.assert_verdict(run, "slow_rank", 5)
        self.assertIn("cannot be replayed", " ".join(report["notes"]))

    def test_a_blocked_send_is_followed_to_its_receiver(self):
        """Rank 1 runs 4 ms of Python after each forward, and only then takes its next input."""
        ranks, free, sent = ([], []), [0, 0], 0
        for batch in range(4):
            sent = max(free[0] + 1000, free[1]) + 10
            ranks[0].extend([span(f"Forward {batch}", free[0], sent + 1),
                             operator("aten::mm", free[0], free[0] + 995),
                             operator("c10d::send", free[0] + 996, free[0] + 1002),
                             span("gloo:send", free[0] + 1000, sent)])
            ranks[1].extend([span(f"Forward {batch}", free[1], sent + 900),
                             operator("c10d::recv_", free[1], free[1] + 4),
                             span("gloo:recv", free[1] + 2, sent),
                             operator("aten::mm", sent, sent + 900)])
            free = [sent + 2, sent + 4900]
        for rank, events in enumerate(ranks):
            self.write(f"job/rank{rank}.json", {
                "distributedInfo": {"backend": "gloo", "rank": rank, "world_size": 2},
                "traceEvents": events})
        report = self.assert_verdict(self.scratch / "job", "host", 1)
        self.assertNotIn("communication", [row["cause"] for row in report["findings"]])

    def test_gpus_that_take_turns(self):
        report = self.why(DATA / "cases/two-gpus-one-process")
        self.assertIn("The GPUs of one process take turns", report["summary"]["message"])

    def test_a_slow_host_is_named_as_one(self):
        report = self.why(self.job(12, slow=lambda rank: 1.3 if 4 <= rank < 8 else 1))
        self.assertEqual([row["cause"] for row in report["findings"]], ["slow_rank"])
        self.assertIn("all the ranks of node1", report["summary"]["message"])

    def test_exposed_communication_has_its_group_and_rate(self):
        report = self.why(DATA / "cases/late-recording")
        self.assertIn("all_reduce among 4 ranks (group 0): in a step, a rank makes 1 such call "
                      "and moves 4.00 KiB, at 1.95 MiB/s", report["summary"]["message"])

    def test_a_later_unusual_step_is_a_finding(self):
        path = self.job(stall=lambda rank, step: step == 3 and (
            "user_annotation", "compile_inner (dynamo_timed)", 5 * STEP_US))
        report = self.assert_verdict(path, "compile", None, "compile_inner", 5 / 11.1)
        self.assertEqual([row["step"] for row in report["findings"]], [3])

    def test_names_that_no_rule_knows_are_said_to_be(self):
        path = self.write("t.json", [{"ph": "X", "name": "toil", "pid": 1, "tid": 1, "ts": ts,
                                      "dur": 5} for ts in (1000, 1010)])
        self.assertIn("not understood", self.why(path)["summary"]["message"])


def draw_jitter(chance):
    size = chance.uniform(0.01, 0.08)
    return chance.choice([lambda: max(0.5, chance.gauss(1, size)),
                          lambda: 1 + chance.expovariate(1 / size),
                          lambda: 1.5 if chance.random() < size / 2 else 1])


def draw_cause(chance, ranks, steps):
    """The verdict's cause and rank, and how to plant them."""
    culprit, when = chance.randrange(ranks), chance.randrange(1, steps)
    size = chance.uniform(0.3, 0.8)
    turns = [chance.randrange(ranks) for _ in range(steps)]

    def stall(category, name, applies, length=size * STEP_US):
        return {"stall": lambda rank, step: applies(rank, step) and (category, name, length)}

    return chance.choice([
        ("slow_rank", [culprit], {"slow": lambda rank: 1 + size * (rank == culprit)}),
        ("data", [culprit], stall("user_annotation", LOADER, lambda rank, _: rank == culprit)),
        ("data", [None], stall("user_annotation", LOADER, lambda rank, _: True)),
        ("host", [culprit], stall("python_function", "log.py(3): note",
                                  lambda rank, _: rank == culprit)),
        ("host", [None], stall("cpu_op", "aten::nonzero", lambda rank, _: True)),
        ("allocator", [None], stall("cuda_runtime", "cudaFree", lambda rank, _: True)),
        ("checkpoint", [culprit], stall("python_function", "train.py(40): save_checkpoint",
                                        lambda *at: at == (culprit, when), size * steps * STEP_US)),
        ("gc", [None, *turns], stall("python_function", "Python GC",
                                     lambda rank, step: rank == turns[step])),
    ])


class Rates(Findings):
    """Each test prints its rate. RANKLINE_SEEDED_JOBS sets how many jobs it tries."""

    JOBS = int(os.environ.get("RANKLINE_SEEDED_JOBS", 100))

    def assert_rate(self, what, wrong, most):
        print(f"\n{what}: {len(wrong)} of {self.JOBS}")
        self.assertLessEqual(len(wrong), most * self.JOBS, wrong)

    def named(self, path):
        return [row["message"] for row in self.why(path)["findings"]
                if row["rank"] is not None or row["cause"] == "slow_rank"]

    def test_healthy_jobs(self):
        wrong = []
        for seed in range(self.JOBS):
            chance = random.Random(seed)
            path = write_job(self, str(seed), chance, chance.choice([2, 3, 4, 8, 16, 32]),
                             chance.choice([1, 2, 3, 5, 10]), draw_jitter(chance))
            wrong += [(seed, message) for message in self.named(path)[:1]]
        self.assert_rate("healthy jobs in which a rank is named", wrong, 0.01)

    def test_jobs_with_one_cause(self):
        wrong, innocent = [], []
        for seed in range(self.JOBS):
            chance = random.Random(seed)
            ranks, steps = chance.choice([2, 4, 8, 16]), chance.choice([3, 5, 10])
            cause, culprits, planted = draw_cause(chance, ranks, steps)
            path = write_job(self, str(seed), chance, ranks, steps, draw_jitter(chance), **planted)
            report = self.why(path)
            summary = report["summary"]
            if summary["cause"] != cause or summary["rank"] not in culprits:
                wrong.append((seed, cause, summary["message"]))
            innocent += [(seed, row["message"]) for row in report["findings"]
                         if row["rank"] not in (None, *culprits)][:1]
        self.assert_rate("jobs with a cause in which another rank is named", innocent, 0.01)
        self.assert_rate("planted causes that are not the verdict", wrong, 0.05)

    def pipeline(self, chance, slow_rank):
        """Microbatches have lengths of their own, alike on every stage, and items jitter."""
        spread, jitter, lengths = chance.uniform(0, 0.5), draw_jitter(chance), {}

        def factor(item):
            length = lengths.setdefault((item.step, item.replica, item.batch),
                                        chance.uniform(1 - spread, 1 + spread))
            return length * jitter() * (1.6 if 2 * item.stage + item.replica == slow_rank else 1)
        return write_run(self, factor, steps=chance.choice([1, 2, 4]))

    def test_healthy_pipelines(self):
        wrong = []
        for seed in range(self.JOBS):
            wrong += [(seed, message)
                      for message in self.named(self.pipeline(random.Random(seed), None))[:1]]
        self.assert_rate("healthy pipelines in which a rank is named", wrong, 0.01)

    def test_pipelines_with_a_slow_rank(self):
        wrong = []
        for seed in range(self.JOBS):
            findings = self.why(self.pipeline(random.Random(seed), seed % 8))["findings"]
            if [row["rank"] for row in findings if row["cause"] == "slow_rank"] != [seed % 8]:
                wrong.append((seed, findings[0]["message"]))
        self.assert_rate("slow ranks of pipelines that are not named", wrong, 0.05)


if __name__ == "__main__":
    harness.main()
