"""Named schedules, PyTorch's schedule files and task graphs."""

import gzip
import json
import re

import harness
from harness import MS, SAMPLES, public, recorded

# Schedule, options, window in ms and peak in flight, from independent simulators.
SCHEDULES = [
    ("gpipe", "-p 4 -m 8", 33, [8, 8, 8, 8]),
    ("1f1b", "-p 4 -m 8", 33, [4, 3, 2, 1]),
    ("1f1b", "-p 4 -m 2", 15, None),
    ("1f1b", "-p 4 -m 8 --forward 1ms,1ms,1ms,2ms --backward 2ms,2ms,2ms,4ms", 57, None),
    ("interleaved", "-p 4 -m 8 -v 2", 57, [11, 9, 7, 5]),
    ("interleaved", "-p 4 -m 12 -v 3", 117, [15, 13, 11, 9]),
    ("looped-bfs", "-p 4 -m 8 -v 2", 57, [16] * 4),
    ("zb-h1", "-p 4 -m 8", 27, [4] * 4),
    ("zb-h1", "-p 4 -m 8 --forward 3ms --backward 6ms --weight-grad 2ms", 87, None),
    ("zb-v", "-p 4 -m 8 -v 2", 51, [8] * 4),
    ("dualpipe", "-p 8 -m 20 --overlapped 3ms", 66, [9] * 8),
    ("dualpipe-v", "-p 4 -m 10 -v 2 --overlapped 3ms", 66, [9] * 4),
    ("dualpipe-v", "-p 4 -m 10 --forward 2ms --backward 4ms --weight-grad 2ms --overlapped 5ms",
     118, None),
]
PYTORCH = {"1F1B_runtime": "1f1b", "GPipe": "gpipe", "Interleaved1F1B": "interleaved",
           "LoopedBFS": "looped-bfs", "ZBVZeroBubble": "zb-v", "DualPipeV": "dualpipe-v"}
PLANS = recorded("schedule-csv")


