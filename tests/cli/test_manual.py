"""The manual's examples run, and it names every field of the JSON."""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

import harness

MANUAL = harness.SOURCE / "man" / "rankline.1"


def section(name):
    return re.search(rf"^\.Sh {name}\n(.*?)^\.Sh ", MANUAL.read_text(), re.M | re.S).group(1)


def displays():
    found = re.findall(r"^\.Bd .*?\n(.*?)^\.Ed", section("EXAMPLES"), re.M | re.S)
    return [text.replace("\\e", "\\") for text in found]


class Manual(harness.Case):
    def shell(self, script, **variables):
        path = f"{Path(harness.RANKLINE).resolve().parent}:{os.environ['PATH']}"
        done = subprocess.run(["sh", "-e", "-c", script], cwd=self.scratch, capture_output=True,
                              env={**self.env, "PATH": path, **variables}, text=True)
        self.assertEqual(done.returncode, 0, f"{script}\n{done.stderr}")

    @unittest.skipUnless(shutil.which("mandoc"), "mandoc is not installed")
    def test_lint(self):
        done = subprocess.run(["mandoc", "-Tlint", MANUAL], capture_output=True, text=True)
        # Whether other pages are found depends on what is installed here.
        self.assertEqual([line for line in done.stdout.splitlines()
                          if "referenced manual not found" not in line], [])

    def test_examples_run(self):
        os.symlink(harness.SAMPLES.resolve(), self.scratch / "samples")
        probe = subprocess.run([harness.RANKLINE, "export", harness.recorded("et-pair"), "--to",
                                "chakra", "-o", self.scratch / "probe"], capture_output=True)
        examples = [line for text in displays() if text.startswith("$ ")
                    for line in re.split(r"^\$ ", text, flags=re.M)[1:]]
        self.assertGreater(len(examples), 15)
        for example in examples:
            if "--to chakra" not in example or b"protobuf-c" not in probe.stderr:
                with self.subTest(example):
                    self.shell(example)

    def test_job_array_runs(self):
        script, = [text for text in displays() if "#SBATCH" in text]
        os.symlink(harness.recorded("1f1b").resolve(), self.scratch / "traces")
        self.shell(script, SLURM_ARRAY_TASK_ID="0")
        self.assertEqual(self.report("stats", self.scratch / "reduced")["summary"]["bubble"],
                         self.report("stats", self.scratch / "traces")["summary"]["bubble"])

    def test_every_json_field_is_named(self):
        gpu, _ = self.gpu_pipeline("--dp", 2)
        run = harness.recorded("1f1b")
        words = set(re.findall(r"\w+", section("JSON")))
        for arguments in (["stats", run, "--flops", "1e12", "--peak-tflops", "1"], ["items", run],
                          ["ops", run, "--by-rank"], ["kernels", gpu], ["comms", gpu, "--by-rank"],
                          ["why", gpu], ["whatif", run], ["diff", gpu, gpu], ["simulate", "1f1b"],
                          ["simulate", "all"], ["memory", harness.recorded("memory-1f1b")],
                          ["plan", run, "--layers-now", "2,2,2,2"],
                          ["tree", gpu], ["diff", gpu, "--ranks", "0,1"],
                          ["link", harness.recorded("et-pair"), "-o", self.scratch / "linked"]):
            report = self.report(*arguments)
            fields = {*report, *report["summary"]}
            for rows in report.values():
                if isinstance(rows, list) and rows and isinstance(rows[0], dict):
                    fields.update(rows[0])
            self.assertEqual(fields - words, set(), arguments[0])


harness.main()
