"""Megatron's event-times files."""

import json
import random

import harness
from harness import MS, recorded

NAME = "event_times_PP1_VPP1_TPxCPxDP_rank_0_pp_rank_0_rank_0.json"
TIMES = {"forward-0-start": 1.5, "forward-0-end": 2.25, "backward-0-start": 3,
         "backward-0-end": 5.000001, "total-execution-time": 6}
ITEMS = [("F", 0, 1500000, 2250000), ("B", 0, 3000000, 5000001)]


class EventTimes(harness.Case):
    def items(self, content):
        answer = self.report("items", self.write(NAME, content))
        self.problems = [problem["kind"] for problem in answer["problems"]]
        return [(row["kind"], row["microbatch"], row["start_ns"], row["end_ns"])
                for row in answer["items"]]

    def test_the_plot_scripts_figures(self):
        for run, window_ms, bubbles in (
                ("wallclock-1f1b", 3365.56, [28.04, 27.92, 27.91, 27.97]),
                ("wallclock-interleaved", 5824.22, [16.81, 16.71, 16.87, 16.62])):
            stats = self.report("stats", recorded(run) / "megatron")
            self.assertEqual(round(stats["summary"]["window_ns"] / MS, 2), window_ms)
            self.assertEqual([round(100 * row["bubble"], 2) for row in stats["ranks"]], bubbles)

    def test_the_chunk_comes_before_the_microbatch(self):
        items = self.report("items", recorded("wallclock-interleaved") / "megatron")["items"]
        self.assertEqual(
            sorted((row["stage"], row["microbatch"]) for row in items
                   if row["rank"] == 2 and row["kind"] == "F"),
            [(stage, microbatch) for stage in (2, 6) for microbatch in range(8)])

    def test_a_file_reads_the_same_however_it_was_saved(self):
        text = json.dumps(TIMES, indent=2)
        for variant in (TIMES, json.dumps(TIMES, sort_keys=True), dict(reversed(TIMES.items())),
                        text.replace("\n", "\r\n"), "\ufeff" + text, text.encode("utf-16"),
                        text.upper(), {key: str(value) for key, value in TIMES.items()}):
            with self.subTest(variant):
                self.assertEqual((self.items(variant), self.problems), (ITEMS, []))

    def test_keys_may_come_in_any_order(self):
        times = json.loads(next((recorded("wallclock-interleaved") / "megatron").iterdir())
                           .read_text())
        expected, pairs = self.items(times), list(times.items())
        for seed in range(5):
            random.Random(seed).shuffle(pairs)
            self.assertEqual((self.items(dict(pairs)), self.problems), (expected, []))

    def test_a_bad_key_costs_itself_alone(self):
        for added, kind in (({"forward-1-start": 7}, "unpaired_event"),
                            ({"forward-1-start": 8, "forward-1-end": 7}, "negative_duration"),
                            ({"forward-1-start": None}, "bad_record"),
                            ({"forward-x-start": 7}, "bad_record"),
                            ({"forward-00-start": 7}, "bad_record"),
                            ({"forward-1-end": 9e12}, "absurd_time")):
            self.assertEqual((self.items({**TIMES, **added}), self.problems), (ITEMS, [kind]))

    def test_a_number_that_was_cut_is_not_believed(self):
        text = json.dumps(TIMES)
        self.assertEqual(self.items(text[:text.index("5.000001") + 3]), ITEMS[:1])
        self.assertIn("truncated_file", self.problems)


if __name__ == "__main__":
    harness.main()
