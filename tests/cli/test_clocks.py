"""Matching of communication across ranks, and the correction of clocks."""

import gzip
import json

import harness
from harness import MS, recorded

STYLES = ("runtime", "megatron")
SMALL = ("--kernels", 4)
TRANSFERS = ("send", "recv", "send_recv")


def offsets(report):
    return [row["clock_offset_ns"] for row in report["ranks"]]


def call(name, sequence, time_ms, elements=8):
    return {"markers": [], "startTime_ns": time_ms * MS, "comms": name, "req": sequence + 1,
            "seqnum": sequence, "world_size": 3, "in_msg_size": elements,
            "out_msg_size": elements, "dtype": "Float"}


class Gpu(harness.Case):
    def check(self, style, replicas, shards, skews_ms, *options):
        folder, truth = self.gpu_pipeline("--style", style, "--dp", replicas, "--tp", shards,
                                          *SMALL, *options, "--skew-ms", *skews_ms, name=style)
        report = self.report("stats", folder)
        self.assertEqual(report["problems"], [])
        self.assertEqual(len(report["ranks"]), 4 * replicas * shards)
        skews_ms = [*skews_ms, *[0] * len(report["ranks"])]
        for rank, row in enumerate(report["ranks"]):
            self.assertEqual((row["pp_rank"], row["dp_rank"], row["tp_rank"]),
                             (*divmod(rank // shards, replicas), rank % shards))
            self.assertAlmostEqual(row["bubble"], truth["bubble"][rank], delta=0.005)
            self.assertAlmostEqual(row["clock_offset_ns"], (skews_ms[0] - skews_ms[rank]) * MS,
                                   delta=MS / 2)
        self.assertEqual(any("clocks disagree" in note for note in report["notes"]), any(skews_ms))
        rows = self.report("comms", folder)["comms"]
        self.assertTrue(any(row["name"] in TRANSFERS for row in rows))
        for row in rows:
            self.assertEqual(row["unmatched"], 0)
            if row["name"] in TRANSFERS:
                self.assertEqual(row["transfer_ns"], row["count"] * truth["transfer_ns_each"])

    def test_true_clocks_stay(self):
        for style in STYLES:
            self.check(style, 2, 1, [], "--slow-rank", 5)

    def test_small_skews(self):
        for style in STYLES:
            self.check(style, 1, 1, [0, 2, 0, -2])
            self.check(style, 1, 1, [0, 0, 0, 2])

    def test_a_whole_replica_skewed(self):
        for style in STYLES:
            self.check(style, 2, 1, [0, -2] * 4, "--slow-rank", 2)

    def test_large_skews_with_shards_and_a_slow_rank(self):
        skews_ms = [7, -3, 250, 0, -90_000, 2.5, 3_600_000, -40, 0, 11, -11, 500, 0, 0, -2, 65]
        for style in STYLES:
            self.check(style, 2, 2, skews_ms, "--slow-rank", 5, "--steps", 1)

    def test_align_none_moves_nothing(self):
        folder, _ = self.gpu_pipeline(*SMALL, "--skew-ms", 0, 30)
        report = self.report("stats", folder, "--align", "none")
        self.assertEqual(offsets(report), [0] * 4)
        self.assertTrue(any("--align none leaves" in note for note in report["notes"]))

    def test_without_step_markers(self):
        for style in STYLES:
            folder, _ = self.gpu_pipeline("--style", style, "--dp", 2, *SMALL, "--skew-ms", 0, 9)
            for path in folder.iterdir():
                path.write_text(path.read_text().replace("ProfilerStep#", "round "))
            report = self.report("stats", folder)
            self.assertEqual(offsets(report), [0, -9 * MS] + [0] * 6)
            self.assertEqual(report["problems"], [])
            self.assertEqual(self.report("comms", folder)["summary"]["unmatched"], 0)

    def test_groups_are_guessed_where_the_trace_names_none(self):
        folder, _ = self.gpu_pipeline("--style", "megatron", "--dp", 2, *SMALL,
                                      "--skew-ms", *[0, 6] * 4)
        for path in folder.iterdir():
            path.write_text(path.read_text().replace("Process Group Ranks", "Unheard Of"))
        report = self.report("stats", folder)
        self.assertEqual(report["problems"], [])
        for offset, expected in zip(offsets(report), [0, -6 * MS] * 4):
            self.assertAlmostEqual(offset, expected, delta=MS / 2)

    def test_a_lost_kernel_costs_one_match(self):
        for style in STYLES:
            for lost in ("SendRecv", "AllReduce"):
                folder, _ = self.gpu_pipeline("--style", style, "--dp", 2, *SMALL)
                path = folder / "rank2_trace.json"
                lines = path.read_text().splitlines()
                found = [i for i, line in enumerate(lines) if lost in line and '"[2]"' not in line]
                del lines[found[len(found) // 2 - 1]]
                path.write_text("\n".join(lines))
                report = self.report("stats", folder)
                counts = [row["count"] for row in report["problems"]
                          if row["kind"] == "unmatched_communication"]
                self.assertIn(sum(counts), range(1, 8), (style, lost))
                self.assertEqual(offsets(report), [0] * 8)


class Host(harness.Case):
    def test_recorded_runs_skewed(self):
        skews_ms = (0, 40, -5000, 86_400_000)
        for name in ("gpipe", "1f1b-unlabelled", "zbv", "pp2-dp2"):
            for path in recorded(name).iterdir():
                content = json.loads(gzip.decompress(path.read_bytes()))
                content["baseTimeNanoseconds"] += skews_ms[content["distributedInfo"]["rank"]] * MS
                self.write(f"{name}/{path.stem}", content)
            report = self.report("stats", self.scratch / name)
            true = self.report("stats", recorded(name))
            for row, true_row, skew_ms in zip(report["ranks"], true["ranks"], skews_ms):
                self.assertEqual(row["pp_rank"], true_row["pp_rank"], name)
                self.assertAlmostEqual(row["clock_offset_ns"], -skew_ms * MS, delta=2 * MS)
                self.assertAlmostEqual(row["bubble"], true_row["bubble"], delta=0.001)


class CallsAlone(harness.Case):
    def run_of(self, *ranks):
        for rank, calls in enumerate(ranks):
            self.write(f"run/rank{rank}.json", calls)
        return self.report("stats", self.scratch / "run")

    def test_ranks_line_up_on_the_first_collective(self):
        report = self.run_of(*([call("ALLREDUCE", 0, start), call("BARRIER", 1, start + 5 + rank)]
                               for rank, start in enumerate((10, 3, 40))))
        self.assertEqual(offsets(report), [0, 7 * MS, -30 * MS])
        self.assertTrue(any("approximate" in note for note in report["notes"]))
        self.assertEqual(report["problems"], [])

    def test_without_a_collective_they_share_no_clock(self):
        report = self.run_of([call("SEND", 0, 10)], [call("RECV", 0, 3)])
        self.assertEqual(offsets(report), [0, 0])
        self.assertTrue(any("do not share a clock" in note for note in report["notes"]))

    def test_the_first_disagreement_is_named(self):
        usual = [call("ALLREDUCE", number, number) for number in range(5)]
        for odd, words in ((usual[:2] + [call("BROADCAST", n, n) for n in (2, 3, 4)], "broadcast"),
                           (usual[:2] + [call("ALLREDUCE", 2, 2, 9)] + usual[3:], "36 bytes"),
                           (usual[:2], "last collective")):
            problem, = self.run_of(usual, odd, usual)["problems"]
            self.assertEqual(problem["kind"], "collective_mismatch")
            self.assertRegex(problem["message"], f"sequence number 2, .* rank 1 .*{words}")


class CutCalls(harness.Case):
    def test_a_recording_that_cuts_calls_moves_no_clock(self):
        ends_us = [10_000 * number + 37 * number ** 2 for number in range(1, 20)]
        for cut in (-2, -1, 1, 2):
            for rank, first in enumerate((2, 2 + cut, 2)):
                self.write(f"{cut}/rank{rank}.json", {"traceEvents": [
                    {"ph": "X", "cat": "kernel", "name": "ncclDevKernel_AllReduce", "pid": 0,
                     "tid": 7, "ts": end - 500 - 100 * rank, "dur": 500 + 100 * rank}
                    for end in ends_us[first:first + 14]]})
            self.assertEqual(offsets(self.report("stats", self.scratch / str(cut))), [0, 0, 0])


harness.main()
