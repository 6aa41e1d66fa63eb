"""Rank numbers, places, stages and partial jobs."""

import gzip
import json
import shutil

import harness
from harness import recorded

STYLES = ("runtime", "megatron")
SMALL = ("--kernels", 4, "--steps", 1)


def places(report):
    return {row["rank"]: (row["pp_rank"], row["dp_rank"], row["tp_rank"])
            for row in report["ranks"]}


def span(name, start_ms, length_ms, **more):
    return {"ph": "X", "cat": "user_annotation", "name": name, "pid": 1, "tid": 1,
            "ts": start_ms * 1000, "dur": length_ms * 1000, **more}


def gpipe(stage, size, name=lambda kind, stage, batch: f"PP:{stage}{kind}{batch}"):
    """Two microbatches through a synthetic GPipe whose items all take 10 ms."""
    turn = size + 1 + size - 1 - stage
    return ([span(name("F", stage, batch), 10 * (stage + batch), 10) for batch in range(2)]
            + [span(name("B", stage, batch), 10 * (turn + batch), 10) for batch in range(2)])


def trace(events, **header):
    return {"distributedInfo": header, "traceEvents": events}


class Recorded(harness.Case):
    def test_one_rank_for_each_stage(self):
        for name in ("1f1b", "gpipe", "1f1b-unlabelled", "1f1b-runtime", "interleaved", "zbv",
                     "dualpipev", "straggler", "wallclock-1f1b/areal", "wallclock-1f1b/megatron"):
            with self.subTest(name):
                report = self.report("stats", recorded(name))
                self.assertEqual(places(report), {rank: (rank, 0, 0) for rank in range(4)})
                self.assertTrue(report["summary"]["complete"])
                self.assertEqual(report["problems"], [])
                self.assertEqual({row["clock_offset_ns"] for row in report["ranks"]}, {0})

    def test_replicas(self):
        report = self.report("stats", recorded("pp2-dp2"))
        self.assertEqual(places(report), {0: (0, 0, 0), 1: (0, 1, 0), 2: (1, 0, 0), 3: (1, 1, 0)})
        self.assertEqual(report["problems"], [])
        self.assertEqual({row["clock_offset_ns"] for row in report["ranks"]}, {0})

    def test_stages_of_items(self):
        for name, held in (("gpipe", lambda rank: {rank}),
                           ("interleaved", lambda rank: {rank, rank + 4}),
                           ("wallclock-interleaved/megatron", lambda rank: {rank, rank + 4}),
                           ("zbv", lambda rank: {rank, 7 - rank})):
            items = self.report("items", recorded(name))["items"]
            for rank in range(4):
                self.assertEqual({item["stage"] for item in items if item["rank"] == rank},
                                 held(rank), name)

    def test_each_rank_alone_knows_its_stage(self):
        for name in ("1f1b", "gpipe", "1f1b-unlabelled", "interleaved", "zbv", "pp2-dp2"):
            whole = places(self.report("stats", recorded(name)))
            for path in sorted(recorded(name).iterdir()):
                with self.subTest(f"{name}/{path.name}"):
                    report = self.report("stats", path)
                    (rank, place), = places(report).items()
                    self.assertEqual(place, whole[rank])
                    self.assertFalse(report["summary"]["complete"])
                    self.assertEqual(report["problems"], [])

    def test_stages_need_not_follow_rank_numbers(self):
        numbers = (2, 0, 3, 1)
        for name in ("gpipe", "1f1b-unlabelled"):
            for path in recorded(name).iterdir():
                content = json.loads(gzip.decompress(path.read_bytes()))
                number = numbers[content["distributedInfo"]["rank"]]
                content["distributedInfo"]["rank"] = number
                self.write(f"{name}/rank{number}.json", content)
            self.assertEqual(places(self.report("stats", self.scratch / name)),
                             {number: (stage, 0, 0) for stage, number in enumerate(numbers)})

    def test_unlabelled_interleaving_is_numbered_as_its_labels_were(self):
        for path in recorded("interleaved").iterdir():
            content = json.loads(gzip.decompress(path.read_bytes()))
            content["traceEvents"] = [event for event in content["traceEvents"]
                                      if not event["name"].startswith("PP:")]
            self.write(f"run/{path.stem}", content)
        report = self.report("stats", self.scratch / "run")
        self.assertEqual(places(report), {rank: (rank, 0, 0) for rank in range(4)})
        self.assertTrue(report["summary"]["complete"])
        self.assertEqual(report["problems"], [])
        self.assertEqual({row["clock_offset_ns"] for row in report["ranks"]}, {0})
        found, labelled = ([(item["rank"], item["kind"], item["stage"], item["microbatch"])
                            for item in self.report("items", path)["items"]]
                           for path in (self.scratch / "run", recorded("interleaved")))
        self.assertEqual(found, labelled)
        self.assertNotIn("starts before its input", str(report["notes"]))

    def test_production_jobs(self):
        for name, stages, replicas in (("ST", 4, 2), ("SE", 2, 32)):
            report = self.report("stats", harness.public(f"straggler/timeline-{name}.json.gz"))
            self.assertEqual(places(report), {rank: (*divmod(rank, replicas), 0)
                                              for rank in range(stages * replicas)})
            self.assertEqual({row["clock_offset_ns"] for row in report["ranks"]}, {0})


