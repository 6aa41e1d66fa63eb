"""Which files are one run, by what they hold. Traces are synthetic or edited from recordings."""

import shutil

import harness

CASES = harness.DATA / "cases"
EPOCH_US = 1_700_000_000_000_000
MINUTE_US = 60_000_000
DAY_US = 1440 * MINUTE_US


class Runs(harness.Case):
    def put(self, name, rank=0, world=2, pid=100, steps=(2, 3), at_us=0, forward_us=100):
        """The forward's length tells launches apart in a report."""
        def span(name, start_us, length_us):
            return {"ph": "X", "cat": "user_annotation", "name": name, "pid": pid + rank,
                    "tid": 1, "ts": EPOCH_US + at_us + start_us, "dur": length_us}
        events = []
        for index, step in enumerate(steps or [None]):
            events += [span("Forward 0", index * 1000 + 10, forward_us),
                       span("Backward 0", index * 1000 + 500, 200)]
            events += [span(f"ProfilerStep#{step}", index * 1000, 1000)] if steps else []
        header = {"distributedInfo": {"rank": rank, "world_size": world}} if world else {}
        return self.write(name, {"schemaVersion": 1, **header, "traceEvents": events})

    def launch(self, naming, ranks=2, **options):
        for rank in range(ranks):
            self.put(naming.format(rank), rank, **{"world": ranks, **options})

    def opened(self, path, *options):
        """Ranks, steps, the lengths of forwards, and the notes."""
        report = self.report("stats", path, *options, "--strict")
        items = self.report("items", path, *options)["items"]
        return ([row["rank"] for row in report["ranks"]], [row["step"] for row in report["steps"]],
                {row["busy_ns"] // 1000 for row in items if row["kind"] == "F"},
                "\n".join(report["notes"]))

    def bubble(self, path, *options):
        return self.report("stats", path, *options)["summary"]["bubble"] * 100


class Cases(Runs):
    def test_what_lies_beside_a_job_makes_no_second_run(self):
        for name, count, left_out in (("vllm-folder", 2, "async_llm"), ("sglang-replicas", 4, ""),
                                      ("config-beside", 4, "config.json")):
            report = self.report("stats", CASES / name, "--strict")
            self.assertEqual([row["rank"] for row in report["ranks"]], list(range(count)))
            self.assertIn(left_out, str(report["notes"]))
        self.assertEqual(self.report("stats", CASES / "vllm-folder", "--run", "node7")
                         ["summary"]["ranks"], 1)

    def test_replicas_that_each_count_from_zero(self):
        for options, places in (([], [(0, 0), (0, 1), (1, 0), (1, 1)]), (["--ranks=3"], [(1, 1)])):
            rows = self.report("stats", CASES / "sglang-replicas", *options)["ranks"]
            self.assertEqual([(row["dp_rank"], row["tp_rank"]) for row in rows], places)

    def test_a_smaller_job_over_a_larger_one(self):
        folder = CASES / "rerun-with-fewer-ranks"
        ranks, _, _, notes = self.opened(folder)
        self.assertEqual(ranks, [0, 1])
        self.assertAlmostEqual(self.bubble(folder), 20.5, delta=0.1)
        self.assertIn("rank2_trace.json.gz, rank3_trace.json.gz", notes)
        self.assertEqual(self.opened(folder, "--run", "@1")[0], [2, 3])

    def test_a_stale_rank_leaves_a_stage_missing(self):
        ranks, _, _, notes = self.opened(CASES / "one-stale-rank")
        self.assertEqual(ranks, [0, 1, 2])
        self.assertRegex(notes, "24 hours earlier.*rank3_trace")
        self.assertIn("stage 3 of 4 is missing", notes)

    def test_a_run_without_a_date_is_given_no_age(self):
        for folder, start in (("iteration_20", 5), ("iteration_10", 1_790_000_000_000_000)):
            self.write(f"{folder}/rank0_trace.json",
                       [{"ph": "X", "name": "work", "ts": start, "dur": 9}])
        self.assertIn("opens another, in iteration_20", self.opened(self.scratch)[3])

    def test_a_wrong_clock_that_the_calls_prove_is_no_other_run(self):
        folder, _ = self.gpu_pipeline("--skew-ms", 0, 0, 0, 86_400_000)
        self.assertEqual(self.opened(folder)[0], [0, 1, 2, 3])
        self.assertAlmostEqual(self.bubble(folder), self.bubble(self.gpu_pipeline(name="b")[0]),
                               delta=0.2)

    def test_restarts_open_the_newer_run(self):
        for name, newer in (("restart-step-folders", 38.3), ("restart-same-names", 38.3),
                            ("restart-appended-logs", 28.1)):
            with self.subTest(name):
                self.assertIn("hold 2 runs", self.opened(CASES / name)[3])
                self.assertAlmostEqual(self.bubble(CASES / name), newer, delta=0.1)
                self.assertEqual(self.bubble(CASES / name, "--run", "@2"),
                                 self.bubble(CASES / name))
                self.assertAlmostEqual(self.bubble(CASES / name, "--run", "@1"), 28.1, delta=0.3)
                self.assertIn("holds 2 runs",
                              self.rankline("stats", CASES / name, "--run", "@3", status=1).stderr)

    def test_spans_read_again_are_those_of_the_run(self):
        for name in ("restart-appended-logs", "restart-same-names"):
            for options in ([], ["--run", "@1"]):
                output = self.scratch / "export.json"
                self.rankline("export", CASES / name, *options, "-o", output)
                self.assertEqual(self.report("ops", output)["ops"],
                                 self.report("ops", CASES / name, *options)["ops"])

    def test_cycles_are_one_run(self):
        for name in ("cycles-dated", "cycles-numbered"):
            self.assertEqual(self.opened(CASES / name)[:2], ([0, 1, 2, 3], [2, 3, 12, 13, 22, 23]))

    def test_cycles_in_folders_that_only_a_number_or_a_time_names(self):
        for kind, folder_of in (("number", lambda minute: minute),
                                ("time", lambda minute: f"2026-01-31T08-{minute}-00")):
            for file in (CASES / "cycles-dated").iterdir():
                self.write(f"{kind}/{folder_of(file.name[20:22])}/{file.name[:5]}.json.gz",
                           file.read_bytes())
            self.assertEqual(self.opened(self.scratch / kind)[:2],
                             ([0, 1, 2, 3], [2, 3, 12, 13, 22, 23]))
            self.assertEqual(self.opened(self.scratch / kind, "--run", folder_of("11"))[1],
                             [12, 13])

    def test_roles_are_one_run(self):
        folder = harness.recorded("areal-tracer")
        report = self.report("stats", folder, "--strict")
        self.assertEqual([row["label"] for row in report["ranks"]],
                         ["actor 0", "actor 1", "master 0", "ref 0"])
        self.assertEqual(self.report("stats", folder, "--ranks=2")["ranks"][0]["label"], "master 0")
        self.assertEqual(self.report("stats", folder, "--run", "actor")["summary"]["ranks"], 2)
        for trial in "ab":
            shutil.copytree(folder, self.scratch / trial)
        self.assertIn("holds 2 runs", self.rankline("stats", self.scratch, status=1).stderr)

    def test_json_beside_its_xplane_is_the_same_run(self):
        shutil.copytree(harness.recorded("jax-pipeline"), self.scratch / "jax")
        shutil.copy(next(self.scratch.glob("jax/*.json.gz")),
                    self.scratch / "jax/perfetto_trace.json.gz")
        report = self.report("stats", self.scratch / "jax")
        self.assertEqual((report["summary"]["ranks"], len(report["steps"])), (4, 3))
        self.assertRegex(str(report["notes"]), "trace.json.gz and 2 more are left out")
        self.assertEqual(self.report("stats", harness.recorded("jax-pipeline"), "--input-format",
                                     "xla-json")["summary"]["ranks"], 4)

    def test_a_dump_has_the_last_number_of_its_name(self):
        dumps = sorted(harness.recorded("hang").glob("*[0-9]*"))
        for index, naming in enumerate(("_dump_{0}", "nccl_trace_rank_7-{1}02_{0}")):
            for rank, dump in list(enumerate(dumps))[1:]:
                self.write(f"{index}/{naming.format(rank, 'ab'[rank // 2 % 2])}", dump.read_bytes())
            rows = self.report("hang", self.scratch / str(index))["ranks"]
            self.assertEqual([row["rank"] for row in rows], list(range(1, len(dumps))))

    def test_a_log_gives_way_to_the_traces_of_its_job(self):
        shutil.copytree(harness.recorded("1f1b"), self.scratch / "profiling")
        shutil.copytree(harness.recorded("torchtitan-log"), self.scratch / "structured_logs")
        self.assertIn("structured_logs is left out", self.opened(self.scratch)[3])
        self.assertEqual(self.report("stats", self.scratch, "--run", "logs")["summary"]["steps"], 4)

    def test_ascend(self):
        report = self.report("stats", harness.public("ascend-two-ranks"))
        self.assertEqual([row["rank"] for row in report["ranks"]], [0, 1])


class Shapes(Runs):
    def test_cycles_with_any_names(self):
        namings = ["rank{{}}_{0}.json", "{0}_rank{{}}.json", "t_{{}}_{0}.json", "{0}-{{}}.json",
                   "rank{{}}_2026-01-0{0}T10:00:0{{0}}.json", "rank{{}}/trace_{0}.json"]
        for index, naming in enumerate(namings):
            with self.subTest(naming):
                for cycle in (1, 2, 3):
                    self.launch(f"{index}/{naming.format(cycle)}".replace("{}", "{0}"), ranks=3,
                                steps=[cycle * 10], at_us=cycle * 90 * MINUTE_US)
                self.assertEqual(self.opened(self.scratch / str(index))[:2],
                                 ([0, 1, 2], [10, 20, 30]))
        self.assertEqual(self.opened(self.scratch / "1", "--run", "2_rank")[1], [20])

    def test_what_begins_another_run(self):
        restarts = {"steps again in new processes": {"pid": 200, "at_us": 9000},
                    "steps again a day later": {"at_us": DAY_US},
                    "another world size": {"steps": (8, 9), "ranks": 3, "at_us": 9000}}
        for name, options in restarts.items():
            with self.subTest(name):
                self.launch(f"{name}/rank{{}}.100.pt.trace.json")
                self.launch(f"{name}/rank{{}}.200.pt.trace.json", forward_us=200, **options)
                self.assertEqual(self.opened(self.scratch / name)[2], {200})
                self.assertEqual(self.opened(self.scratch / name, "--run", "@1")[2], {100})

    def test_a_resumed_job_goes_on_with_its_run(self):
        self.launch("iteration_4/rank{}.json")
        self.launch("iteration_10/rank{}.json", pid=200, steps=(8, 9), at_us=DAY_US)
        self.assertEqual(self.opened(self.scratch)[:2], ([0, 1], [2, 3, 8, 9]))

    def test_a_leftover_in_one_folder(self):
        self.put("iteration_4/rank1.json", 1, pid=50, at_us=-DAY_US, forward_us=50)
        self.put("iteration_4/rank0.json")
        self.launch("iteration_10/rank{}.json", steps=(8, 9), at_us=MINUTE_US * 5)
        self.assertEqual(self.opened(self.scratch)[:3], ([0, 1], [2, 3, 8, 9], {100}))

    def test_experiments_that_names_tell_apart_are_still_listed(self):
        self.launch("run1_rank{}.json")
        self.launch("run2_rank{}.json", pid=200, at_us=DAY_US, forward_us=200)
        self.assertIn("holds 2 runs", self.rankline("stats", self.scratch, status=1).stderr)
        self.assertEqual(self.opened(self.scratch, "--run", "run1")[2], {100})

    def test_damage_in_a_leftover_is_no_problem_of_the_run(self):
        self.launch("rank{}.json", at_us=DAY_US)
        old = self.put("rank2.json", 2, world=3)
        old.write_bytes(old.read_bytes()[:-20])
        self.assertEqual(self.opened(self.scratch)[0], [0, 1])
        self.rankline("stats", self.scratch, "--run", "@1", "--strict", status=1)

    def test_what_was_assumed_of_a_leftover_is_not_said_of_the_run(self):
        self.launch("iteration_20/trace_{}.json", world=0)
        self.launch("iteration_10/trace_{}.json", pid=200, at_us=DAY_US)
        self.assertNotIn("do not state their ranks", self.opened(self.scratch)[3])
        self.assertIn("do not state their ranks", self.opened(self.scratch, "--run", "@1")[3])

    def test_names_that_count_ranks_within_each_host(self):
        for naming, world in (("gpu-{}_rank{}.json", 4), ("job7_node{}_rank{}.json", 0),
                              ("host-{}.rank{}.json", 4)):
            folder = self.scratch / naming[:3]
            for rank in range(4):
                self.put(folder / naming.format(9 + rank // 2, rank % 2), rank, world)
            self.assertEqual(self.opened(folder)[:2], ([0, 1, 2, 3], [2, 3]), naming)

    def test_clocks_that_are_no_dates_part_nothing(self):
        for rank in range(2):
            self.put(f"rank{rank}.json", rank, at_us=(rank + 1) * DAY_US - EPOCH_US)
        self.assertEqual(self.opened(self.scratch)[0], [0, 1])

    def test_skewed_ranks_do_not_make_folders_overlap(self):
        for folder in (1, 2):
            for rank in range(2):
                self.put(f"iteration_{folder}/rank{rank}.json", rank, steps=[folder],
                         at_us=folder * 2000 + rank * 900_000)
        self.assertNotIn("laid end to end", self.opened(self.scratch)[3])

    def test_ascend_folders_named_after_processes(self):
        for cycle in (1, 2):
            for rank, pid in ((3, 977), (5, 812)):
                folder = f"host_{pid}_2026010{cycle}_ascend_pt"
                self.write(f"{folder}/profiler_info_{rank}.json", {"config": {}})
                for name in ("ASCEND_PROFILER_OUTPUT/trace_view.json", "PROF_01/out/msprof_7.json"):
                    self.put(f"{folder}/{name}", rank, world=None, steps=[cycle],
                             at_us=cycle * MINUTE_US)
        self.assertEqual(self.opened(self.scratch)[:2], ([3, 5], [1, 2]))

    def test_a_log_is_parted_only_where_its_steps_start_again(self):
        def log(*runs):
            return "".join(f"*train_{edge}* #0# ${EPOCH_US * 1000 + (second + late) * 10 ** 9}$ ns "
                           f"step &{step}&\n" for start, steps in runs
                           for second, step in enumerate(steps, start)
                           for edge, late in (("start", 0), ("end", 1)))
        for name, runs, steps in (("pause", [(0, [0, 1]), (9000, [2, 3])], [0, 1, 2, 3]),
                                  ("overlap", [(0, [0, 1, 0, 2, 1])], [0, 1, 2]),
                                  ("thrice", [(0, [0, 1, 2]), (30, [0, 1, 2, 3]), (60, [2, 3, 4])],
                                   [2, 3, 4])):
            with self.subTest(name):
                self.assertEqual(self.opened(self.write(f"{name}.log", log(*runs)))[1], steps)


harness.main()
