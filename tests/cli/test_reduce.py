"""Summaries give the answers of their traces, however they were made, and name what they lack."""

import json
import os
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import harness

REPORTS = ("stats", "items", "ops", "kernels", "comms", "memory", "why", "hang", "tree", "whatif")
STORED = harness.DATA / "summaries"


def every_run():
    for folder in (harness.SAMPLES, *(harness.DATA / name
                                      for name in ("recorded", "recorded/hangs", "cases"))):
        yield from (path for path in sorted(folder.iterdir())
                    if path.suffix not in (".md", ".tsv", ".txt") and path.name != "hangs")


def task(number, count):
    return {"SLURM_STEP_ID": "0", "SLURM_PROCID": str(number), "SLURM_NTASKS": str(count)}


class Case(harness.Case):
    def setUp(self):
        super().setUp()
        self.env = {name: value for name, value in self.env.items() if "SLURM" not in name}
        self.reduced = self.scratch / "reduced"

    def copy(self, name):
        return shutil.copytree(harness.recorded(name), self.scratch / "traces")

    def reduce(self, traces, *options, variables=None, output=None):
        return self.report("reduce", traces, "-o", output or self.reduced, *options,
                           env={**self.env, **(variables or {})})["summary"]

    def outcome(self, *arguments):
        done = subprocess.run([harness.RANKLINE, *map(str, arguments)], capture_output=True,
                              env=self.env, timeout=300)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def assert_same(self, traces, reports=REPORTS, *options, reduced=None):
        for report in reports:
            self.assertEqual(self.outcome(report, reduced or self.reduced, "--json", *options),
                             self.outcome(report, traces, "--json", *options), (report, traces))

    def problems(self):
        return "\n".join(f"{problem['file']}: {problem['message']}"
                         for problem in self.report("stats", self.reduced)["problems"])

    def summary_of(self, word):
        return next(self.reduced.glob(f"*{word}*.summary"))


