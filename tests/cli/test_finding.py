"""Finding ranks, runs and steps in folders. Every trace here is synthetic."""

import gzip
import json
import lzma
import os
import shutil
import threading
import unittest

import harness

EPOCH_US = 1_700_000_000_000_000


def trace(rank=None, step=None, start_us=0, forward_us=100):
    """One forward and one backward. The forward's length tells files apart in a report."""
    def span(name, start, length):
        return {"ph": "X", "cat": "user_annotation", "name": name, "pid": 7, "tid": 7,
                "ts": EPOCH_US + start_us + start, "dur": length}
    events = [span("Forward 0", 10, forward_us), span("Backward 0", 500, 200)]
    if step is not None:
        events.append(span(f"ProfilerStep#{step}", 0, 1000))
    header = {} if rank is None else {"distributedInfo": {"rank": rank}}
    return {"schemaVersion": 1, **header, "traceEvents": events}


class Finding(harness.Case):
    def put(self, name, **options):
        content = json.dumps(trace(**options)).encode()
        return self.write(name, gzip.compress(content) if name.endswith(".gz") else content)

    def forwards(self, *arguments):
        """The length in microseconds of each rank's forwards."""
        ranks = self.report("stats", *arguments)["ranks"]
        return {row["rank"]: row["forward_ns"] // 1000 for row in ranks}

    def steps(self, *arguments):
        return [row["step"] for row in self.report("stats", *arguments)["steps"]]

    def failure(self, *arguments, **options):
        done = self.rankline("stats", *arguments, status=1, **options)
        self.assertEqual(done.stdout, "")
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        return done.stderr


class Ranks(Finding):
    def test_every_writers_naming_gives_the_rank(self):
        namings = [
            "worker{0}_step_12.169412820155{0}.pt.trace.json",
            "rank-{0}.Jul_15_10_52_4{0}.107{0}.pt.trace.json.gz", "rank{0}.json.gz",
            "sampled_rank-{0}.json.gz", "inference_rank_{0}.json.gz",
            "profiling/traces/iteration_10/rank{0}_trace.json.gz", "device/rank-{0}.json",
            "dp0_pp0_tp{0}_dcp0_ep0_rank{0}.177370974234130955{0}.pt.trace.json.gz",
            "graph_capture_rank_{0}.1773709742341309550.pt.trace.json.gz", "prof_rank-{0}.json.gz",
            "trace/setup0/actor_train_r{0}.json", "megatron_kineto_{0}.json", "{0}.json",
            "rank{0}/trace.json", "node{0}/rank{0}.json", "host{0}_pid{0}77_rank{0}.json",
            "llama_pp4_tp2_rank{0}.json", "local_rank0_global_rank{0}.json",
            "profile_record_tmp_file_for_rank_{0}",
        ]
        for index, naming in enumerate(namings):
            with self.subTest(naming):
                for rank in (3, 5):
                    self.put(f"{index}/{naming.format(rank)}", forward_us=100 + rank)
                self.assertEqual(self.forwards(self.scratch / str(index)), {3: 103, 5: 105})

    def test_names_give_the_place_without_a_rank(self):
        for stage in range(2):
            for shard in range(2):
                self.put(f"1712345678.25-TP-{shard}-PP-{stage}.trace.json.gz",
                         forward_us=100 + 10 * stage + shard)
        rows = self.report("stats", self.scratch)["ranks"]
        self.assertEqual([(row["pp_rank"], row["tp_rank"], row["forward_ns"]) for row in rows],
                         [(0, 0, 100_000), (0, 1, 101_000), (1, 0, 110_000), (1, 1, 111_000)])

    def test_header_wins_over_name_even_when_choosing_ranks(self):
        self.put("rank0.json", rank=9, forward_us=109)
        self.put("rank1.json", rank=8, forward_us=108)
        self.assertEqual(self.forwards(self.scratch), {8: 108, 9: 109})
        self.assertEqual(self.forwards(self.scratch, "--ranks", "9"), {9: 109})
        self.assertEqual(self.forwards(self.scratch, "--ranks", "1,9"), {9: 109})

    def test_natural_order_with_a_note(self):
        for folder, names in {"a": ["part2.json", "part10.json"], "b": ["x.json", "y.json"],
                              "c": ["gpu-a_77.1700000001.pt.trace.json",
                                    "worker-0_78.1700000000.pt.trace.json"]}.items():
            with self.subTest(names):
                for index, name in enumerate(names):
                    self.put(f"{folder}/{name}", forward_us=100 + index)
                self.assertEqual(self.forwards(self.scratch / folder), {0: 100, 1: 101})
                self.assertEqual(self.forwards(self.scratch / folder, "--ranks", "1"), {1: 101})
                self.assertIn("order", str(self.report("stats", self.scratch / folder)["notes"]))

    def test_ranks_that_each_host_counts_anew_are_all_kept(self):
        for index, name in enumerate(["node0/rank0.json", "node0/rank1.json", "node1/rank0.json"]):
            self.put(name, forward_us=100 + index)
        self.assertEqual(self.forwards(self.scratch), {0: 100, 1: 101, 2: 102})

    def test_an_identifier_in_two_logs_is_one_row(self):
        for step, name in enumerate(["actor.log.1", "actor.log"]):
            self.write(name, "".join(
                f"20240530-10:15:02.123 benchmark DEBUG: *train_{edge}* #actor_0# "
                f"${EPOCH_US * 1000 + step * 9000 + time}$ ns step &{step}&\n"
                for edge, time in (("start", 0), ("end", 1000))))
        rows = self.report("ops", self.scratch, "--by-rank")["ops"]
        self.assertEqual([(row["label"], row["count"]) for row in rows], [("actor_0", 2)])

    def test_pattern_chooses_and_places(self):
        self.put("a/x7y.json", forward_us=107)
        self.put("a/z4y.json", forward_us=104)
        self.put("a/rank0.json")
        self.assertEqual(self.forwards(self.scratch / "a", "--pattern", r"^.(?<rank>\d)y"),
                         {4: 104, 7: 107})
        self.put("b/gpu6/t.json", forward_us=106)
        self.put("b/gpu2/t.json", forward_us=102)
        self.assertEqual(self.forwards(self.scratch / "b", "--pattern", r"gpu(?P<rank>\d)/"),
                         {2: 102, 6: 106})
        self.assertIn("left out 3", self.failure(self.scratch / "a", "--pattern", "nothing"))

    def test_ranks_skips_files_by_name(self):
        self.put("rank0.json")
        self.write("rank1.json", "broken")
        self.assertEqual(self.report("stats", self.scratch, "--ranks", "0")["problems"], [])
        self.assertIn("--ranks", self.failure(harness.recorded("1f1b"), "--ranks", "7"))

    def test_two_files_of_one_rank_and_time(self):
        self.put("rank0.json")
        self.put("rank0.json.gz")
        report = self.report("stats", self.scratch)
        self.assertEqual(report["ranks"][0]["forward_ns"], 100_000)
        self.assertEqual([row["kind"] for row in report["problems"]], ["duplicate_rank"])

    def test_result_is_the_same_for_any_number_of_threads(self):
        folder = self.scratch / "run"
        shutil.copytree(harness.recorded("1f1b"), folder)
        os.chmod(folder, 0o700)
        self.write("run/rank4_trace.json.gz", "")
        self.write("run/rank5_trace.json.gz", "no")
        outputs = {self.rankline("stats", folder, "--json", "--jobs", jobs).stdout
                   for jobs in (1, 2, 3, 16)}
        self.assertEqual(len(outputs), 1)


class Runs(Finding):
    def test_several_runs_are_listed_and_chosen(self):
        layouts = {"folders": "{}/rank{}.json", "names": "{}_rank{}.json"}
        for folder, layout in layouts.items():
            for run, length in (("run1", 101), ("run2", 102)):
                for rank in range(2):
                    self.put(f"{folder}/{layout.format(run, rank)}", forward_us=length)
            message = self.failure(self.scratch / folder)
            for part in ("2 runs", "run1", "run2", "--run"):
                self.assertIn(part, message)
            self.assertEqual(self.forwards(self.scratch / folder, "--run", "run2"),
                             {0: 102, 1: 102})
            self.assertIn("run1", self.failure(self.scratch / folder, "--run", "other"))
            self.assertIn("could mean 2", self.failure(self.scratch / folder, "--run", "run"))

    def test_files_with_the_same_header_rank_are_different_runs(self):
        self.put("baseline.json", rank=0, forward_us=101)
        self.put("tuned.json", rank=0, forward_us=102)
        self.assertEqual(self.forwards(self.scratch, "--run", "tuned"), {0: 102})

    def test_nameless_files_from_different_days_are_different_runs(self):
        self.put("monday.json", forward_us=101)
        self.put("tuesday.json", forward_us=102, start_us=86_400_000_000)
        self.assertEqual(self.forwards(self.scratch, "--run", "tuesday"), {0: 102})

    def test_two_jobs_in_one_tensorboard_folder(self):
        for job, count in ((1, 2), (2, 3)):
            for rank in range(count):
                self.put(f"host_{job}0{rank}.17000{job}000{9 - rank}.pt.trace.json", rank=rank,
                         forward_us=100 + job)
        self.assertEqual(self.forwards(self.scratch, "--run", "host_200"),
                         {0: 102, 1: 102, 2: 102})

    def test_folders_that_complete_each_other_are_one_run(self):
        self.put("tiger/rank0.json")
        self.put("zebra/rank1.json")
        self.assertEqual(list(self.forwards(self.scratch)), [0, 1])

    def test_files_named_together_are_one_job(self):
        paths = [self.put("a/one.json", rank=1), self.put("b/two.json", rank=4)]
        self.assertEqual(list(self.forwards(*paths)), [1, 4])
        self.assertEqual(list(self.forwards(paths[0].parent, paths[1])), [1, 4])
        self.assertEqual(self.report("stats", *paths, paths[0])["problems"], [])

    def test_megatron_sizes_pick_a_run(self):
        for run in ("wallclock-1f1b", "wallclock-interleaved"):
            for path in (harness.recorded(run) / "megatron").iterdir():
                self.write(path.name, path.read_bytes())
        self.assertIn("--vpp-size", self.failure(self.scratch))
        report = self.report("--data-dir", self.scratch, "--pp-size", 4, "--vpp-size", 2,
                             "--port", 8050)
        self.assertEqual([round(row["bubble"] * 100, 2) for row in report["ranks"]],
                         [16.81, 16.71, 16.87, 16.62])
        self.assertIn("--port", str(report["notes"]))
        self.assertIn("--pp-size 4 --vpp-size 1", self.failure(self.scratch, "--pp-size", 8))

    def test_input_format_picks_among_formats(self):
        report = self.report("stats", harness.recorded("wallclock-1f1b"),
                             "--input-format", "event-times")
        self.assertEqual(round(report["summary"]["window_ns"] / harness.MS, 2), 3365.56)

    def test_execution_traces_are_companions(self):
        pair = harness.recorded("et-pair")
        for rank in range(2):
            for folder, kind in (("host", "et"), ("device", "kineto")):
                self.write(f"{folder}/rank-{rank}.json.gz",
                           (pair / f"pp_{kind}_{rank}.json.gz").read_bytes())
        for paths in ([pair], [self.scratch], sorted(pair.iterdir())):
            report = self.report("stats", *paths)
            self.assertEqual((report["summary"]["ranks"], report["problems"]), (2, []))
        self.assertIn("Kineto", self.failure(self.scratch / "host"))

    def test_exports_beside_their_sources_are_not_loaded_twice(self):
        for path in harness.recorded("1f1b").iterdir():
            self.write(f"run/{path.name}", path.read_bytes())
        run = self.scratch / "run"
        whole = self.report("stats", run)
        for index, ranks in enumerate(["0-1", "2-3"]):
            self.rankline("export", run, "--ranks", ranks, "--level", "pipeline",
                          "-o", run / f"reduced{index}.json")
        for paths in ([run], sorted(run.iterdir())):
            report = self.report("stats", *paths)
            self.assertEqual((report["summary"], report["problems"]), (whole["summary"], []))
        for path in run.glob("rank*"):
            path.unlink()
        self.assertEqual(self.report("stats", run)["summary"]["bubble"], whole["summary"]["bubble"])


class Steps(Finding):
    def iterations(self, step_of, start_of=lambda number: number * 10_000):
        for number in (10, 20, 30):
            for rank in range(2):
                self.put(f"iteration_{number}/rank{rank}_trace.json", step=step_of(number),
                         start_us=start_of(number))

    def test_iteration_folders_are_steps_of_one_run(self):
        self.iterations(lambda number: number - 1)
        self.assertEqual(self.steps(self.scratch), [9, 19, 29])
        self.assertEqual(self.forwards(self.scratch), {0: 300, 1: 300})
        self.assertEqual(self.steps(self.scratch / "iteration_20"), [19])
        self.assertEqual(self.steps(*sorted(self.scratch.glob("*/*"))), [9, 19, 29])

    def test_step_skips_folders(self):
        self.iterations(lambda number: number - 1)
        for number in (10, 30):
            self.write(f"iteration_{number}/rank1_trace.json", "")
        for step in ("19", "20", "15-19"):
            self.assertEqual(self.steps(self.scratch, "--step", step, "--strict"), [19])

    def test_step_may_be_the_number_of_the_only_folder(self):
        self.put("iteration_10/rank0.json", step=9)
        for number in (9, 10):
            self.assertEqual(self.steps(self.scratch, "--step", number), [9])
        self.failure(self.scratch, "--step", 11)

    def test_steps_past_their_folders_number_are_found(self):
        self.iterations(lambda number: number + 1)
        self.assertEqual(self.steps(self.scratch, "--step", "11-21"), [11, 21])
        self.assertEqual(self.steps(self.scratch, "--step", "31"), [31])

    def test_steps_without_numbers_of_their_own_take_their_folders(self):
        for step in (None, 2):
            self.iterations(lambda _, step=step: step)
            self.assertEqual(self.steps(self.scratch), [10, 20, 30])

    def test_folders_that_restart_the_clock_follow_each_other(self):
        self.iterations(lambda number: number, lambda _: 0)
        report = self.report("stats", self.scratch, "--strict")
        self.assertEqual([row["window_ns"] for row in report["steps"]], [690_000] * 3)
        self.assertEqual(self.forwards(self.scratch), {0: 300, 1: 300})

    def test_time_stamped_files_of_one_worker(self):
        for folder, header, steps in (("a", True, (3, 7)), ("b", False, (None, None))):
            for rank in range(2):
                for part, step in enumerate(steps):
                    self.put(f"{folder}/host_5{rank}.170000{part}00{rank}.pt.trace.json",
                             rank=rank if header else None, step=step, start_us=part * 10_000)
            self.assertEqual(self.forwards(self.scratch / folder), {0: 200, 1: 200})
        self.assertEqual(self.steps(self.scratch / "a"), [3, 7])
        self.assertEqual(self.steps(self.scratch / "b"), [0, 1])


class Trouble(Finding):
    def test_missing_empty_and_foreign_files(self):
        cases = {self.scratch / "absent.json": "No such file",
                 self.write("empty.json", ""): "empty",
                 self.write("words.json", "hello\n"): "not a trace",
                 self.write("a.xz", lzma.compress(b"[]")): "xzcat",
                 self.write("a.gz", gzip.compress(gzip.compress(b"[]"))): "gzipped twice",
                 shutil.make_archive(self.scratch / "a", "xztar", harness.DATA / "damaged"): "xz",
                 self.write("lfs.json", "version https://git-lfs.github.com/spec/v1\n"): "LFS",
                 self.write("late.json", f"Welcome\n\n{json.dumps(trace())}"): "on line 3",
                 self.write("a.nsys-rep", b"NVIDIA Tegra Profiler Report 1\n\0"): "Nsight"}
        for path, cause in cases.items():
            message = self.failure(path)
            self.assertIn(str(path), message)
            self.assertIn(cause, message)

    def test_nothing_found_says_what_was_looked_at(self):
        self.write("notes.txt", "hello\n")
        self.write("deep/config.json", {"lr": 0.1})
        message = self.failure(self.scratch)
        for part in ("2 files", "2 folders", "notes.txt", "--pattern"):
            self.assertIn(part, message)

    def test_bad_rank_files_are_reported_and_other_files_are_not(self):
        self.write("rank0.json", "")
        self.put("rank1.json")
        self.write("rank2.json", b"\x00\x01garbage")
        self.write("rank3.json.gz", b"\x1f\x8b\x08")
        for name in ("README.md", "config.json", "rank1.log", "rank1_memory.json", ".rank4.json"):
            self.write(name, {"lr": 0.1})
        os.mkfifo(self.scratch / "rank5.json")
        report = self.report("stats", self.scratch)
        self.assertEqual([row["rank"] for row in report["ranks"]], [1])
        self.assertEqual([os.path.basename(row["file"]) for row in report["problems"]],
                         ["rank0.json", "rank2.json", "rank3.json.gz"])
        self.rankline("stats", self.scratch, "--strict", status=1)

    def test_backups_and_the_report_being_written_are_no_ranks_or_runs(self):
        for name in ("rank0.json.gz", "rank1.json", "rank2.json.tmp", "rank0.json.tmp",
                     "rank1.json.bak", "rank1.json~", "rank1 (1).json"):
            self.put(name)
        self.write("stats.json", "")
        self.assertEqual(list(self.forwards(self.scratch, "--strict")), [0, 1, 2])
        self.assertIn("3 more are left out", str(self.report("stats", self.scratch)["notes"]))

    def test_a_rank_in_another_compression_is_reported(self):
        self.put("rank0.json")
        self.write("rank1.json.xz", lzma.compress(b"[]"))
        self.assertIn("xzcat", self.report("stats", self.scratch)["problems"][0]["message"])

    def test_symbolic_links(self):
        self.put("run/iteration_1/rank0.json")
        os.symlink("iteration_1", self.scratch / "run/a_latest")
        os.symlink("..", self.scratch / "run/iteration_1/up")
        self.assertEqual(list(self.forwards(self.scratch / "run", "--strict")), [0])
        os.symlink("loop", self.scratch / "run/loop")
        self.assertIn("symbolic", self.report("stats", self.scratch)["problems"][0]["message"])
        self.assertIn("symbolic", self.failure(self.scratch / "run/loop"))

    @unittest.skipIf(os.geteuid() == 0, "root can read any file")
    def test_unreadable_files(self):
        self.put("rank0.json").chmod(0)
        self.assertIn("Permission denied", self.failure(self.scratch))
        self.put("rank1.json")
        self.assertIn("Permission", self.report("stats", self.scratch)["problems"][0]["message"])

    def test_streams_give_what_files_give(self):
        path = harness.recorded("1f1b") / "rank0_trace.json.gz"
        fifo = self.scratch / "pipe"
        os.mkfifo(fifo)
        self.env["TMPDIR"] = str(self.scratch)
        for options in ([], ["--from", "1s"]):
            expected = self.report("ops", path, *options)["ops"]
            self.assertEqual(self.report("ops", "-", *options, stdin=path.read_bytes())["ops"],
                             expected)
            writer = threading.Thread(target=fifo.write_bytes, args=[path.read_bytes()],
                                      daemon=True)
            writer.start()
            self.assertEqual(self.report("ops", fifo, *options)["ops"], expected)
            writer.join()
        self.assertEqual(list(self.scratch.iterdir()), [fifo])
        self.assertIn("standard input: is empty", self.failure("-"))
        self.env["TMPDIR"] = str(self.scratch / "absent")
        self.assertIn("TMPDIR", self.failure("-", "--from", "1s", stdin=b"[]"))

    def test_the_number_of_a_descriptor_is_no_rank(self):
        reading, writing = os.pipe()
        os.write(writing, json.dumps(trace()).encode())
        os.close(writing)
        self.addCleanup(os.close, reading)
        report = self.report("stats", f"/dev/fd/{reading}", pass_fds=[reading])
        self.assertEqual(report["ranks"][0]["rank"], 0)

    def test_file_names_cannot_control_the_terminal(self):
        self.assertNotIn("\x1b", self.failure(self.write("a\x1b[2J\n.json", "")))


harness.main()
