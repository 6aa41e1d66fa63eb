"""Joining execution traces to Kineto traces."""

import collections
import json

import harness
from execution_traces import OPERATORS, attribute, execution_trace, kineto, load
from harness import public, recorded


def timed_operators(linked):
    return {attribute(node, "rf_id"): node for node in linked["nodes"]
            if "ts" in node and "cat" not in node}


class Link(harness.Case):
    def link(self, trace, device, **options):
        output = self.scratch / "linked.json"
        self.answer = self.report("link", "--pytorch-et-file", self.write("et.json", trace),
                                  "--kineto-file", self.write("kineto.json", device),
                                  "--output-file", output, **options)
        return load(output)

    def check_times(self, linked, shift=0):
        found = timed_operators(linked)
        self.assertEqual([(found[i]["name"], found[i]["ts"], found[i]["inclusive_dur"])
                          for i in sorted(found)],
                         [(name, start + shift, took) for name, _, start, took, _, _ in OPERATORS])

    def test_each_way_of_joining_and_each_layout_gives_the_same_times(self):
        for ids, method in (("Record function id", "record-function id"),
                            ("External id", "external id"), (None, "order")):
            for flat in (False, True):
                with self.subTest(method=method, flat=flat):
                    linked = self.link(execution_trace(flat), kineto(ids))
                    self.check_times(linked)
                    self.assertEqual(linked["linked"]["method"], method)
                    self.assertEqual(self.answer["problems"], [])

    def test_kernels_keep_their_launchers_through_an_export(self):
        self.link(execution_trace(), kineto())
        linked, exported = self.scratch / "linked.json", self.scratch / "exported.json"
        self.rankline("export", linked, "--to", "chrome", "-o", exported)
        for path in (linked, exported):
            stacks = self.rankline("tree", path, "--folded", "--device").stdout
            self.assertIn("aten::linear;aten::mm;gemm", stacks)
            self.assertNotIn("launch not recorded", stacks)

    def test_nodes_are_renumbered_and_keep_their_parents(self):
        trace = execution_trace(flat=True)
        next(n for n in trace["nodes"] if n["name"] == "MmBackward0")["fw_parent"] = 13
        nodes = self.link(trace, kineto())["nodes"]
        self.assertEqual([node["id"] for node in nodes], list(range(len(nodes))))
        found = timed_operators({"nodes": nodes})
        for index, (*_, parent, _) in enumerate(OPERATORS):
            if parent is not None:
                self.assertEqual(found[index + 1]["ctrl_deps"], found[parent + 1]["id"])
                self.assertEqual(found[index + 1]["parent"], found[parent + 1]["id"])
        self.assertEqual(nodes[found[5]["fw_parent"]]["name"], "aten::linear")

    def test_exclusive_time_leaves_out_the_operators_inside(self):
        found = timed_operators(self.link(execution_trace(), kineto()))
        self.assertEqual([found[i]["exclusive_dur"] for i in (1, 2, 3, 5)], [150, 200, 100, 2150])

    def test_kernels_lie_under_their_launchers_in_the_order_of_their_stream(self):
        nodes = self.link(execution_trace(), kineto())["nodes"]
        found, last = [], {}
        for node in sorted((node for node in nodes if "cat" in node), key=lambda node: node["ts"]):
            found.append((attribute(nodes[node["ctrl_deps"]], "rf_id"), node["name"],
                          node["stream"], node["ts"], node["inclusive_dur"]))
            self.assertEqual(node["stream_dep"], last.get(node["stream"]))
            last[node["stream"]] = node["id"]
        self.assertEqual(found, [(index + 1, *kernel) for index, operator in enumerate(OPERATORS)
                                 for kernel in operator[-1]])

    def test_an_operator_after_a_gap_depends_on_the_last_of_another_thread(self):
        linked = self.link(execution_trace(), kineto())
        names = {node["name"]: linked["nodes"][node["inter_thread_dep"]]["name"]
                 for node in linked["nodes"] if node.get("inter_thread_dep") is not None}
        self.assertEqual(names, {"MmBackward0": "aten::relu", "c10d::allreduce_": "aten::relu",
                                 "c10d::send": "nccl:all_reduce"})

    def test_sequence_numbers_pick_one_of_many_iterations(self):
        self.check_times(self.link(execution_trace(iteration=2), kineto(None, iterations=4)), 20000)
        self.check_times(self.link(execution_trace(iteration=9), kineto(None, iterations=4)))
        self.assertIn("several iterations", str(self.answer["notes"]))

    def test_a_missing_operator_costs_its_node_alone(self):
        for ids in ("Record function id", None):
            device = kineto(ids)
            device["traceEvents"] = [event for event in device["traceEvents"]
                                     if event["ts"] != 1150]
            found = timed_operators(self.link(execution_trace(), device))
            self.assertEqual({i: node["ts"] for i, node in found.items()},
                             {i + 1: o[2] for i, o in enumerate(OPERATORS) if o[2] != 1150})
            self.assertEqual([(p["kind"], p["count"]) for p in self.answer["problems"]],
                             [("unlinked_node", 1)])

    def test_a_node_is_never_joined_to_another_name(self):
        for name in ("", "aten::other", "aten::mm"):
            trace = execution_trace()
            next(node for node in trace["nodes"] if node["name"] == "aten::relu")["name"] = name
            found = timed_operators(self.link(trace, kineto()))
            self.assertEqual({i: node["ts"] for i, node in found.items()},
                             {i + 1: o[2] for i, o in enumerate(OPERATORS) if o[0] != "aten::relu"})

    def test_a_cut_execution_trace_keeps_its_whole_nodes(self):
        text = json.dumps(execution_trace())
        linked = self.link(text[:text.index('"MmBackward0"')], kineto())
        self.assertEqual(sorted(timed_operators(linked)), list(range(6, 13)))
        self.assertEqual([p["kind"] for p in self.answer["problems"]], ["truncated_file"])

    def test_refusals_name_the_cause_and_write_nothing(self):
        trace, device = self.write("a.json", execution_trace()), self.write("b.json", kineto())
        stranger = recorded("1f1b") / "rank0_trace.json.gz"
        output = self.scratch / "out.json"
        for files, cause in (((trace, stranger, output), "not those of"),
                             ((device, trace, output), "not a PyTorch execution trace"),
                             ((trace, trace, output), "not a Kineto trace"),
                             ((trace, device, device), "also an input")):
            done = self.rankline("link", "--chakra-host-trace", files[0], "--chakra-device-trace",
                                 files[1], "--output-file", files[2], "--rank", 0, status=1)
            self.assertIn(cause, done.stderr)
        self.assertEqual(sorted(path.name for path in self.scratch.iterdir()), ["a.json", "b.json"])
        self.assertEqual(load(device), kineto())

    def test_a_folder_that_cannot_be_made_is_named_with_the_cause(self):
        file = self.write("file", "")
        for output, cause in ((file / "in", f"{file}: cannot be made a folder: File exists"),
                              (self.scratch / ("n" * 300), "File name too long"),
                              ("-", "give a folder with -o")):
            done = self.rankline("link", harness.SAMPLES / "et-pair", "-o", output, status=1)
            self.assertIn(cause, done.stderr)

    def test_another_process_is_noted(self):
        self.link(execution_trace(pid=7), kineto())
        self.assertIn("different ranks", str(self.answer["notes"]))

    def test_partners_are_found_in_every_naming(self):
        namings = [("m_et_{r}.json", "m_kineto_{r}.json"),
                   ("host/rank-{r}.json", "device/rank-{r}.json"),
                   ("chakra/rank-{r}.json", "torch_profile/rank-{r}.json"),
                   ("et/dlrm_eg_{r}.json", "k/worker{r}_step_12.1694128201545.pt.trace.json"),
                   ("et_{r}.json", "node_{p}.1798170109120779527.pt.trace.json")]
        for number, names in enumerate(namings):
            with self.subTest(names):
                for rank, pid in ((0, 900), (1, 800), (10, 700)):
                    contents = execution_trace(pid=pid), kineto(rank=rank, pid=pid)
                    for name, content in zip(names, contents):
                        self.write(f"in{number}/{name.format(r=rank, p=pid)}", content)
                output = self.scratch / f"out{number}"
                self.rankline("link", self.scratch / f"in{number}", "-o", output, "--strict")
                self.assertEqual(sorted((load(path)["linked"]["rank"], load(path)["pid"])
                                        for path in output.iterdir()),
                                 [(0, 900), (1, 800), (10, 700)])

    def test_an_execution_trace_alone_says_what_to_add(self):
        for flat in (False, True):
            done = self.rankline("stats", self.write("alone.json", execution_trace(flat)), status=1)
            self.assertRegex(done.stderr, "alone.json.*no times.*Kineto")

    def test_a_linked_trace_opens_like_its_kineto_trace(self):
        self.link(execution_trace(), kineto())
        linked, device = self.scratch / "linked.json", self.scratch / "kineto.json"
        for command, table in (("kernels", "ranks"), ("items", "items")):
            self.assertEqual(self.report(command, linked)[table],
                             self.report(command, device)[table])
        self.rankline("link", recorded("et-pair"), "-o", self.scratch / "pair")
        ours, theirs = (self.report("stats", path)["summary"]
                        for path in (self.scratch / "pair", recorded("et-pair")))
        for key in ("ranks", "window_ns", "bubble"):
            self.assertEqual(ours[key], theirs[key])


