"""XLA's profiles: XPlane, and the JSON that JAX writes beside it."""

import gzip
import json
import random
import subprocess

import harness
from execution_traces import encode
from harness import public, recorded
from xplanes import environment, gpu_host, plane, tpu_host

US = 1000


def column(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


class Synthetic(harness.Case):
    def calls(self, path):
        return sorted(column(self.report("comms", path)["comms"], "name", "count", "unmatched"))

    def test_each_gpu_has_a_row_with_its_steps_directions_and_collectives(self):
        path = self.write("a.xplane.pb", gpu_host(devices=3))
        report = self.report("stats", path, "--strict")
        self.assertEqual(
            column(report["ranks"], "device", "host", "busy_ns", "forward_ns", "backward_ns"),
            [(device, "a", 600 * US, 200 * US, 400 * US) for device in range(3)])
        self.assertEqual(column(report["steps"], "step"), [(5,), (6,)])
        self.assertEqual(self.calls(path), [("all_reduce", 6, 0)])

    def test_stopping_the_profiler_is_no_part_of_the_last_step(self):
        report = self.report("stats", self.write("a.xplane.pb", gpu_host(steps=(1, 2, 3, 4))))
        self.assertEqual(column(report["steps"], "unusual"), [(False,)] * 4)

    def test_hosts_are_one_run(self):
        for host in ("a", "b"):
            self.write(f"run/{host}.xplane.pb", gpu_host())
        self.assertEqual(
            column(self.report("stats", self.scratch / "run", "--strict")["ranks"], "rank", "host",
                   "device"), [(0, "a", 0), (1, "a", 1), (2, "b", 0), (3, "b", 1)])

    def test_a_tpus_loop_is_no_work_and_a_collective_counts_once(self):
        path = self.write("a.xplane.pb", tpu_host())
        report = self.report("stats", path, "--strict")
        self.assertEqual(column(report["ranks"], "busy_ns"), [(60 * US,)])
        self.assertEqual(len(report["steps"]), 3)
        self.assertIn("jit_step", str(report["notes"]))
        self.assertEqual([call[:2] for call in self.calls(path)],
                         [("all_gather", 3), ("all_reduce", 3)])

    def test_an_export_has_the_stats_as_arguments_and_the_same_time_on_the_device(self):
        path = self.write("a.xplane.pb", tpu_host())
        self.rankline("export", path, "-o", self.scratch / "x.json")
        events = json.loads((self.scratch / "x.json").read_text())["traceEvents"]
        self.assertEqual([event["args"]["hlo_category"] for event in events
                          if event["name"] == "fusion.3"], ["loop fusion"] * 3)
        self.assertEqual(self.report("kernels", self.scratch / "x.json")["ranks"],
                         self.report("kernels", path)["ranks"])


class Damaged(harness.Case):
    def problems(self, content):
        report = self.report("stats", self.write("a.xplane.pb", content))
        self.assertEqual(report["ranks"][0]["busy_ns"], 60 * US)
        return [problem["kind"] for problem in report["problems"]]

    def test_what_comes_before_a_fault_is_kept(self):
        backwards = plane("/host:CPU", {"python": [("a", 5, -1, {})]})
        for tail, kind in ((environment()[:-3], "truncated_file"),
                           (b"\x0a\xff\xff\xff\xff\x7f", "over_limit"),
                           (b"\x0a\xff\xff\xff\xff\x01", "truncated_file"),
                           (b"\xff" * 20, "bad_record"),
                           (backwards, "negative_duration"),
                           (encode((2, b"buffer full")), "bad_header")):
            self.assertEqual(self.problems(tpu_host() + tail), [kind])
        self.assertEqual(self.problems(gzip.compress(tpu_host())[:-4]), ["truncated_file"])

    def test_a_file_that_is_cut_before_its_names_says_that_it_is_cut(self):
        whole = gzip.decompress(min(recorded("jax-pipeline").glob("*.xplane.pb.gz")).read_bytes())
        cut = self.write("a.xplane.pb", whole[:len(whole) * 4 // 5])
        self.assertIn("ends inside", self.rankline("stats", cut, status=1).stderr)

    def test_any_cut_or_change_gives_a_result_or_one_line(self):
        whole, chance = gpu_host(), random.Random(1)
        for trial in range(120):
            data = bytearray(whole[:chance.randrange(20, len(whole))] if trial % 3 == 0 else whole)
            for _ in range(trial % 3 * 4):
                data[chance.randrange(20, len(data))] = chance.randrange(256)
            done = subprocess.run([harness.RANKLINE, "export", self.write("a.pb", bytes(data)),
                                   "--to", "chrome", "-o", "-"], capture_output=True, env=self.env,
                                  timeout=60)
            if done.returncode != 0:
                self.assertEqual(done.returncode, 1, done.stderr)
                self.assertRegex(done.stderr, rb"\Arankline: .*a\.pb: .*\n\Z")


class Recorded(harness.Case):
    def test_jax_on_two_hosts_reads_the_same_in_both_forms(self):
        folder = recorded("jax-pipeline")
        for paths in ([folder], sorted(folder.glob("*.trace.json.gz"))):
            report = self.report("stats", *paths)
            self.assertEqual([row["host"][-1] for row in report["ranks"]], list("1122"))
            offsets = [row["clock_offset_ns"] for row in report["ranks"]]
            self.assertEqual(offsets[0::2], offsets[1::2], "the devices of a host have one clock")
            self.assertEqual([round(row["busy_ns"] / harness.MS, 1) for row in report["ranks"][:2]],
                             [154.8, 169.3])
            self.assertEqual(len(report["steps"]), 3)


class OtherPeoplesFiles(harness.Case):
    def kernels(self, name):
        return self.report("kernels", public("xplane") / name, "--strict")["ranks"]

    def test_jax_on_a_gpu(self):
        (row,) = self.kernels("jax_mi300.xplane.pb")
        self.assertEqual(row["compute_ns"] + row["memory_ns"], 12_133_127)
        (row,) = self.report("stats", public("xplane") / "jax_mi300.xplane.pb")["ranks"]
        self.assertGreater(row["backward_ns"], row["forward_ns"])

    def test_tensorflow_on_two_gpus(self):
        self.assertEqual(column(self.kernels("tf_bert.xplane.pb.gz"), "compute_ns"),
                         [(14_825_385,), (14_865_363,)])

    def test_four_tpus(self):
        rows = self.kernels("tpu_4_chips.xplane.pb.gz")
        self.assertEqual([round(row["collective_ns"] / harness.MS) for row in rows], [365] * 4)


if __name__ == "__main__":
    harness.main()
