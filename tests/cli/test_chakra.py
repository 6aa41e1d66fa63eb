"""Chakra's protobuf traces, written and read."""

import gzip
import graphlib
import os
import shutil
import subprocess

import harness
from execution_traces import (chakra_file, chakra_messages, chakra_nodes, execution_trace, fields,
                              kineto, load)
from harness import SAMPLES, SOURCE, public, recorded

COMPUTE, SEND, RECEIVE, COLLECTIVE = 4, 5, 6, 7
US = 1000


class ChakraCase(harness.Case):
    def setUp(self):
        super().setUp()
        probe = self.write("probe", chakra_file((0, COMPUTE, 1, [], {})))
        done = subprocess.run([harness.RANKLINE, "stats", probe], capture_output=True, env=self.env)
        probe.unlink()
        if b"built without protobuf-c" in done.stderr:
            self.skipTest("built without protobuf-c")

    def assert_acyclic(self, nodes):
        graph = {node["id"]: node["data"] for node in nodes}
        self.assertEqual(sorted(graphlib.TopologicalSorter(graph).static_order()), sorted(graph))


class Export(ChakraCase):
    def link(self, flat=False):
        self.rankline("link", self.write("et.json", execution_trace(flat)),
                      self.write("kineto.json", kineto()), "-o", self.scratch / "linked.json")
        return self.scratch / "linked.json"

    def export(self, *paths):
        self.done = self.rankline("export", *paths, "--to", "chakra", "-o", self.scratch / "out.et")
        return chakra_nodes(self.scratch / "out.et")

    def test_communication_has_its_type_size_and_peer(self):
        for flat in (False, True):
            found = [(n["type"], n.get("comm_type"), n["comm_size"], n.get("comm_dst"), n["us"])
                     for n in self.export(self.link(flat)) if n["type"] != COMPUTE]
            self.assertEqual(found, [(COLLECTIVE, 0, 1024, None, 700), (SEND, None, 1024, 1, 90),
                                     (COLLECTIVE, 6, 1024, None, 60)])

    def test_kernels_are_classed_by_the_rules_that_reports_use(self):
        text = self.link().read_text().replace('"bias"', '"deep_ep::intranode::dispatch"')
        self.write("config/rankline/config.json", {"rules": ["send=^relu$"]})
        nodes = self.export(self.write("renamed.json", text))
        types = {n["name"]: (n["type"], n.get("comm_type")) for n in nodes}
        self.assertEqual([types[name] for name in ("deep_ep::intranode::dispatch", "relu", "gemm")],
                         [(COLLECTIVE, 6), (SEND, None), (COMPUTE, None)])

    def test_dependencies_follow_threads_launches_and_streams(self):
        nodes = self.export(self.link())
        self.assert_acyclic(nodes)
        names = {node["id"]: node["name"] for node in nodes}
        waits = {node["name"]: {names[other] for other in node["data"]} for node in nodes}
        self.assertEqual(waits["aten::linear"], {"Forward 0"})
        self.assertEqual(waits["relu"], {"aten::relu", "bias"})
        self.assertEqual(waits["c10d::send"], {"aten::relu", "nccl:all_reduce"})

    def test_arguments_are_in_pythons_notation(self):
        send = next(node for node in self.export(self.link()) if node["name"] == "c10d::send")
        self.assertEqual(dict(fields(send["in"]))[1].decode(),
                         repr([[[5, 6, 0, 256, 4, "cuda:0"]], "<Object>", 1, 0]))

    def test_a_pair_exports_as_its_linked_trace_does(self):
        through_file = self.export(self.link())
        self.assertEqual(self.export(self.scratch / "et.json", self.scratch / "kineto.json"),
                         through_file)

    def test_a_cycle_is_broken_and_reported(self):
        linked = load(self.link())
        first, *_, last = (node for node in linked["nodes"] if "thread" in node)
        first["inter_thread_dep"] = last["id"]
        self.assert_acyclic(self.export(self.write("cyclic.json", linked)))
        self.assertIn("cycle", self.done.stderr)

    def test_a_trace_without_nodes_is_refused(self):
        done = self.rankline("export", recorded("1f1b"), "--to", "chakra", "-o",
                             self.scratch / "out", status=1)
        self.assertIn("execution trace", done.stderr)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_protoc_decodes_the_output(self):
        if not shutil.which("protoc"):
            self.skipTest("protoc is not installed")
        nodes = self.export(self.link())
        header, *messages = chakra_messages(self.scratch / "out.et")

        def decode(kind, message):
            return subprocess.check_output(
                ["protoc", f"-I{SOURCE}/src/formats/chakra", f"--decode=chakra.{kind}",
                 "chakra.proto"],
                input=message).decode()

        self.assertIn('as_string: "1.1.1-chakra.0.0.4"', decode("Header", header))
        for node, message in zip(nodes, messages):
            self.assertIn(f'name: "{node["name"]}"', decode("Node", message))

    def test_a_recorded_pipeline_replays_in_about_its_measured_time(self):
        self.rankline("export", recorded("et-pair"), "--to", "chakra", "-o", self.scratch / "out")
        for folder in (self.scratch / "out", SAMPLES / "chakra"):
            summary = self.report("stats", folder)["summary"]
            self.assertEqual(summary["ranks"], 2)
            self.assertAlmostEqual(summary["window_ns"] / 1522.5e6, 1, delta=0.02)