class OtherPeoplesFiles(harness.Case):
    def test_times_equal_those_of_chakra_trace_link(self):
        references = public("chakra-reference")
        self.rankline("link", recorded("et-pair"), "-o", self.scratch)
        for rank in (0, 1):
            ours = timed_operators(load(self.scratch / f"pp_et_{rank}_linked.json"))
            theirs = timed_operators(load(references / f"pp_{rank}_linked.json.gz"))
            self.assertEqual(ours.keys(), theirs.keys())
            for rf_id, node in theirs.items():
                for key in ("id", "name", "ctrl_deps", "ts", "inclusive_dur", "inputs"):
                    self.assertEqual(ours[rf_id][key], node[key])
                if node["name"] not in ("gloo:send", "gloo:recv"):
                    self.assertAlmostEqual(ours[rf_id]["exclusive_dur"], node["exclusive_dur"],
                                           delta=0.05, msg=node["name"])

    def test_chakra_trace_links_own_output_opens(self):
        files = sorted(public("chakra-reference").glob("*_linked.json.gz"))
        self.assertAlmostEqual(self.report("stats", *files)["summary"]["bubble"], 0.21, delta=0.01)

    def test_every_dlrm_node_is_linked_to_its_own_name(self):
        traces, devices = public("param/dlrm_pytorch_et"), public("param/dlrm_kineto")
        self.rankline("link", traces, devices, "-o", self.scratch)
        for rank in range(8):
            events = load(next(devices.glob(f"worker{rank}_*")))["traceEvents"]
            known = collections.Counter((e["name"], e["ts"], e.get("dur")) for e in events)
            linked = timed_operators(load(self.scratch / f"dlrm_eg_{rank}_linked.json")).values()
            found = collections.Counter((n["name"], n["ts"], n["inclusive_dur"]) for n in linked)
            self.assertEqual(sum((found & known).values()), 1672)

    def test_older_pairs_link_whole(self):
        for name, count in (("linear", 928), ("resnet", 1310)):
            self.rankline("link", *public("param").glob(f"{name}_*"), "-o", self.scratch / name)
            self.assertEqual(len(timed_operators(load(self.scratch / name))), count)

    def test_every_schema_is_recognised(self):
        for name in ("param/pt2/pt2_et.json", "param/1.0.3-chakra.0.0.4", "param/linear_et.json.gz",
                     "param/1.1.0-chakra.0.0.4", "chakra/1.0.2-chakra.0.0.4"):
            self.assertIn("no times", self.rankline("stats", public(name), status=1).stderr)


if __name__ == "__main__":
    harness.main()
