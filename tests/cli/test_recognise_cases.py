"""Traces modelled on what today's frameworks write, against the items that they were made from."""

import csv

import harness
from harness import MS

CASES = harness.DATA / "cases"

# The window in milliseconds and the bubble in percent.
FIGURES = {
    "whole-step-graph": (826.6, 29.3),
    "whole-step-graph-slow-rank": (516.2, 39.9),
    "megatron-interleaved": (362.9, 19.2),
    "megatron-interleaved-batched": (366.3, 20.0),
    "megatron-nccl2": (363.2, 19.3),
    "nanotron-nccl2": (418.3, 30.1),
    "ring-attention-old-nccl": (413.6, 29.3),
    "layer-graphs-old-nccl": (429.5, 29.3),
    "layer-graphs-rccl": (429.5, 29.3),
    "megatron-combined": (1728.0, 16.7),
    "megatron-multi-token": (446.3, 32.7),
    "gpipe-loss": (417.0, 29.9),
}


def truth_of(name):
    with open(CASES / f"{name}.truth.tsv", encoding="ascii") as file:
        return list(csv.DictReader(file, delimiter="\t"))


class Synthetic(harness.Case):
    def assert_items(self, name, keys):
        found = sorted(self.report("items", CASES / name)["items"],
                       key=lambda row: (row["rank"], row["start_ns"]))
        truth = truth_of(name)
        self.assertEqual([[str(row[key]) for key in keys] for row in found],
                         [[item[key] for key in keys] for item in truth])
        for row, item in zip(found, truth):
            self.assertAlmostEqual(row["end_ns"] - row["start_ns"], int(item["length_ns"]),
                                   delta=20_000)

    def test_every_item_and_figure(self):
        for name, (window_ms, bubble) in FIGURES.items():
            with self.subTest(name):
                self.assert_items(name, ("rank", "step", "stage", "kind", "microbatch"))
                report = self.report("stats", CASES / name)
                self.assertAlmostEqual(report["summary"]["window_ns"] / MS, window_ms, delta=0.1)
                self.assertAlmostEqual(100 * report["summary"]["bubble"], bubble, delta=0.1)
                self.assertEqual({row["clock_offset_ns"] for row in report["ranks"]}, {0})
                self.assertEqual(report["problems"], [])
                self.assertIsNotNone(self.report("why", CASES / name)["summary"]["cause"])

    def test_a_server_that_makes_each_batch_a_step(self):
        self.assert_items("vllm-step-per-batch", ("rank", "stage", "kind"))
        summary = self.report("stats", CASES / "vllm-step-per-batch")["summary"]
        self.assertAlmostEqual(summary["window_ns"] / MS, 260.3, delta=0.1)
        self.assertAlmostEqual(100 * summary["bubble"], 23.6, delta=0.1)

    def test_a_graph_shows_its_slow_rank_and_says_how_to_record_more(self):
        report = self.report("why", CASES / "whole-step-graph-slow-rank")
        self.assertEqual((report["summary"]["cause"], report["summary"]["rank"]), ("slow_rank", 2))
        self.assertIn("disable_cuda_graphs", str(report["notes"]))

    def test_ring_attention_without_a_pipeline(self):
        report = self.report("stats", CASES / "ring-attention-no-pipeline")
        self.assertEqual(report["summary"]["busy_from"], "kernels")
        for row in report["ranks"]:
            self.assertAlmostEqual(row["exposed_collective_ns"] / row["window_ns"], 0.217, places=3)

    def test_a_runaway_kernel_is_a_problem_and_changes_no_figure(self):
        report = self.report("stats", CASES / "runaway-kernel")
        self.assertEqual([row["kind"] for row in report["problems"]], ["runaway_kernel"])
        self.assertEqual([row["pp_rank"] for row in report["ranks"]], [0, 1])
        self.assertAlmostEqual(report["summary"]["bubble"], 0.203, places=3)

    def test_all_but_three_of_the_libraries_kernels_communicate(self):
        row, = self.report("kernels", CASES / "kernel-names.json")["ranks"]
        self.assertEqual((row["compute_ns"], row["collective_ns"] + row["p2p_ns"]),
                         (3 * MS, 18 * MS))


class Recorded(harness.Case):
    def assert_bubbles(self, report, bubbles):
        for row, bubble in zip(report["ranks"], bubbles, strict=True):
            self.assertAlmostEqual(100 * row["bubble"], bubble, delta=1)

    def test_backwards_in_reverse(self):
        folder = harness.recorded("gpipe-reversed")
        for rank in range(4):
            items = self.report("items", folder, "--ranks", rank, "--step", 3)["items"]
            self.assertEqual([f"{row['kind']}{row['microbatch']}" for row in items],
                             "F0 F1 F2 F3 F4 F5 B5 B4 B3 B2 B1 B0".split())
        self.assert_bubbles(self.report("stats", folder), (38.9, 48.1, 44.0, 47.2))

    def test_the_step_of_a_hang_is_shown_whole(self):
        report = self.report("items", harness.recorded("gpipe-hang"), "--step", 3)
        self.assertEqual([(row["rank"], row["kind"], row["microbatch"]) for row in report["items"]],
                         [(rank, "F", batch) for rank, count in enumerate((6, 5, 3, 3))
                          for batch in range(count)])
        self.assertNotIn("more forwards", str(report["notes"]))

    def test_forwards_alone_in_steps_that_overlap(self):
        report = self.report("stats", harness.recorded("forward-only"))
        self.assertAlmostEqual(report["summary"]["window_ns"] / MS / 2228.7, 1, delta=0.005)
        self.assert_bubbles(report, (41.1, 44.2, 39.4, 50.2))


class Public(harness.Case):
    def test_tensor_parallel_inference_is_no_pipeline(self):
        report = self.report("stats", harness.public("llama-tp2"))
        self.assertEqual(report["summary"]["busy_from"], "kernels")
        self.assertEqual([round(row["busy_ns"] / MS, 2) for row in report["ranks"]], [23.17, 23.11])

    def test_a_real_interleaved_job_after_its_warm_up(self):
        report = self.report("stats", harness.public("megascan"))
        self.assertEqual([row["step"] for row in report["steps"] if row["unusual"]], [0])
        self.assertAlmostEqual(100 * report["summary"]["typical_bubble"], 43.8, delta=0.1)


if __name__ == "__main__":
    harness.main()