class Read(ChakraCase):
    def window_us(self, *files):
        for rank, content in enumerate(files):
            self.write(f"run/job.{rank}.et", content)
        self.answer = self.report("stats", self.scratch / "run")
        return self.answer["summary"]["window_ns"] / US

    def test_nodes_run_after_what_they_wait_for_in_any_order_of_the_file(self):
        nodes = [(0, COMPUTE, 10, [2], {"tid": 1}), (1, COMPUTE, 20, [], {"tid": 2}),
                 (2, COMPUTE, 40, [], {"tid": 1}), (3, COMPUTE, 5, [0], {"tid": 2})]
        self.assertEqual(self.window_us(chakra_file(*nodes)), 55)
        self.assertEqual(self.window_us(gzip.compress(chakra_file(*nodes))), 55)
        self.assertIn("simulated", self.rankline("stats", self.scratch / "run").stdout)

    def test_a_collective_waits_for_the_slowest_rank(self):
        def rank(before, after):
            return chakra_file((0, COMPUTE, before, [], {}),
                               (1, COLLECTIVE, 7, [0], {"comm_type": 0}),
                               (2, COMPUTE, after, [1], {}))
        self.assertEqual(self.window_us(rank(100, 1), rank(1, 50)), 157)

    def test_a_ring_in_which_all_send_first_does_not_stick(self):
        def rank(number):
            return chakra_file((0, COMPUTE, 100 if number == 0 else 1, [], {}),
                               (1, SEND, 0, [0], {"comm_dst": (number + 1) % 3}),
                               (2, RECEIVE, 0, [1], {"comm_src": (number - 1) % 3}),
                               (3, COMPUTE, 30 if number == 1 else 1, [2], {}))
        self.assertEqual(self.window_us(*map(rank, range(3))), 130)

    def test_a_cycle_is_an_error(self):
        path = self.write("x.et", chakra_file((0, COMPUTE, 1, [1], {}), (1, COMPUTE, 1, [0], {})))
        self.assertRegex(self.rankline("stats", path, status=1).stderr, "x.et.*node 0")

    def test_too_many_nodes_are_refused_before_they_are_decoded(self):
        path = self.write("x.et", chakra_file((0, COMPUTE, 1, [], {})))
        low = [bytes([5, 8, 128 | n & 127, 128 | n >> 7]) for n in range(1 << 14)] + [b""]
        with open(path, "ab") as file:  # nodes that have only an id, of four bytes
            for high in range(128, 128 + 20_000_000 // (1 << 14) + 1):
                file.write(bytes([128 | high & 127, high >> 7]).join(low))
        with subprocess.Popen([harness.RANKLINE, "stats", path], stderr=subprocess.PIPE,
                              env=self.env) as process:
            self.assertIn(b"x.et: over 20,000,000 nodes", process.stderr.read())
            _, process.returncode, usage = os.wait4(process.pid, 0)
        self.assertLess(usage.ru_maxrss, 400 << 10, "KiB; decoding them all takes over 2 GiB")

    def test_damage_is_counted(self):
        first = (0, COMPUTE, 10, [], {})
        for content, kind in ((chakra_file(first, (1, COMPUTE, 5, [0], {}))[:-3], "truncated_file"),
                              (chakra_file(first, first), "bad_record"),
                              (chakra_file(first, (1, COMPUTE, 0, [9], {})), "repaired_record")):
            self.assertEqual(self.window_us(content), 10)
            self.assertEqual([(p["kind"], p["offset"]) for p in self.answer["problems"]],
                             [(kind, len(chakra_file(first)))])


class OtherPeoplesFiles(ChakraCase):
    def test_the_feeders_trace(self):
        path = public("chakra/feeder/chakra.0.et")
        ops = self.report("ops", path)["ops"]
        self.assertEqual(sum(row["count"] for row in ops), 3664)
        self.assertEqual(sum(row["total_ns"] for row in ops), 381795 * US)
        self.assertEqual(sum(row["count"] for row in self.report("comms", path)["comms"]), 21)

    def test_astra_sims_workloads_open(self):
        for name, ranks, spans in (("all_reduce_4npus", 4, 4), ("custom_ring_8npus", 8, 280)):
            summary = self.report("stats", public("astra-sim") / name)["summary"]
            self.assertEqual((summary["ranks"], summary["spans"]), (ranks, spans))

    def test_the_export_agrees_with_chakra_converter(self):
        for rank in (0, 1):
            linked = public(f"chakra-reference/pp_{rank}_linked.json.gz")
            self.rankline("export", linked, "--to", "chakra", "-o", self.scratch / "out.et")
            ours = chakra_nodes(self.scratch / "out.et")
            theirs = chakra_nodes(public(f"chakra-reference/pp_{rank}.et"))
            self.assertEqual(len(ours), len(theirs))
            for our, their in zip(ours, theirs):
                keys = ["id", "name", "in", "out", "rf_id", "seq_id", "op_schema", "is_cpu_op"]
                if not our["name"].startswith(("gloo:", "Optimizer.step")):
                    keys.append("type")
                    # Its times are doubles, which now and then fall just short of a whole number.
                    self.assertAlmostEqual(our["us"], their["us"], delta=1)
                self.assertEqual([our[key] for key in keys], [their[key] for key in keys])

    def test_dlrm_exports_its_collectives_and_replays(self):
        self.rankline("export", public("param/dlrm_pytorch_et"), public("param/dlrm_kineto"),
                      "--to", "chakra", "-o", self.scratch)
        nodes = chakra_nodes(self.scratch / "dlrm_eg.0.et")
        self.assert_acyclic(nodes)
        self.assertEqual(sum(node.get("comm_type") == 6 for node in nodes), 5)
        self.assertEqual(self.report("stats", self.scratch)["summary"]["ranks"], 8)


if __name__ == "__main__":
    harness.main()
