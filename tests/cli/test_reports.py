"""stats, items, ops and diff, on small traces whose answers can be worked out by hand."""

import csv
import io
import json

import harness

US = 1000
EPOCH_US = 1_700_000_000_000_000


def span(name, start, end, cat="user_annotation"):
    return {"ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1,
            "ts": EPOCH_US + start, "dur": end - start}


class Reports(harness.Case):
    def job(self, *ranks, name="job"):
        for rank, events in enumerate(ranks):
            self.write(f"{name}/rank{rank}.json", {
                "distributedInfo": {"rank": rank, "world_size": len(ranks)}, "traceEvents": events})
        return self.scratch / name

    def two_stages(self, name="job", backward=20):
        """Two steps of 100 us. One microbatch goes there and back, then the optimizer runs."""
        ranks = [[], []]
        for step, at in ((1, 0), (2, 100)):
            turn = at + 30 + backward
            ranks[0] += [span("Forward 0", at + 10, at + 20), span("Backward 0", turn, turn + 20)]
            ranks[1] += [span("Forward 0", at + 20, at + 30), span("Backward 0", at + 30, turn),
                         span("aten::mm", at + 32, turn - 2, "cpu_op")]
            for events in ranks:
                events += [span(f"ProfilerStep#{step}", at, at + 100),
                           span("Optimizer.step#SGD.step", at + 90, at + 95)]
        return self.job(*ranks, name=name)

    def pick(self, row, *keys):
        return [row[key] for key in keys]

    def test_bubble_is_split_into_fill_steady_and_drain(self):
        stats = self.report("stats", self.two_stages())
        self.assertEqual(self.pick(stats["summary"], "steps", "window_ns", "between_ns", "bubble"),
                         [2, 120 * US, 80 * US, 0.5])
        keys = "forward_ns", "backward_ns", "fill_ns", "steady_ns", "drain_ns", "peak_in_flight"
        self.assertEqual([self.pick(rank, *keys) for rank in stats["ranks"]],
                         [[20 * US, 40 * US, 0, 60 * US, 0, 1],
                          [20 * US, 40 * US, 20 * US, 0, 40 * US, 1]])

    def test_windows(self):
        job = self.two_stages()
        trace = self.report("stats", job, "--window", "trace")
        self.assertEqual(trace["summary"]["window_ns"], 200 * US)
        self.assertEqual(trace["ranks"][0]["busy_ns"], 70 * US)
        own = self.report("stats", job, "--window", "own")
        self.assertEqual([rank["bubble"] for rank in own["ranks"]], [0.5, 0])

    def test_a_range_cuts_windows_and_items(self):
        stats = self.report("stats", self.two_stages(), "--from", "15us", "--until", "35us")
        self.assertEqual(stats["summary"]["window_ns"], 20 * US)
        self.assertEqual([self.pick(rank, "busy_ns", "forward_ns") for rank in stats["ranks"]],
                         [[5 * US, 5 * US], [15 * US, 10 * US]])

    def test_a_step_or_range_that_is_not_there_says_what_is(self):
        job = self.two_stages()
        self.assertIn("from 1 to 2", self.rankline("stats", job, "--step", 9, status=1).stderr)
        self.assertIn("200 us", self.rankline("items", job, "--from", "1s", status=1).stderr)

    def test_the_headline_says_when_only_some_ranks_run_a_pipeline(self):
        job = self.job([span("Forward 0", 0, 10), span("Backward 0", 20, 30)], [span("load", 0, 5)])
        self.assertIn("only some ranks have pipeline work", self.rankline("stats", job).stdout)

    def test_items_are_timed_from_the_origin(self):
        items = self.report("items", self.two_stages(), "--step", 2)["items"]
        self.assertEqual([self.pick(item, "rank", "stage", "kind", "start_ns") for item in items],
                         [[0, 0, "F", 110 * US], [0, 0, "B", 150 * US],
                          [1, 1, "F", 120 * US], [1, 1, "B", 130 * US]])

    def test_ops_give_self_time_from_the_summary_and_from_the_spans(self):
        job = self.two_stages()
        for choice in (["--step", 1], ["--from", "0", "--until", "100us"]):
            ops = {row["name"]: row for row in self.report("ops", job, *choice)["ops"]}
            self.assertEqual(self.pick(ops["Backward 0"], "count", "total_ns", "self_ns", "share"),
                             [2, 40 * US, 24 * US, 0.2])
        by_rank = self.report("ops", job, "--by-rank")["ops"]
        self.assertEqual([row["rank"] for row in by_rank if row["name"] == "aten::mm"], [1])

    def test_csv_holds_what_json_does(self):
        job = self.two_stages()
        for command, table in (("stats", "ranks"), ("items", "items"), ("ops", "ops")):
            rows = csv.DictReader(io.StringIO(self.rankline(command, job, "--csv").stdout))
            expected = [{key: "" if value is None else str(value) for key, value in row.items()}
                        for row in self.report(command, job)[table]]
            self.assertEqual(list(rows), expected)

    def test_names_stay_text(self):
        names = ['=HYPERLINK("x","y")', "\x1b]0;title\x07", "a\u202eb\u009b"]
        job = self.job([span(name, 10 * i, 10 * i + 9 - i) for i, name in enumerate(names)])
        self.assertEqual([row["name"] for row in self.report("ops", job)["ops"]], names)
        rows = list(csv.DictReader(io.StringIO(self.rankline("ops", job, "--csv").stdout)))
        self.assertEqual(rows[0]["name"], "'" + names[0])
        for form in ([], ["--csv"], ["--json"]):
            self.assertNotRegex(self.rankline("ops", job, *form).stdout, "[\x1b\x07\u202e\u009b]")

    def test_a_rank_whose_kernels_are_all_missing_has_no_bubble(self):
        folder, _ = self.gpu_pipeline("--kernels", 4)
        trace = json.loads((folder / "rank1_trace.json").read_text())
        trace["traceEvents"] = [each for each in trace["traceEvents"]
                                if each.get("cat") != "kernel"]
        self.write("gpu/rank1_trace.json", trace)
        stats = self.report("stats", folder)
        first, lost, *rest = (row["bubble"] for row in stats["ranks"])
        self.assertIsNone(lost)
        self.assertAlmostEqual(stats["summary"]["bubble"], (first + sum(rest)) / 3)

    def test_diff_finds_the_operator_that_grew(self):
        diff = self.report("diff", self.two_stages("before"), self.two_stages("after", backward=35))
        self.assertEqual(self.pick(diff["summary"], "before_window_ns", "after_window_ns"),
                         [60 * US, 75 * US])
        self.assertEqual([row["after_bubble"] for row in diff["ranks"]], [0.6, 0.4])
        self.assertEqual([self.pick(row, "name", "change_ns") for row in diff["ops"]],
                         [["aten::mm", 7500]])

    def test_diff_leaves_out_step_markers_of_any_name(self):
        before, after = (self.job([span(f"round {step}", 0, 10 * step), span("work", 1, step)],
                                  name=f"run{step}") for step in (3, 5))
        diff = self.report("diff", before, after, "--rule", r"step=^round (?<step>\d+)")
        self.assertEqual([row["name"] for row in diff["ops"]], ["work"])

    def test_diff_averages_only_the_known_times_between_windows(self):
        job = self.job([span("Forward 0", 0, 10), span("Backward 0", 10, 30),
                        span("Forward 0", 50, 60), span("Backward 0", 60, 80)])
        self.assertEqual(self.report("diff", job, job)["summary"]["before_between_ns"], 20 * US)

    def test_flops_follow_the_formulas(self):
        layers, hidden, mlp, vocab, lengths = 3, 64, 160, 1000, [5, 9]
        tokens, batch = sum(lengths), len(lengths)
        forward = 4 * tokens * vocab * hidden + 2 * layers * (
            4 * tokens * hidden**2 + 2 * hidden * sum(s * s for s in lengths)
            + 3 * tokens * hidden * mlp)
        generation = sum(4 * batch * vocab * hidden + 2 * layers * (
            4 * batch * hidden**2 + 2 * (tokens + k * batch + batch) * hidden
            + 3 * batch * hidden * mlp) for k in range(7))
        model = ["--llama", f"layers={layers},hidden={hidden},mlp={mlp},vocab={vocab}",
                 "--seq-len", "5,9", "--peak-tflops", 2]
        job = self.two_stages()
        for options, flops in (([], 3 * forward), (["--recompute"], 4 * forward),
                               (["--generate", 7], forward + generation)):
            summary = self.report("stats", job, *model, *options)["summary"]
            self.assertEqual(summary["flops"], flops)
            self.assertAlmostEqual(summary["tflops_per_gpu"], flops / 100e-6 / 2 / 1e12)
            self.assertAlmostEqual(summary["utilisation"], summary["tflops_per_gpu"] / 2)


if __name__ == "__main__":
    harness.main()
