"""Recognition of real recordings, against figures that rankline did not produce."""

import gzip
import json
import re

import harness
from harness import MS

# Step 2 of each run: the window in milliseconds and each rank's bubble in percent, from the time
# inside the recording script's own sleeps.
TRUTH = {
    "1f1b": (3362.0, [28.4, 28.5, 28.5, 28.4]),
    "1f1b-runtime": (3355.9, [28.3, 28.2, 28.2, 28.1]),
    "1f1b-unlabelled": (3395.9, [29.0, 29.1, 28.4, 28.7]),
    "gpipe": (3355.1, [28.3, 28.3, 28.0, 28.3]),
    "interleaved": (5804.8, [16.9, 16.9, 16.9, 17.0]),
    "zbv": (5198.6, [7.3, 7.4, 7.5, 7.5]),
    "dualpipev": (5479.0, [12.1, 12.2, 12.0, 12.0]),
    "straggler": (4411.4, [45.5, 45.5, 18.3, 45.4]),
    "pp2-dp2": (2753.7, [12.6, 12.6, 12.4, 12.6]),
    "et-pair": (1522.5, [21.0, 21.0]),
}


def identities(report):
    return [(row["rank"], row["step"], row["kind"], row["microbatch"]) for row in report["items"]]


class Recorded(harness.Case):
    def without_labels(self, name):
        for path in harness.recorded(name).iterdir():
            trace = json.loads(gzip.decompress(path.read_bytes()))
            trace["traceEvents"] = [event for event in trace["traceEvents"]
                                    if not re.match(r"PP:|(For|Back)ward \d", event["name"])]
            self.write(f"{name}/{path.stem}", trace)
        return self.scratch / name

    def assert_true_bubble(self, report, name):
        window_ms, bubbles = TRUTH[name]
        self.assertAlmostEqual(report["summary"]["window_ns"] / MS / window_ms, 1, delta=0.005)
        self.assertEqual(len(report["ranks"]), len(bubbles))
        for row in report["ranks"]:
            self.assertAlmostEqual(100 * row["bubble"], bubbles[row["rank"]], delta=1)

    def test_every_run_gives_its_true_bubble(self):
        for name in TRUTH:
            with self.subTest(name):
                report = self.report("stats", harness.recorded(name), "--step", 2)
                self.assert_true_bubble(report, name)
                self.assertEqual(report["summary"]["busy_from"],
                                 "inferred" if name == "1f1b-unlabelled" else "labels")
                self.assertEqual(report["problems"], [])

    def test_inference_finds_what_the_labels_say(self):
        for name in ("1f1b", "1f1b-runtime", "gpipe", "pp2-dp2", "straggler"):
            with self.subTest(name):
                folder = self.without_labels(name)
                self.assertEqual(sorted(identities(self.report("items", folder))),
                                 sorted(identities(self.report("items", harness.recorded(name)))))
                self.assert_true_bubble(self.report("stats", folder, "--step", 2), name)

    def test_stages_in_a_v_get_no_numbers_without_labels(self):
        for name in ("zbv", "dualpipev"):
            with self.subTest(name):
                report = self.report("items", self.without_labels(name))
                self.assertEqual({row["kind"] for row in report["items"]}, {"F", "B"})
                self.assertEqual({row["microbatch"] for row in report["items"]}, {None})
                self.assertIn("no microbatch numbers", str(report["notes"]))
                self.assertNotIn("come from the order", str(report["notes"]))

    def test_an_interleaved_run_without_labels_keeps_its_bubble_and_any_rank_shows_it(self):
        folder = self.without_labels("interleaved")
        self.assert_true_bubble(self.report("stats", folder, "--step", 2), "interleaved")
        for rank in range(4):
            found, labelled = ([row["microbatch"] for row in
                                self.report("items", path, "--ranks", rank)["items"]]
                               for path in (folder, harness.recorded("interleaved")))
            self.assertIn(found, (labelled, [None] * len(labelled)))


class Public(harness.Case):
    def test_production_jobs(self):
        for name, spans, bubble, by_stage in (
                ("ST", 6784, 51.58, [58.29, 58.22, 58.02, 31.80]),
                ("SE", 112312, 43.34, [54.63, 32.06])):
            report = self.report("stats", harness.public(f"straggler/timeline-{name}.json.gz"))
            self.assertEqual(report["summary"]["spans"], spans)
            self.assertAlmostEqual(100 * report["summary"]["bubble"], bubble, delta=0.01)
            for stage, expected in enumerate(by_stage):
                rows = [row["bubble"] for row in report["ranks"] if row["pp_rank"] == stage]
                self.assertAlmostEqual(100 * sum(rows) / len(rows), expected, delta=0.01)

    def test_a_backward_label_owns_the_kernels_of_another_thread(self):
        items = self.report("items", harness.public("hta/nccl_parser_config"))["items"]
        lengths = [(row["end_ns"] - row["start_ns"]) / MS for row in items if row["kind"] == "B"]
        self.assertEqual([round(length, 1) for length in lengths], [85.3, 83.8, 89.4])

    def test_all_to_all_is_no_pipeline(self):
        report = self.report("stats", harness.public("param/dlrm_kineto"), "--window", "own")
        self.assertEqual(report["summary"]["busy_from"], "kernels")
        self.assertEqual([row["busy_ns"] for row in report["ranks"]],
                         [1000 * us for us in (1034, 1246, 1068, 1240, 1126, 1041, 1051, 1059)])

    def test_other_devices_and_older_profilers_rest_on_kernels(self):
        for name in ("hta/amd_trace", "hta/mtia_inference_trace", "ascend",
                     "kineto/worker0.1623212756351.pt.trace.json.gz",
                     "tracelens/inference/vllm_decode_full", "tracelens/mi210"):
            with self.subTest(name):
                report = self.report("stats", harness.public(name))
                self.assertEqual(report["summary"]["busy_from"], "kernels")
                self.assertTrue(0 < report["summary"]["bubble"] < 1)
                self.assertEqual(report["problems"], [])


if __name__ == "__main__":
    harness.main()