class SameAnswers(Case):
    def check_all(self, runs):
        """Each run is shared out among a different number of tasks, which end in reverse."""
        def check(numbered):
            index, traces = numbered
            output, count = self.scratch / str(index), index % 3 + 1
            if self.outcome("stats", traces)[0] != 0:
                self.assertNotEqual(self.outcome("reduce", traces, "-o", output)[0] or
                                    self.outcome("stats", output)[0], 0, traces)
                return 0
            for number in reversed(range(count)):
                self.reduce(traces, variables=task(number, count), output=output)
            self.assert_same(traces, reduced=output)
            return 1
        with ThreadPoolExecutor(2) as pool:
            self.assertGreater(sum(pool.map(check, enumerate(runs))), len(runs) // 2)

    def test_every_sample_and_case(self):
        self.check_all(list(every_run()))

    def test_damaged_traces_keep_their_problems(self):
        self.check_all(sorted((harness.DATA / "damaged").glob("*.json*")))

    def test_other_peoples_traces(self):
        self.check_all([harness.public(name) for name in
                        ("ascend-two-ranks", "llama-tp2", "megascan", "param/dlrm_kineto")])

    def test_choices_of_ranks_steps_and_times(self):
        traces, _ = self.gpu_pipeline("--dp", 2, "--slow-rank", 3, "--skew-ms", 0, 40)
        self.reduce(traces)
        for options in (("--ranks", "1,3"), ("--step", 11), ("--from", "0.1s", "--until", "0.5s")):
            self.assert_same(traces, ("stats", "why", "comms", "ops", "tree"), *options)

    def test_plans(self):
        self.reduce(harness.recorded("layers"))
        self.assert_same(harness.recorded("layers"), ("plan",))

    def test_step_folders_that_restart_their_clock(self):
        for step in (1, 2):
            shutil.copytree(harness.recorded("1f1b"), self.scratch / "traces" / f"iteration_{step}")
        self.reduce(self.scratch / "traces")
        self.assert_same(self.scratch / "traces")

    def test_an_archive_is_read_again_for_its_spans(self):
        for mode, name in (("w", "run.tar"), ("w:gz", "run.tar.gz")):
            with tarfile.open(self.scratch / name, mode) as archive:
                archive.add(harness.recorded("1f1b"), "run")
            if "unpack it first" in self.outcome("stats", self.scratch / name)[2]:
                self.skipTest("built without libarchive")
            self.reduce(self.scratch / name)
            self.assert_same(self.scratch / name, ("stats", "tree"), "--until", "100ms")

    def test_nodes_with_disks_of_their_own(self):
        traces = self.copy("1f1b")
        for node in range(3):
            (self.scratch / f"disk{node}").mkdir()
        for index, file in enumerate(sorted(traces.iterdir())):
            shutil.copy(file, self.scratch / f"disk{index % 2}")
        for node in range(3):
            self.reduce(self.scratch / f"disk{node}", "--local", variables={
                "SLURM_STEP_ID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": str(node),
                "SLURM_NNODES": "3", "SLURMD_NODENAME": f"n{node}"})
        self.assertEqual(self.report("stats", self.reduced)["ranks"],
                         self.report("stats", traces)["ranks"])
        self.assertEqual(self.problems(), "")
        (self.reduced / "n1.summary-index").unlink()
        self.assertIn("only 2 of the 3 nodes, and none of node 1", self.problems())

    def test_a_batch_script_does_it_all(self):
        done = self.reduce(harness.recorded("1f1b"),
                           variables={"SLURM_PROCID": "0", "SLURM_NTASKS": "2"})
        self.assertEqual(done["reduced"], 4)


class WhatIsMissing(Case):
    def setUp(self):
        super().setUp()
        self.traces = self.copy("1f1b")
        self.reduce(self.traces)

    def ranks(self):
        return [row["rank"] for row in self.report("stats", self.reduced)["ranks"]]

    def test_a_bad_summary_is_named_and_made_again(self):
        summary = self.summary_of("rank2")
        whole = summary.read_bytes()
        middle = len(whole) // 2
        for content, cause in ((None, "is missing"), (b"{}", "is damaged, or is not a summary"),
                               (whole[:middle], "is cut short"),
                               (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:],
                                "its checksum is wrong"),
                               (whole.replace(b"summary 1", b"summary 9", 1), "of version 9"),
                               (self.summary_of("rank1").read_bytes(), "to another trace")):
            with self.subTest(cause):
                summary.unlink()
                if content is not None:
                    summary.write_bytes(content)
                self.assertRegex(self.problems(), f"rank2.*{summary.name}.*{cause}")
                self.assertEqual(self.ranks(), [0, 1, 3])
                self.assertNotEqual(self.outcome("stats", self.reduced, "--strict")[0], 0)
                done = self.reduce(self.traces)
                self.assertEqual((done["reduced"], done["done_before"]), (1, 3))
                self.assertEqual(summary.read_bytes(), whole)

    def test_without_its_index_the_rest_opens(self):
        index = self.reduced / "run.summary-index"
        for harm in (lambda: index.write_bytes(index.read_bytes()[:-9]), index.unlink):
            harm()
            self.assertIn("a summary may be missing unnoticed", self.problems())
            self.assertEqual(self.ranks(), [0, 1, 2, 3])

    def test_only_what_is_new_is_done_again(self):
        self.assertEqual(self.reduce(self.traces)["reduced"], 0)
        os.utime(next(self.traces.glob("rank1*")))
        self.assertEqual(self.reduce(self.traces)["reduced"], 1)
        self.assertEqual(self.reduce(self.traces, "--rule", "misc=^aten::mm$")["reduced"], 4)
        self.assertIn("made with --rule", self.rankline("stats", self.reduced).stderr)

    def test_a_trace_that_was_taken_away_is_left_out(self):
        next(self.traces.glob("rank3*")).unlink()
        self.reduce(self.traces)
        self.assertEqual(self.ranks(), [0, 1, 2])
        self.assertIn("did not find are left out: 1", self.rankline("stats", self.reduced).stderr)

    def test_traces_that_were_overwritten_are_noted(self):
        def stale(folder=self.reduced, **options):
            notes = self.report("why", folder, **options)["notes"]
            return [note for note in notes if "out of date" in note]

        def overwrite(source, traces=self.traces):
            traces.mkdir(parents=True, exist_ok=True)
            for rank, file in enumerate(sorted(harness.recorded(source).iterdir())):
                shutil.copyfile(file, traces / f"rank{rank}_trace.json.gz")
        overwrite("1f1b")
        self.assertEqual(stale(), [], "the same traces, copied back")
        local = self.scratch / "local"
        self.reduce(self.traces, "--local", output=local)
        overwrite("straggler")
        self.assertRegex("\n".join(stale()), r"\A.*rank0_trace.json.gz has changed.* again\Z")
        self.assertEqual(stale(local), [], "the path may be of another node's disk")
        self.rankline("reduce", "traces", "-o", self.reduced, cwd=self.scratch)
        self.assertEqual(stale(), [])
        elsewhere = self.scratch / "elsewhere"
        overwrite("1f1b", elsewhere / "traces")
        shutil.rmtree(self.traces)
        self.assertEqual(stale(cwd=elsewhere), [], "another run with the same short path")

    def test_only_spans_need_the_traces(self):
        before = [self.outcome(report, self.traces, "--json") for report in REPORTS]
        shutil.rmtree(self.traces)
        self.assertEqual([self.outcome(report, self.reduced, "--json") for report in REPORTS],
                         before)
        self.assertRegex(self.rankline("tree", self.reduced, "--until", "10ms", status=1).stderr,
                         r"rank\d_trace.json.gz: .*No such file")

    def test_no_choice_of_another_run_is_ignored_in_silence(self):
        for option, status in (("--pp-size", 0), ("--vpp-size", 0), ("--run", 1), ("--pattern", 1)):
            self.assertIn(option,
                          self.rankline("stats", self.reduced, option, 8, status=status).stderr)

    def test_an_output_that_cannot_be_written(self):
        file = self.write("file", "")
        self.assertIn("cannot be made a folder",
                      self.rankline("reduce", self.traces, "-o", file / "in", status=1).stderr)


