"""Nsight Systems' SQLite exports: real ones, synthetic twins of Kineto jobs, and damaged ones."""

import gzip
import json
import random
import sqlite3
import struct

import harness
from harness import MS, public, recorded
from nsight_reports import START_NS, Report, kineto_rows, thread_id
from timelines import ALL_REDUCE, SEND_RECV

SECRET = "hunter2-not-for-show"
KINETO_ORIGIN_NS = 1_790_857_026_000_000_000 + 4_458_676_000_000_000


class Case(harness.Case):
    def setUp(self):
        super().setUp()
        probe = Report(self.scratch / "probe" / "probe.sqlite").close()
        if "without libsqlite3" in self.rankline("stats", probe, status=1).stderr:
            self.skipTest("built without libsqlite3")

    def ops(self, *arguments, **options):
        return {row["name"]: row for row in self.report("ops", *arguments, **options)["ops"]}

    def problems(self, report):
        return [(problem["kind"], problem["count"]) for problem in report["problems"]]

    def ranks(self, path):
        return [row["rank"] for row in self.report("stats", path)["ranks"]]

    def simple(self, name, processes=((1, 0),), **options):
        """Each process, a pid with its device, runs one kernel as long as its pid in ms."""
        report = Report(self.scratch / name, **options)
        for pid, device in processes:
            report.call("cudaLaunchKernel", 10, 20, pid, correlation=1)
            report.kernel("gemm", 30, 30 + pid * MS, pid, device, correlation=1)
        return report


class RealReports(Case):
    def kernels(self, name):
        """A row for each kernel's name."""
        rows = self.report("tree", public(f"nsys/{name}.sqlite.gz"), "--bottom-up")["tree"]
        return [row for row in rows if row["depth"] == 0 and row["total_ns"] == 0
                and row["device_ns"] > 0 and not row["name"].startswith("Mem")]

    def totals(self, name):
        kernels = self.kernels(name)
        return sum(row["count"] for row in kernels), sum(row["device_ns"] for row in kernels)

    def test_eight_ranks_in_one_report_exported_three_ways(self):
        for export in ("plain", "payloads", "utc"):
            report = self.report("stats", recorded("nsys-1f1b") / export)
            self.assertEqual(report["summary"]["steps"], 3)
            self.assertAlmostEqual(report["summary"]["window_ns"] / MS, 4725.0, delta=24)
            for row, bubble in zip(report["ranks"],
                                   (35.5, 35.8, 36.1, 36.5, 35.9, 35.9, 36.0, 36.1), strict=True):
                self.assertAlmostEqual(100 * row["bubble"], bubble, delta=0.1)
            self.assertEqual(self.problems(report), [("unpaired_event", 8)])
            self.assertIn("inferred from the order", str(report["notes"]))

    def test_two_gpus_that_exchange_all_to_all(self):
        path = public("nsys/h100_2gpu_training.sqlite.gz")
        self.assertEqual(self.totals("h100_2gpu_training")[0], 1993 + 2017)
        self.assertEqual([row["compute_ns"] for row in self.report("kernels", path)["ranks"]],
                         [253_690_832, 256_095_624])
        comms = self.report("comms", path)
        calls = {row["name"]: row["count"] for row in comms["comms"]}
        # 33 kernels a rank, the first without its launch; and one call that the recording ends in.
        self.assertEqual(calls, {"all_to_all": 2 * 33 + 1})
        self.assertEqual([problem["offset"] for problem in comms["problems"]], [None])
        self.assertEqual(self.report("items", path)["items"], [])
        self.assertLess(len(self.ops(path)), 300)

    def test_emit_nvtx(self):
        self.assertEqual(self.totals("mnist_emit_nvtx"), (9345, 379_929_359))
        ops = self.ops(public("nsys/mnist_emit_nvtx.sqlite.gz"))
        loader, = (row for name, row in ops.items() if "DataLoader" in name)
        self.assertAlmostEqual(loader["total_ns"] / 1e9, 11.2, delta=0.1)
        self.assertEqual(ops["TBackward0"]["count"], 118)

    def test_an_old_schema_and_a_graph_without_a_table_of_kernels(self):
        self.assertEqual(self.totals("saxpy_schema2"), (5, 88_573_480))
        self.assertEqual(self.totals("cuda_graph"), (1, 3264))
        self.assertIn("--cuda-graph-trace=node",
                      self.rankline("stats", public("nsys/cuda_graph.sqlite.gz")).stderr)


