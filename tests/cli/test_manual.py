"""The examples of the manual and the README run and print what they show, and the manual names
every field of the JSON."""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

import harness

MAN = harness.SOURCE / "man"
PAGES = sorted(MAN.glob("*.[1-9]"))


def displays(page):
    found = re.findall(r"^\.Bd .*?\n(.*?)^\.Ed", page.read_text(), re.M | re.S)
    return [text.replace("\\&", "").replace("\\e", "\\") for text in found]


def examples(blocks):
    """Each command after a "$ ", with the output that is shown for it."""
    return [found for text in blocks
            for found in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)]


class Manual(harness.Case):
    def shell(self, script):
        path = f"{Path(harness.RANKLINE).resolve().parent}:{os.environ['PATH']}"
        done = subprocess.run(["sh", "-e", "-c", script], cwd=self.scratch, capture_output=True,
                              env={**self.env, "PATH": path}, encoding="utf-8")
        self.assertEqual(done.returncode, 0, f"{script}\n{done.stderr}")
        return done.stdout

    def run_examples(self, found):
        """Lines may be wrapped anywhere, and a line of "..." stands for any output."""
        os.symlink(harness.SAMPLES.resolve(), self.scratch / "samples")
        for command, shown in found:
            with self.subTest(command):
                printed = self.shell(command)
                parts = ["".join(rf"\s*{re.escape(word)}(?!\S)" for word in part.split())
                         for part in re.split(r"^\.\.\.$", shown or "...", flags=re.M)]
                self.assertTrue(re.fullmatch(".*".join(parts) + r"\s*", printed, re.S),
                                f"it is shown to print\n{shown}\nbut prints\n{printed}")

    @unittest.skipUnless(shutil.which("mandoc"), "mandoc is not installed")
    def test_lint(self):
        done = subprocess.run(["mandoc", "-Tlint", *PAGES], capture_output=True, text=True)
        # Whether other pages are found depends on what is installed here.
        self.assertEqual([line for line in done.stdout.splitlines()
                          if "referenced manual not found" not in line], [])

    def test_every_page_is_reached_and_every_reference_leads_to_one(self):
        def references(page):
            return {MAN / f"{name}.{section}" for name, section
                    in re.findall(r"Xr (rankline\S*) (\d)", page.read_text())}
        self.assertEqual(references(MAN / "rankline.1") | {MAN / "rankline.1"}, set(PAGES))
        for page in PAGES:
            self.assertLessEqual(references(page), set(PAGES), page)

    def test_examples_run(self):
        probe = subprocess.run([harness.RANKLINE, "export", harness.recorded("et-pair"), "--to",
                                "chakra", "-o", self.scratch / "probe"], capture_output=True)
        found = examples(text for page in PAGES for text in displays(page))
        self.assertGreater(len(found), 15)
        self.assertGreater(sum(shown != "" for _, shown in found), 3)
        self.run_examples([(command, shown) for command, shown in found
                           if "--to chakra" not in command or b"protobuf-c" not in probe.stderr])

    def test_the_readmes_examples_run(self):
        readme = (harness.SOURCE / "README.md").read_text(encoding="utf-8")
        found = examples(re.findall(r"^```console\n(.*?)^```", readme, re.M | re.S))
        self.assertGreater(sum(shown != "" for _, shown in found), 2)
        self.run_examples(found)

    def test_every_json_field_is_named_under_its_command(self):
        gpu, _ = self.gpu_pipeline("--dp", 2)
        run = harness.recorded("1f1b")
        common, *rest = re.split(r"^\.Ss (\w+)$", (MAN / "rankline-json.5").read_text(), flags=re.M)
        sections = dict(zip(rest[::2], rest[1::2]))
        for arguments in (["stats", run, "--flops", "1e12", "--peak-tflops", "1"], ["items", run],
                          ["ops", run, "--by-rank"], ["kernels", gpu], ["comms", gpu, "--by-rank"],
                          ["why", gpu], ["whatif", run], ["diff", gpu, gpu], ["simulate", "1f1b"],
                          ["simulate", "all"], ["memory", harness.recorded("memory-1f1b")],
                          ["plan", run, "--layers-now", "2,2,2,2"],
                          ["whatif", harness.recorded("layers"), "--layers", "5,5,5,1"],
                          ["whatif", harness.recorded("ddp-healthy"), "--scale", "rank:0=0.5"],
                          ["tree", gpu], ["diff", gpu, "--ranks", "0,1"],
                          ["hang", harness.recorded("hang")],
                          ["export", run, "-o", self.scratch / "out.json"],
                          ["reduce", run, "-o", self.scratch / "reduced"],
                          ["link", harness.recorded("et-pair"), "-o", self.scratch / "linked"]):
            own = sections[arguments[0]]
            borrowed = [sections.get(name, "") for name in re.findall(r"^\.Cm (\w+)", own, re.M)]
            words = set(re.findall(r"\w+", " ".join([common, own, *borrowed])))
            report = self.report(*arguments)
            fields = {*report, *report["summary"]}
            for rows in report.values():
                if isinstance(rows, list) and rows and isinstance(rows[0], dict):
                    fields.update(rows[0])
            self.assertEqual(fields - words, set(), arguments[0])


harness.main()
