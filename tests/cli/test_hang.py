"""Who hung the job, from traces, flight-recorder dumps and logs."""

import shutil

import harness
from harness import recorded


class Case(harness.Case):
    def assert_verdict(self, path, verdict, culprits):
        report = self.report("hang", path)
        self.assertEqual((report["summary"]["verdict"], [row["rank"] for row in report["suspects"]]),
                         (verdict, culprits), report["summary"]["message"])
        return report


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

    def test_slow_jobs_are_not_hung(self):
        for name in ("1f1b", "straggler", "ddp-checkpoint", "ddp-one-slow-loader", "forward-only"):
            with self.subTest(name):
                self.assert_verdict(recorded(name), "none", [])


if __name__ == "__main__":
    harness.main()
