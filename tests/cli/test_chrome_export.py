"""Chrome exports: what they hold, and that they open again as the same job."""

import collections
import decimal
import gzip
import json
import random
import shutil

import harness
from harness import recorded

LEVELS = ("pipeline", "full")


def load(path):
    return json.loads(path.read_text(), parse_float=decimal.Decimal)


def events_of(path, phase):
    return [event for event in load(path)["traceEvents"] if event["ph"] == phase]


def own_spans(path):
    return [event for event in events_of(path, "X") if not event["cat"].startswith("rankline.")]


class Case(harness.Case):
    def export(self, *arguments, level="full", name="out/export.json"):
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        self.rankline("export", *arguments, "--to", "chrome", "--level", level, "-o", path)
        return path

    def figures(self, *arguments, command="stats"):
        report = self.report(command, *arguments)
        for row in [report["summary"], *report.get("ranks", [])]:
            for key in ("spans", "world_size", "clock_offset_ns", "clock_uncertainty_ns"):
                row.pop(key, None)
        return {key: value for key, value in report.items() if key != "notes"}

    def assert_same_job(self, source, *copies):
        for options in ((), ("--window", "trace")):
            self.assertEqual(self.figures(*copies, *options), self.figures(source, *options))
        for command in ("items", "comms"):
            self.assertEqual(self.figures(*copies, command=command),
                             self.figures(source, command=command))


class RoundTrip(Case):
    maxDiff = 2000

    def test_recorded_runs(self):
        for name in ("gpipe", "1f1b-unlabelled", "dualpipev", "pp2-dp2", "wallclock-1f1b/areal",
                     "wallclock-interleaved/megatron"):
            for level in LEVELS:
                with self.subTest(name=name, level=level):
                    self.assert_same_job(recorded(name), self.export(recorded(name), level=level))

    def test_every_source_of_busy_time(self):
        def spans(category):
            return [{"ph": "X", "cat": category, "name": "work", "pid": 1, "tid": 1, "ts": start,
                     "dur": 7} for start in (100, 110, 150)]
        calls = [{"comms": "BARRIER", "startTime_ns": 5, "req": 1, "seqnum": 0, "world_size": 1}]
        for busy_from, content in (("spans", spans("x")), ("kernels", spans("kernel")),
                                   ("none", calls)):
            source = self.write("trace.json", content)
            self.assertEqual(self.report("stats", source)["summary"]["busy_from"], busy_from)
            for level in LEVELS:
                with self.subTest(busy_from=busy_from, level=level):
                    self.assert_same_job(source, self.export(source, level=level))

    def test_skewed_gpu_job_whole_and_in_shards(self):
        for style in ("runtime", "megatron"):
            folder, _ = self.gpu_pipeline("--style", style, "--dp", 2, "--kernels", 3,
                                          "--skew-ms", 0, 5, -30, 0, 2, name=style)
            full = self.export(folder)
            self.assert_same_job(folder, full)
            ranks = self.report("stats", full)["ranks"]
            self.assertEqual({row["clock_offset_ns"] for row in ranks}, {0})
            for command in ("kernels", "ops"):
                self.assertEqual(self.figures(full, command=command),
                                 self.figures(folder, command=command))
            for number, ranks in enumerate(("0-2", "3", "4-6", "7")):
                self.export(folder, "--ranks", ranks, level="pipeline",
                            name=f"{style}-shards/part{number}.json")
            self.assert_same_job(folder, self.scratch / f"{style}-shards")

    def test_shards_of_single_ranks(self):
        for name in ("gpipe", "pp2-dp2", "zbv", "wallclock-1f1b/areal"):
            shards = [self.export(recorded(name), "--ranks", rank, level="pipeline",
                                  name=f"out/{rank}.json") for rank in range(4)]
            with self.subTest(name):
                self.assert_same_job(recorded(name), *shards)

    def test_an_export_of_an_export(self):
        once = self.export(recorded("zbv"))
        twice = self.export(once, name="again/export.json")
        self.assert_same_job(recorded("zbv"), twice)
        self.assertEqual(len(events_of(twice, "X")), len(events_of(once, "X")))

    def test_a_reformatted_export(self):
        content = json.loads(self.export(recorded("zbv")).read_text())
        content["traceEvents"].reverse()
        source = self.write("other/pretty.json", json.dumps(content, indent=1, sort_keys=True))
        self.assert_same_job(recorded("zbv"), source)

    def test_one_step(self):
        folder, _ = self.gpu_pipeline("--kernels", 3)
        for level in LEVELS:
            report = self.report("stats", self.export(folder, "--step", 11, level=level))
            self.assertEqual([row["step"] for row in report["steps"]], [11])
            self.assertEqual(report["summary"]["bubble"],
                             self.report("stats", folder, "--step", 11)["summary"]["bubble"])

    def test_simulations_stay_labelled(self):
        path = self.scratch / "simulated.json"
        for schedule in ("zb-v", "dualpipe"):
            arguments = ("simulate", schedule, "-p", 4, "-m", 12)
            self.rankline(*arguments, "-o", path)
            self.assertEqual(self.report("stats", path)["ranks"], self.report(*arguments)["ranks"])
            self.assertIn("simulated", self.rankline("stats", path).stdout)

    def test_an_export_beside_its_sources_is_not_loaded_too(self):
        shutil.copytree(recorded("1f1b"), self.scratch / "run")
        self.export(self.scratch / "run", level="pipeline", name="run/reduced.json")
        self.assertEqual(self.figures(self.scratch / "run"), self.figures(recorded("1f1b")))

    def test_production_job(self):
        source = harness.public("straggler/timeline-ST.json.gz")
        self.assert_same_job(source, self.export(source))
        self.assert_same_job(source, *(self.export(source, "--ranks", ranks, level="pipeline",
                                                   name=f"shards/{ranks}.json")
                                       for ranks in ("0-2", "3-7")))