class SyntheticReports(Case):
    def assert_same_job(self, found, expected):
        self.assertEqual(self.report("items", found)["items"],
                         self.report("items", expected)["items"])
        stats = [self.report("stats", path)["summary"] for path in (found, expected)]
        self.assertEqual(stats[0]["bubble"], stats[1]["bubble"])
        self.assertGreater(stats[0]["bubble"], 0.2)

    def test_a_report_for_each_rank_is_the_same_job_as_in_kineto_form(self):
        for style in ("runtime", "megatron"):
            kineto, _ = self.gpu_pipeline("--style", style, name=style)
            for rank in range(4):
                start_ns = KINETO_ORIGIN_NS - 7_000 * MS * rank
                report = Report(self.scratch / f"{style}-nsys" / f"profile_{9000 - rank}.sqlite",
                                start_ns, RANK=rank, WORLD_SIZE=4, SLURM_PROCID=0)
                for method, values in kineto_rows(kineto / f"rank{rank}_trace.json", 77, start_ns):
                    getattr(report, method)(*values)
                report.close()
            self.assert_same_job(self.scratch / f"{style}-nsys", kineto)

    def test_so_is_one_report_of_all_ranks_with_its_rows_in_any_order(self):
        kineto, _ = self.gpu_pipeline("--style", "megatron")
        rows = [row for rank in range(4) for row in
                kineto_rows(kineto / f"rank{rank}_trace.json", 500 - rank, KINETO_ORIGIN_NS)]
        random.Random(1).shuffle(rows)
        report = Report(self.scratch / "all.sqlite", KINETO_ORIGIN_NS, ["torchrun", "--nnodes=1"])
        for method, values in rows:
            getattr(report, method)(*values)
        self.assert_same_job(report.close(), kineto)
        self.assertEqual(self.ops(report.path, "--from", "1ms", "--ranks", 2)["aten::mm"]["count"],
                         self.ops(kineto, "--from", "1ms", "--ranks", 2)["aten::mm"]["count"])

    def test_sequence_numbers_in_names_pair_backwards_with_forwards(self):
        for rank in range(2):
            report = Report(self.scratch / f"run/{rank}.sqlite", RANK=rank, WORLD_SIZE=2)

            def run(name, kernel, turn, tid=1):
                at = 1000 * turn + 1
                report.range(name, at, at + 50, tid=tid)
                report.call("cudaLaunchKernel", at + 10, at + 20, tid=tid, correlation=at)
                report.kernel(kernel, at + 100, at + 900, correlation=at)

            for turn, batch in enumerate((0, 1, 2, 2, 0, 1)):
                gives = (turn < 3) == (rank == 0)
                at = 4 * turn + 8 * (turn >= 3)
                run("ncclSend" if gives else "ncclRecv", SEND_RECV, at + 1)
                if turn < 3:
                    run(f"aten::mm, seq = {70 + batch}, op_id = {turn}", "gemm",
                        at + 2 * (not gives))
                else:
                    run(f"MmBackward0, seq = {70 + batch}, op_id = {turn}", "gemm",
                        at + 2 * (not gives), tid=2)
            report.close()
        items = self.report("items", self.scratch / "run")["items"]
        self.assertEqual([f"{item['kind']}{item['microbatch']}" for item in items],
                         "F0 F1 F2 B2 B0 B1".split() * 2)

    def test_ranks_come_from_the_environment_or_else_are_inferred(self):
        for index, (environment, rank) in enumerate([
                ({"SLURM_PROCID": 5}, 5), ({"PMI_RANK": 3, "SLURM_PROCID": 0}, 3),
                ({"LOCAL_RANK": 1, "OMPI_COMM_WORLD_RANK": 9}, 9)]):
            self.assertEqual(self.ranks(self.simple(f"{index}.sqlite", **environment).close()),
                             [rank])
        second = self.simple("second.sqlite", [(3, 1), (4, 0)], SLURM_PROCID=7,
                             command="torchrun --nnodes 2 --node-rank 1 --nproc_per_node=2".split())
        second.range("load", 1, 2, pid=9)
        report = self.report("stats", second.close())
        self.assertEqual([(row["rank"], row["busy_ns"]) for row in report["ranks"]],
                         [(2, 4 * MS), (3, 3 * MS)])
        self.assertRegex(str(report["notes"]),
                         "are left out.*inferred from the order of their GPUs")

    def test_reports_of_nodes_that_do_not_say_which_they_are(self):
        for node in range(2):
            self.simple(f"run/node{node}.sqlite", [(1 + 2 * node, 0), (2 + 2 * node, 1)],
                        host=f"host{node}", command=["torchrun", "--nnodes=2"]).close()
        self.assertEqual([(row["rank"], row["busy_ns"] / MS)
                          for row in self.report("stats", self.scratch / "run")["ranks"]],
                         [(0, 1), (1, 2), (2, 3), (3, 4)])

    def test_every_rank_says_which_gpu_it_ran_on(self):
        for processes in ([(1, 3)], [(1, 2), (2, 5)]):
            path = self.simple(f"{len(processes)}.sqlite", processes, command=["torchrun"]).close()
            self.assertEqual([row["device"] for row in self.report("stats", path)["ranks"]],
                             [device for _, device in processes])

    def test_a_process_that_drives_two_gpus_gives_two_rows(self):
        report = self.simple("two.sqlite", [(1, 0), (2, 2)], command=["torchrun"])
        report.call("cudaLaunchKernel", 21, 25, correlation=2)
        report.kernel("gemm", 30, 30 + 5 * MS, device=1, correlation=2)
        rows = self.report("stats", report.close())["ranks"]
        self.assertEqual(sorted((row["device"], row["busy_ns"] / MS) for row in rows),
                         [(0, 1), (1, 5), (2, 2)])
        self.assertEqual(self.report("tree", report.path)["summary"]["device_ns"], 8 * MS)

    def test_nccl_payloads_give_bytes_and_peers(self):
        for binary in (False, True):
            for rank in range(2):
                report = Report(self.scratch / f"{binary}/{rank}.sqlite", RANK=rank, WORLD_SIZE=2)
                group = 2**64 - 5
                for at, name, kernel, size in ((100, "ncclRecv" if rank else "ncclSend", SEND_RECV,
                                                64),
                                               (9000, "ncclAllReduce", ALL_REDUCE, 4096)):
                    report.nccl(name, at, at + 10, (group, size, 1 - rank), binary=binary)
                    report.range("ncclGroupEnd", at + 20, at + 50)
                    report.call("cuLaunchKernelEx", at + 30, at + 40, correlation=at)
                    report.kernel(kernel, at + 60 + 500 * rank, at + 1000, correlation=at)
                report.close()
            comms = self.report("comms", self.scratch / str(binary), "--strict")["comms"]
            self.assertEqual({row["name"]: (row["bytes"], row["wait_ns"]) for row in comms},
                             {"send": (64, 500), "recv": (64, 0), "all_reduce": (8192, 500)})
        exported = self.rankline("export", self.scratch / "True", "--to", "chrome", "-o",
                                 "-").stdout
        self.assertIn(str(group), exported)

    def test_megatron_and_transformer_engine_ranges(self):
        report = Report(self.scratch / "bridge.sqlite")
        for step in (10, 11):
            at = step * 1000
            report.range(f"megatron.bridge.training.train.train.training_step_{step}", at, at + 900)
            report.call("cudaLaunchKernel", at + 10, at + 20, correlation=step)
            report.kernel("gemm", at + 30, at + 800, correlation=step)
        self.assertEqual([row["step"] for row in self.report("stats", report.close())["steps"]],
                         [10, 11])

    def test_the_stored_environment_is_never_shown(self):
        path = self.simple("secret.sqlite", command=["python", f"--token={SECRET}"], RANK=SECRET,
                           HF_TOKEN=SECRET, **{SECRET: 1}).close()
        self.assertIn(SECRET.encode(), path.read_bytes())
        runs = [[command, "--json"] for command in ("stats", "ops", "tree", "kernels", "why")]
        runs += [["view"], *(["export", "--to", to, "-o", "-"] for to in ("chrome", "svg"))]
        for command, *options in runs:
            done = self.rankline(command, path, *options)
            self.assertNotIn(SECRET, done.stdout + done.stderr, command)
        events = json.loads(self.rankline("export", path, "--to=chrome", "-o", "-").stdout)
        kernel, = (event for event in events["traceEvents"] if event.get("name") == "gemm")
        self.assertEqual(kernel["args"]["gridX"], 132)

    def test_the_file_is_left_as_it_was(self):
        path = self.simple("alone/a.sqlite").close()
        before = path.read_bytes()
        self.assertEqual(self.ops("-", stdin=gzip.compress(before))["gemm"]["total_ns"], MS)
        self.rankline("tree", path)
        self.assertEqual([(file, file.read_bytes()) for file in path.parent.iterdir()],
                         [(path, before)])