class Schedules(harness.Case):
    def test_known_windows(self):
        for name, options, window_ms, peaks in SCHEDULES:
            with self.subTest(name=name, options=options):
                report = self.report("simulate", name, *options.split())
                self.assertEqual(report["summary"]["window_ns"], window_ms * MS)
                self.assertEqual(report["summary"]["schedule"], name)
                self.assertTrue(report["summary"]["simulated"])
                if peaks:
                    self.assertEqual([row["peak_in_flight"] for row in report["ranks"]], peaks)

    def test_a_weight_gradient_is_half_of_any_backward_by_default(self):
        for whole, half in (("400us", "200us"), ("1ms", "500us"), ("30ms", "15ms"),
                            ("2ms,4ms,6ms,8ms", "1ms,2ms,3ms,4ms")):
            command = ("simulate", "zb-h1", "--backward", whole)
            self.assertEqual(self.report(*command)["ranks"],
                             self.report(*command, "--weight-grad", half)["ranks"], whole)

    def test_latency_is_paid_only_between_ranks(self):
        for name, hops in (("gpipe", 6), ("zb-v", 0)):
            size = ("-p", 4 if hops else 1, "-m", 8)
            free = self.report("simulate", name, *size)["summary"]["window_ns"]
            slow = self.report("simulate", name, *size, "--latency", "1ms")["summary"]["window_ns"]
            self.assertEqual(slow - free, hops * MS)

    def test_impossible_sizes_and_costs_name_their_rule(self):
        for options, rule in [
            ("dualpipe -p 3 -m 8", "even number of ranks"),
            ("dualpipe -p 4 -m 9", "even number of microbatches"),
            ("dualpipe-v -p 4 -m 7", "twice as many microbatches as ranks"),
            ("zb-v -v 3", "exactly 2 chunks"),
            ("1f1b -v 2", "exactly 1 chunk"),
            ("1f1b -p 10000 -m 100000000", "limit of 20,000,000"),
            ("1f1b -p 1000000 -m 1", "limit of 16,384"),
            ("interleaved --forward 1ms,2ms,3ms,4ms", "--forward has 4 times for 8 stages"),
            ("zb-h1 --weight-grad 3ms", "part of --backward"),
            ("1f1b --forward 1ms,,2ms", "not a time"),
        ]:
            with self.subTest(options):
                self.assertIn(rule, self.rankline("simulate", *options.split(), status=2).stderr)

    def test_comparison(self):
        rows = self.report("simulate", "all", "-p", 4, "-m", 8)["schedules"]
        self.assertEqual(len(rows), 8)
        found = {row["schedule"]: (row["window_ns"] // MS, row["peak_in_flight"]) for row in rows}
        self.assertEqual([found[name] for name in ("gpipe", "1f1b", "zb-h1", "zb-v")],
                         [(33, 8), (33, 4), (27, 4), (51, 8)])
        self.assertIn("zb-v has the least bubble, 5.9%", self.rankline("simulate", "all").stdout)

    def test_a_written_trace_opens_with_the_same_figures(self):
        for name in ("interleaved", "dualpipe"):
            trace = self.scratch / f"{name}.json"
            made = self.report("simulate", name, "-o", trace)
            read = self.report("stats", trace)
            for key in ("window_ns", "bubble", "schedule", "simulated"):
                self.assertEqual(read["summary"][key], made["summary"][key])


class ScheduleFiles(harness.Case):
    def items(self, *arguments):
        return self.report("items", *arguments)["items"]

    def test_pytorch_plans_are_our_schedules(self):
        for stem, name in PYTORCH.items():
            ours = self.report("simulate", name, "-p", 4, "-m", 8)
            for path in PLANS.glob(f"{stem}_com*.csv"):
                with self.subTest(path.name):
                    theirs = self.report("simulate", path)
                    self.assertEqual(theirs["summary"]["schedule"], name)
                    self.assertEqual(theirs["summary"]["window_ns"], ours["summary"]["window_ns"])
                    self.assertEqual(theirs["ranks"], ours["ranks"])

    def test_an_unknown_order_runs_and_is_not_named(self):
        report = self.report("simulate", PLANS / "InterleavedZeroBubble_comms.csv")
        self.assertIsNone(report["summary"]["schedule"])
        self.assertEqual({row["busy_ns"] for row in report["ranks"]}, {48 * MS})

    def test_the_faulty_plan_names_its_cells(self):
        message = self.rankline("simulate", PLANS / "1F1B_compute.csv", status=1).stderr
        self.assertIn("1F1B_compute.csv: 3B0 (row 4, column 2) needs 3F0", message)
        self.assertIn("3F8 (row 4, column 15) needs 2F8", message)

    def test_however_it_is_saved(self):
        plan = PLANS / "DualPipeV_comms.csv"
        text = plan.read_text()
        expected = self.items(plan)
        for name, content in {
            "crlf": text.replace("\n", "\r\n"),
            "cr": text.replace("\n", "\r"),
            "bom": "\ufeff" + text.rstrip(),
            "semicolons": "sep=;\n" + text.replace(",", ";"),
            "tabs": text.replace(",", "\t"),
            "quoted": re.sub(r"[^,\n]+", r' "\g<0>" ', text),
            "blank rows": "\n" + text.replace("\n", "\n,,,\n\n"),
            "lower case": text.lower(),
            "wide": text.replace(",", "," * 400),
            "utf-16": text.encode("utf-16"),
            "gzip": gzip.compress(text.encode()),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.items(self.write(name, content)), expected)

    def test_old_dialect(self):
        new = self.write("new.csv", "0F0,0F1,0I0,0W0,0B1\n1F0,1B0,1F1,1I1,1W1\n")
        old = self.write("old.csv", "0F0,0F1,0B0,0W0,0BW1\n1F0,1BW0,1F1,1B1,1W1\n")
        self.assertEqual(self.items(old), self.items(new))

    def test_microbatches_may_be_numbered_far_apart(self):
        plan = self.write("plan.csv", "0F2000000000,0F15,0F16,0B16,0B15,0B2000000000\n")
        self.assertEqual(self.report("simulate", plan)["summary"]["window_ns"], 9 * MS)

    def test_a_pair_may_leave_its_weight_gradient_for_later(self):
        plan = self.write("plan.csv", "0F0,(0F1;0I0)OVERLAP_F_B,0W0,0B1\n")
        self.assertEqual(self.report("simulate", plan)["summary"]["window_ns"], 6 * MS)

    def test_faults(self):
        for text, cause in [
            ("0F0,0B0\n\n1F0,1X0,1B0", '"1X0" (row 3, column 2) is not'),
            ("0F0,0F0,0B0", "0F0 (row 1, column 2) repeats 0F0 (row 1, column 1)"),
            ("0F0,0F1,0B0", "0F1 (row 1, column 2) leads to 0B1, which no rank runs"),
            ("0F0,0I0", "leads to 0W0"),
            ("0F0,0B0,2000000000F0", "needs 1999999999F0"),
            ("0B0,0F0", "0B0 (row 1, column 1), which waits for 0F0 (row 1, column 2)"),
            ("0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1", "0F1 (row 1, column 3), which is queued behind"),
            ("0UNSHARD,0RESHARD", "holds no forward or backward"),
        ]:
            with self.subTest(text):
                done = self.rankline("simulate", self.write("plan.csv", text), status=1)
                self.assertIn(cause, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_public_plans(self):
        windows = {path.name: self.report("simulate", path)["summary"]["window_ns"]
                   for path in public("").glob("*/*.csv")}
        self.assertEqual(windows["dualpipev_4rank_10mb.csv"], 66 * MS)
        self.assertEqual(windows["interleaved1f1b_8ranks_16mb.csv"], (16 * 2 + 7) * 3 * MS)
        self.assertEqual(windows["example.csv"], (4 * 2 + 1) * 3 * MS)


class TaskGraphs(harness.Case):
    def graph(self, *tasks):
        return self.write("graph.json", {"tasks": list(tasks)})

    def test_sample(self):
        report = self.report("simulate", SAMPLES / "task-graph.json")
        self.assertEqual((report["summary"]["end_ns"], report["summary"]["window_ns"]),
                         (23 * MS, 23 * MS))
        self.assertTrue(report["summary"]["synthetic"])
        for worker, rank, used_ms in zip(report["workers"], report["ranks"], (13.5, 17)):
            self.assertAlmostEqual(worker["used"], used_ms / 23)
            self.assertAlmostEqual(1 - rank["bubble"], used_ms / 23)
        items = self.report("items", SAMPLES / "task-graph.json")["items"]
        self.assertEqual([(row["kind"], row["microbatch"]) for row in items if row["rank"] == 1],
                         [("F", 0), ("B", 0), ("F", 1), ("B", 1)])
        text = self.rankline("simulate", SAMPLES / "task-graph.json").stdout
        self.assertIn("the last task ends at 23.0 ms", text)
        self.assertIn("73.9%", text)

    def test_only_the_worker_is_required(self):
        report = self.report("simulate", self.graph({"worker": 3}, {"worker": "gpu", "ms": 1}))
        self.assertEqual([(row["worker"], row["lane"], row["used"]) for row in report["workers"]],
                         [(3, None, 0), (4, "gpu", 1)])

    def test_operations_take_time_by_the_given_speed(self):
        path = self.graph({"worker": 0, "matmul": [1000, 2000, 3000], "outputs": "a"},
                          {"worker": 1, "flops": 4e9, "inputs": ["a"]})
        self.assertEqual(self.report("simulate", path, "--tflops", 2)["summary"]["end_ns"], 8 * MS)
        self.assertIn("--tflops", self.rankline("simulate", path, status=1).stderr)

    def test_a_name_may_be_made_on_each_worker(self):
        tasks = [{"worker": 0, "ms": 1, "outputs": ["x"]}, {"worker": 1, "ms": 5, "outputs": ["x"]},
                 {"worker": 0, "ms": 1, "inputs": ["x"]}]
        report = self.report("simulate", self.graph(*tasks))
        self.assertEqual(report["summary"]["end_ns"], 5 * MS)
        done = self.rankline("simulate", self.graph(*tasks, {"worker": 2, "inputs": ["x"]}),
                             status=1)
        self.assertIn("both task 1 of worker 0 and task 1 of worker 1 make", done.stderr)

    def test_faults(self):
        for task, cause in [
            ({"name": "mm"}, 'it has no "worker"'),
            ({"worker": -1}, '"worker" must be'),
            ({"worker": 1.5}, '"worker" must be'),
            ({"worker": 0, "ms": -1}, '"ms" must be'),
            ({"worker": 0, "ms": "soon"}, '"ms" must be'),
            ({"worker": 0, "matmul": [1, 2]}, "three sizes"),
            ({"worker": 0, "inputs": [["a"]]}, '"inputs" must be a list of strings'),
            ({"worker": 0, "name": {}}, '"name" must be'),
            ({"worker": 1, "name": "mm", "inputs": ["b"]},
             '"mm" (task 1 of worker 1) needs "b", which no task makes'),
            ({"worker": 0, "inputs": ["a"], "outputs": ["a"]}, "stuck in a cycle"),
        ]:
            with self.subTest(task):
                done = self.rankline("simulate", self.graph({"worker": 0, "ms": 1}, task), status=1)
                self.assertIn("graph.json: ", done.stderr)
                self.assertIn(cause, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_a_mistyped_field_is_noted(self):
        report = self.report("simulate", self.graph({"worker": 0, "ms": 1, "input": ["a"]}))
        self.assertIn('"input" is not known', " ".join(report["notes"]))

    def test_a_cut_graph_is_never_shown_as_whole(self):
        text = json.dumps({"tasks": [{"worker": 0, "ms": 1}] * 3})
        for length in range(len(text) - 2):
            self.rankline("simulate", self.write("cut.json", text[:length]), status=1)

    def test_key_order_case_and_damage_that_can_be_repaired(self):
        text = '\ufeff{"about": {"tasks": 1},\r\n"Tasks": [{"MS": 2.5, "Worker": "0",},\r\n]}'
        report = self.report("simulate", self.write("graph.txt", text))
        self.assertEqual(report["summary"]["end_ns"], 2.5 * MS)


if __name__ == "__main__":
    harness.main()
