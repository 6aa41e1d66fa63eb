"""Memory: peaks, what a microbatch holds, counters and running out."""

import random

import harness

GIB = 1 << 30


def allocation(time, change, total=None, device=0, name="[memory]"):
    arguments = {"Bytes": change, "Device Type": int(device >= 0), "Device Id": device}
    if total is not None:
        arguments["Total Allocated"] = total
    return {"ph": "i", "s": "t", "name": name, "pid": 1, "tid": 1, "ts": time, "args": arguments}


def span(name, time, length, category="cpu_op"):
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": time, "dur": length}


class Memory(harness.Case):
    def test_a_recorded_pipeline(self):
        report = self.report("memory", harness.recorded("memory-1f1b"))
        rows = report["ranks"]
        self.assertEqual([row["peak_bytes"] for row in rows], [4216832, 3168256, 6312960, 2131980])
        self.assertEqual([row["peak_in_flight"] for row in rows], [4, 3, 2, 1])
        for row, held in zip(rows, (1049600, 1049600, 3146752, 2098176)):
            self.assertAlmostEqual(row["microbatch_bytes"], held, delta=held / 100)
            self.assertTrue(row["relative"])
        self.assertEqual(report["summary"], {"rank": 2, "peak_bytes": 6312960})
        text = self.rankline("memory", harness.recorded("memory-1f1b")).stdout
        self.assertIn("Rank 0 has more, 4, but is not the fullest", text)
        self.assertIn("Only changes are known", text)

    def test_a_microbatch_holds_the_mean_of_a_ranks_stages(self):
        events = []
        for index, label in enumerate("0F0 0F1 1F0 1F1 1B0 1B1 0B0 0B1".split()):
            held = (1000, 5000)[int(label[0])] * (1 if "F" in label else -1)
            events += [span(f"PP:{label}", 100 * index, 90, "user_annotation"),
                       allocation(100 * index + 10, held)]
        row, = self.report("memory", self.write("trace.json", events))["ranks"]
        self.assertEqual((row["peak_bytes"], row["peak_in_flight"], row["microbatch_bytes"]),
                         (12000, 4, 3000))

    def test_thinning_keeps_each_steps_peak_of_totals_and_of_changes(self):
        chance = random.Random(3)
        for totals in (True, False):
            events, peaks, level = [], [], 0
            for step in range(3):
                events.append(span(f"ProfilerStep#{step}", 10000 * step, 9990, "user_annotation"))
                levels = []
                for time in range(10000 * step + 1, 10000 * step + 9000):
                    change = chance.randrange(-min(level, 999), 1000)
                    level += change
                    levels.append((level, -time))
                    events.append(allocation(time, change, level if totals else None))
                peaks.append(max(levels))
            path = self.write("trace.json", events)
            self.rankline("export", path, "--level", "full", "-o", self.scratch / "out.json")
            for step, (peak, time) in enumerate(peaks):
                for source in (path, self.scratch / "out.json"):
                    row, = self.report("memory", source, "--step", step)["ranks"]
                    self.assertEqual((row["peak_bytes"], row["peak_at_ns"], row["relative"]),
                                     (peak, -1000 * time, not totals))

    def test_the_gpu_leads_and_says_where_it_ran_out(self):
        events = [span("ProfilerStep#1", 0, 100, "user_annotation"),
                  span("train.py(7): step", 1, 90, "python_function"),
                  span("torch/nn/functional.py(1): linear", 9, 60, "python_function"),
                  span("aten::linear", 10, 50), span("aten::empty", 20, 10),
                  allocation(5, 99 * GIB, 99 * GIB, device=-1), allocation(25, GIB, 70 * GIB),
                  allocation(70, -GIB, 69 * GIB), span("aten::cat", 75, 10),
                  allocation(80, 20 * GIB, name="[OutOfMemory]")]
        path = self.write("trace.json", {"deviceProperties": [{"totalGlobalMem": 80 * GIB}],
                                         "traceEvents": events})
        report = self.report("memory", path)
        gpu, = (row for row in report["ranks"] if row["device"] == "GPU 0")
        self.assertEqual((gpu["name"], gpu["frame"], gpu["capacity_bytes"], gpu["relative"]),
                         ("aten::linear", "train.py(7): step", 80 * GIB, False))
        self.assertEqual(report["summary"]["peak_bytes"], 70 * GIB)
        self.assertEqual(report["out_of_memory"],
                         [{"rank": 0, "time_ns": 80000, "bytes": 20 * GIB, "name": "aten::cat"}])
        self.assertRegex(self.rankline("memory", path).stdout,
                         r"^rank 0 ran out of memory at 80.0 us\n.*70.0 GiB of 80.0 GiB")

    def test_a_counter_counts_only_if_it_is_memory_in_use_of_a_known_unit(self):
        names = ("Memory (MiB)", "gpu_mem_bytes", "memory", "Memory bandwidth (GB/s)",
                 "memory free (MB)", "bytes sent")
        path = self.write("trace.json", [span("work", 0, 10)] + [
            {"ph": "C", "name": name, "pid": 1, "ts": time, "args": {"value": value}}
            for name in names for time, value in ((1, 3), (2, 5), (3, 4))])
        self.assertEqual({row["device"]: row["peak_bytes"]
                          for row in self.report("memory", path)["ranks"]},
                         {"Memory (MiB)": 5 << 20, "gpu_mem_bytes": 5})

    def test_without_allocations_it_says_how_to_record_them(self):
        text = self.rankline("memory", harness.recorded("1f1b")).stdout
        self.assertIn("profile_memory=True", text)

    def test_a_part_without_allocations_is_not_taken_for_the_whole(self):
        text = self.rankline("memory", harness.recorded("memory-1f1b"), "--until", "1us").stdout
        self.assertIn("in the chosen part", text)


if __name__ == "__main__":
    harness.main()
