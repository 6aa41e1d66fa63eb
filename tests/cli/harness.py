"""What every end-to-end test shares: the program, the traces and a scratch folder."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ.get("RANKLINE_SOURCE", Path(__file__).resolve().parents[2]))
RANKLINE = os.environ.get("RANKLINE", str(SOURCE / "build" / "rankline"))
SAMPLES = SOURCE / "samples"
DATA = SOURCE / "tests" / "data"
MS = 1_000_000


def recorded(name):
    """A recorded run, whether it ships as a sample or only with the tests."""
    sample = SAMPLES / name
    return sample if sample.exists() else DATA / "recorded" / name


def public(name):
    """Other people's traces are not part of the project; tests of them skip when absent."""
    traces = os.environ.get("RANKLINE_TRACES")
    if not traces:
        raise unittest.SkipTest("RANKLINE_TRACES is not set")
    return Path(traces) / "public" / name


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.env = {**os.environ, "XDG_CONFIG_HOME": str(self.scratch / "config"),
                    "LC_ALL": "C.UTF-8"}
        for name in ("NO_COLOR", "COLUMNS", "LINES"):
            self.env.pop(name, None)

    def rankline(self, *arguments, status=0, stdin=b"", **options):
        """Run the program and check its exit status. Output comes back as text."""
        done = subprocess.run([RANKLINE, *map(str, arguments)], input=stdin, capture_output=True,
                              **{"env": self.env, "timeout": 300, **options})
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        self.assertEqual(done.returncode, status, f"{arguments}\n{done.stderr}")
        return done

    def report(self, *arguments, **options):
        """Run a command with --json and parse what it prints."""
        return json.loads(self.rankline(*arguments, "--json", **options).stdout)

    def write(self, name, content):
        """Put bytes, text or a JSON value in the scratch folder."""
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, (bytes, str)):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def gpu_pipeline(self, *options, name="gpu"):
        """Write a synthetic GPU job; return its folder and its true figures."""
        folder = self.scratch / name
        tool = SOURCE / "tests" / "tools" / "make-gpu-pipeline"
        truth = subprocess.check_output([sys.executable, tool, folder, *map(str, options)])
        return folder, json.loads(truth)


def main():
    """Run the calling file's tests, and end with the line that the test summary adds up."""
    result = unittest.main(exit=False, verbosity=2).result
    failed = len(result.failures) + len(result.errors)
    skipped = len(result.skipped)
    print(f"{max(0, result.testsRun - failed - skipped)} passed, {failed} failed, "
          f"{skipped} skipped")
    sys.exit(not result.wasSuccessful())