class Contents(Case):
    def assert_nested(self, path):
        threads = collections.defaultdict(list)
        for event in events_of(path, "X"):
            self.assertGreaterEqual(event["ts"], 0)
            threads[event["pid"], event["tid"]].append((event["ts"], -event["dur"]))
        for spans in threads.values():
            ends = []
            for start, negative_length in sorted(spans):
                ends = [end for end in ends if end > start]
                self.assertTrue(all(start - negative_length <= end for end in ends))
                ends.append(start - negative_length)

    def test_spans_keep_their_arguments(self):
        def described(events):
            return sorted((event["name"], json.dumps(event.get("args", {}), default=str))
                          for event in events if event["ph"] == "X")
        sources = [event for path in recorded("gpipe").iterdir() for event in json.loads(
            gzip.decompress(path.read_bytes()), parse_float=decimal.Decimal)["traceEvents"]]
        path = self.export(recorded("gpipe"))
        self.assertEqual(described(own_spans(path)), described(sources))
        self.assert_nested(path)

    def test_overlapping_spans_get_threads_of_their_own(self):
        chance = random.Random(1)
        events = [{"ph": "X", "name": f"<é{number}\u001b>", "pid": 1, "tid": 1,
                   "ts": chance.randrange(500), "dur": chance.randrange(90),
                   "args": {"list": ["é", number]}} for number in range(300)]
        source = self.write("trace.json", json.dumps(events, indent=1, ensure_ascii=False))
        path = self.export(source)
        self.assert_nested(path)
        self.assertEqual({event["name"]: event["args"] for event in own_spans(path)},
                         {event["name"]: event["args"] for event in events})
        self.assertEqual(self.figures(path, command="ops"), self.figures(source, command="ops"))

    def test_arrows_follow_each_microbatch(self):
        path = self.export(recorded("interleaved"))
        items = [event for event in events_of(path, "X") if event["cat"] == "rankline.item"]

        def item_at(end):
            item, = [item for item in items
                     if (item["pid"], item["tid"]) == (end["pid"], end["tid"])
                     and item["ts"] < end["ts"] < item["ts"] + item["dur"]]
            return item["args"]
        heads = {event["id"]: item_at(event) for event in events_of(path, "f")}
        tails = events_of(path, "s")
        self.assertEqual(len(tails), len(items) // 16 * 15)
        for event in tails:
            tail, head = item_at(event), heads[event["id"]]
            self.assertEqual(tail["microbatch"], head["microbatch"])
            self.assertEqual(head["stage"] - tail["stage"],
                             {"FF": 1, "FB": 0, "BB": -1}[tail["kind"] + head["kind"]])

    def test_ranks_are_in_order(self):
        path = self.scratch / "many.json"
        self.rankline("simulate", "1f1b", "-p", 12, "-m", 12, "-o", path)
        metadata = events_of(path, "M")
        for name, key in (("process_name", "name"), ("process_sort_index", "sort_index")):
            values = [event["args"][key] for event in metadata if event["name"] == name]
            self.assertEqual(len(set(values)), 12)
            self.assertEqual(values, sorted(values))

    def test_the_pipeline_level_holds_only_the_summary(self):
        self.assertEqual(own_spans(self.export(recorded("1f1b"), level="pipeline")), [])

    def test_a_newer_format_is_refused(self):
        path = self.export(recorded("1f1b"), level="pipeline")
        path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
        self.assertRegex(self.rankline("stats", path, status=1).stderr,
                         "export.json.*newer rankline")

    def test_a_damaged_item_is_reported(self):
        path = self.export(recorded("1f1b"), level="pipeline")
        path.write_text(path.read_text().replace('"kind": "F"', '"kind": "?"', 1))
        self.assertIn("bad_record", [row["kind"] for row in self.report("stats", path)["problems"]])


harness.main()