class Stored(Case):
    def test_version_1_still_opens(self):
        """Of a synthetic job: make-gpu-pipeline --pp=2 --dp=2 --microbatches=2 --slow-rank=3."""
        truth = json.loads((STORED / "truth.json").read_text())
        stats = self.report("stats", STORED / "1")
        self.assertEqual(stats["problems"], [])
        self.assertEqual([row["busy_ns"] for row in stats["ranks"]], truth["busy_ns"])
        self.assertEqual(self.report("why", STORED / "1")["summary"]["rank"], 3)
        for report, table, word in (("kernels", "kernels", "gemm"), ("tree", "tree", "aten::mm"),
                                    ("comms", "comms", "all_reduce")):
            self.assertIn(word, json.dumps(self.report(report, STORED / "1")[table]))

    def test_an_export_says_what_it_cannot_tell(self):
        traces, _ = self.gpu_pipeline()
        for level in ("pipeline", "full"):
            export = self.scratch / f"{level}.json"
            self.rankline("export", traces, "--level", level, "-o", export)
            for report in ("kernels", "ops", "tree", "memory"):
                text = " ".join(self.rankline(report, export).stdout.split())
                self.assertEqual("holds only work items and calls" in text, level == "pipeline")
        self.rankline("export", harness.recorded("hang"), "-o", export)
        self.assertIn("does not keep which calls were unfinished",
                      self.report("hang", export)["summary"]["message"])


if __name__ == "__main__":
    harness.main()