class Partial(harness.Case):
    def test_single_ranks(self):
        for style in STYLES:
            for replicas, shards in ((1, 1), (2, 1), (2, 2)):
                folder, _ = self.gpu_pipeline("--style", style, "--dp", replicas, "--tp", shards,
                                              *SMALL, name=f"{style}{replicas}{shards}")
                width = replicas * shards
                for rank in (0, 2 * width - 1, 2 * width, 4 * width - 1):
                    with self.subTest(style=style, width=width, rank=rank):
                        report = self.report("stats", folder / f"rank{rank}_trace.json")
                        self.assertEqual(places(report), {
                            rank: (rank // width, rank % width // shards, rank % shards)})
                        self.assertFalse(report["summary"]["complete"])
                        self.assertEqual(report["problems"], [])
                        notes = [note for note in report["notes"] if "missing" in note]
                        self.assertEqual(len(notes), 1)
                        self.assertRegex(notes[0], f"1 of {4 * width} ranks.* of 4 are missing")

    def test_one_rank_for_each_stage_is_complete(self):
        for style in STYLES:
            folder, truth = self.gpu_pipeline("--style", style, "--dp", 2, *SMALL, name=style)
            for ranks in ((0, 2, 4, 6), (1, 2, 5, 6)):
                report = self.report("stats", folder, "--ranks", ",".join(map(str, ranks)))
                self.assertEqual(places(report), {rank: (rank // 2, rank % 2, 0) for rank in ranks})
                self.assertTrue(report["summary"]["complete"])
                self.assertEqual(report["problems"], [])
                for row in report["ranks"]:
                    self.assertAlmostEqual(row["bubble"], truth["bubble"][row["rank"]], delta=0.01)

    def test_fewer_microbatches_than_stages(self):
        folder, _ = self.gpu_pipeline("--style", "megatron", "--pp", 6, "--microbatches", 2,
                                      "--dp", 2, *SMALL, "--skew-ms", 0, 90, -70, 5, 300, -41)
        self.assertEqual(places(self.report("stats", folder)),
                         {rank: (rank // 2, rank % 2, 0) for rank in range(12)})

    def test_tensor_peers_are_found_without_descriptions(self):
        folder, _ = self.gpu_pipeline("--style", "megatron", "--pp", 2, "--dp", 2, "--tp", 2,
                                      *SMALL)
        for path in folder.iterdir():
            path.write_text(path.read_text().replace("_PARALLEL_GROUP", ""))
        self.assertEqual(places(self.report("stats", folder)),
                         {rank: (rank // 4, rank // 2 % 2, rank % 2) for rank in range(8)})


class Schedules(harness.Case):
    """Simulated orders of work, written as the labels of different frameworks."""

    def check(self, schedule, label, skews_ms=(0,) * 8):
        path = self.scratch / "simulated.json"
        self.rankline("simulate", schedule, "-p", 4, "-m", 8, "--forward", "10ms",
                      "--backward", "20ms", "--weight-grad", "10ms", "-o", path)
        items = self.report("items", path)["items"]
        for rank, skew_ms in enumerate(skews_ms):
            own = [item for item in items if item["rank"] == rank // 2]
            stages = sorted({item["stage"] for item in own})
            events = [span(label(item, stages.index(item["stage"])),
                           1000 + skew_ms + item["start_ns"] / harness.MS,
                           item["busy_ns"] / harness.MS) for item in own]
            self.write(f"run/rank{rank}.json", trace(events, rank=rank, world_size=8))
        report = self.report("stats", self.scratch / "run")
        self.assertEqual(places(report), {rank: (*divmod(rank, 2), 0) for rank in range(8)})
        self.assertTrue(report["summary"]["complete"])
        found = self.report("items", self.scratch / "run", "--ranks", "0,2,4,6")["items"]
        self.assertEqual(*([(item["stage"], item["start_ns"]) for item in each]
                           for each in (found, items)))

    def test_stages_in_labels_with_wrong_clocks(self):
        for schedule in ("gpipe", "1f1b", "interleaved", "looped-bfs", "zb-h1", "zb-v"):
            with self.subTest(schedule):
                self.check(schedule, lambda item, _: "PP:{stage}{kind}{microbatch}".format(**item),
                           (0, 0, 25, 0, -400, 3, 0, 0))

    def test_dualpipe_is_one_pipeline_with_two_copies_of_the_model(self):
        simulated = self.scratch / "simulated.json"
        self.rankline("simulate", "dualpipe", "-p", 4, "-m", 12, "-o", simulated)
        items = self.report("items", simulated)["items"]
        pair = "({stage}F{microbatch};{backward_stage}B{backward_microbatch})OVERLAP_F_B"
        for rank in range(4):
            events = [span((pair if item["kind"] == "FB" else "{stage}{kind}{microbatch}")
                           .format(**item), item["start_ns"] / harness.MS,
                           item["busy_ns"] / harness.MS) for item in items if item["rank"] == rank]
            self.write(f"run/rank{rank}.json", trace(events, rank=rank, world_size=4))
        run = self.scratch / "run"
        self.assertEqual(places(self.report("stats", run)),
                         {rank: (rank, 0, 0) for rank in range(4)})
        self.assertEqual(places(self.report("stats", run / "rank2.json")), {2: (2, 0, 0)})
        self.assertEqual(self.report("why", run)["summary"]["cause"], "schedule")

    def test_only_chunks_in_labels(self):
        def label(item, chunk):
            return f"{item['kind'].replace('I', 'B')}{item['microbatch']}.{chunk}.0"
        for schedule in ("gpipe", "1f1b", "interleaved", "zb-h1", "zb-v"):
            with self.subTest(schedule):
                self.check(schedule, label)

    def test_a_last_stage_that_runs_ahead_does_not_imply_another(self):
        orders = ["F0 F1 F2 F3 B0 B1 B2 B3"] * 2 + ["F0 F1 B0 F2 B1 F3 B2 B3"]
        for stage, order in enumerate(orders):
            events = [span(f"PP:{stage}{name}", 10 * stage + 20 * turn
                           + (name[0] == "B") * (stage < 2) * 100 * (2 - stage), 10)
                      for turn, name in enumerate(order.split())]
            self.write(f"run/rank{stage}.json", events)
        self.assertTrue(self.report("stats", self.scratch / "run")["summary"]["complete"])


class Given(harness.Case):
    def test_layout_wins(self):
        report = self.report("stats", recorded("pp2-dp2"), "--layout", "tp=2,pp=2")
        self.assertEqual(places(report), {0: (0, 0, 0), 1: (0, 0, 1), 2: (1, 0, 0), 3: (1, 0, 1)})

    def test_layout_must_fit(self):
        done = self.rankline("stats", recorded("pp2-dp2"), "--layout", "dp=2,pp=4", status=1)
        self.assertRegex(done.stderr, "8 ranks, but .* a job of 4")
        for text in ("pp", "pp=0", "ep=2", "pp=2,pp=2", "pp=2,", "pp=65536,dp=65536"):
            self.rankline("stats", recorded("pp2-dp2"), "--layout", text, status=2)


class Numbers(harness.Case):
    def test_stages_that_all_claim_rank_zero_are_kept(self):
        paths = [self.write(f"{name}.json", trace(gpipe(stage, 3), rank=0))
                 for stage, name in enumerate("cab")]
        report = self.report("stats", *paths)
        self.assertEqual(places(report), {rank: (rank, 0, 0) for rank in range(3)})
        self.assertTrue(any("claim to be rank 0" in note for note in report["notes"]))

    def test_a_second_copy_of_a_rank_is_reported(self):
        folder = self.scratch / "run"
        shutil.copytree(recorded("1f1b"), folder)
        shutil.copy(folder / "rank1_trace.json.gz", self.scratch / "copy.json.gz")
        report = self.report("stats", *sorted(folder.iterdir()), self.scratch / "copy.json.gz")
        self.assertEqual(report["summary"]["ranks"], 4)
        self.assertEqual([row["kind"] for row in report["problems"]], ["duplicate_rank"])

    def test_order_of_files_is_the_last_resort(self):
        def plain(kind, _, batch):
            return f"{'Forward' if kind == 'F' else 'Backward'} {batch}"
        paths = [self.write(f"{name}.json", gpipe(stage, 3, plain))
                 for stage, name in enumerate("bac")]
        report = self.report("stats", *sorted(paths))
        self.assertEqual(places(report), {0: (1, 0, 0), 1: (0, 0, 0), 2: (2, 0, 0)})
        self.assertTrue(any("order of the file names" in note for note in report["notes"]))

    def test_steps_numbered_differently_line_up(self):
        for stage in range(2):
            events = gpipe(stage, 2) + [span(f"ProfilerStep#{5 + 3 * stage}", 0, 60)]
            self.write(f"run/rank{stage}.json", trace(events, rank=stage, world_size=2))
        report = self.report("stats", self.scratch / "run")
        self.assertEqual([row["step"] for row in report["steps"]], [5])
        self.assertAlmostEqual(report["summary"]["bubble"], 1 / 3)


harness.main()