class DamagedReports(Case):
    def many(self, name):
        report = Report(self.scratch / name)
        for index in range(5000):
            report.kernel("gemm", 100 * index + 1, 100 * index + 50)
        return report.close()

    def test_bad_rows_cost_only_themselves(self):
        report = self.simple("rows.sqlite")
        report.kernel("gemm", "soon", 5)
        report.kernel("gemm", 1, 2**63 - 1)
        report.kernel("gemm", 9, 5)
        report.range("open", 5, None)
        report.add("NVTX_EVENTS", 5, 9, 59, "ncclSend", thread_id(1, 1), None, '{"Peer rank": [',
                   b"x")
        answer = self.report("ops", report.close())
        self.assertEqual(sorted(self.problems(answer)),
                         [("bad_record", 2), ("negative_duration", 1), ("unpaired_event", 1)])
        self.assertEqual({row["name"] for row in answer["ops"]},
                         {"gemm", "cudaLaunchKernel", "ncclSend"})

    def test_a_cut_file_keeps_what_is_there(self):
        whole = self.many("whole.sqlite").read_bytes()
        answer = self.report("ops", self.write("cut.sqlite", whole[:len(whole) * 3 // 4]))
        self.assertIn(("truncated_file", 1), self.problems(answer))
        self.assertTrue(2500 < answer["ops"][0]["count"] < 5000)
        done = self.rankline("ops", self.write("stub.sqlite", whole[:4096]), status=1)
        self.assertRegex(done.stderr, r"^rankline: \S*stub.sqlite: .*\n$")

    def test_views_and_computed_columns_do_not_run(self):
        report = self.simple("view.sqlite")
        report.database.executescript("""
            DROP TABLE NVTX_EVENTS;
            CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE n(start) AS
                (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT start FROM n;
            ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD shortName AS (zeroblob(900000000));""")
        self.assertEqual(self.ops(report.close(), "--strict")["gemm"]["count"], 1)

    def test_a_table_whose_pages_repeat_ends(self):
        path = self.many("loop.sqlite")
        with sqlite3.connect(path) as database:
            root, = database.execute("SELECT rootpage FROM sqlite_master WHERE name = "
                                     "'CUPTI_ACTIVITY_KIND_KERNEL'").fetchone()
        data = bytearray(path.read_bytes())
        page = 4096 * (root - 1)
        first, second = struct.unpack_from(">2H", data, page + 12)
        data[page + second:page + second + 4] = data[page + first:page + first + 4]
        answer = self.report("ops", self.write("loop.sqlite", bytes(data)))
        self.assertEqual(self.problems(answer), [("truncated_file", 1)])

    def test_a_report_without_events_says_how_to_record(self):
        path = Report(self.scratch / "empty.sqlite", START_NS).close()
        self.assertIn("--trace=cuda,nvtx", self.rankline("stats", path, status=1).stderr)


harness.main()
