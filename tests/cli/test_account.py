"""The account, and the windows and steps that it is summed over."""

import gzip
import json
import random
from collections import Counter

import harness
from harness import DATA, MS, public, recorded

NAMED = {"enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__": "data",
         "compile_inner (dynamo_timed)": "compile", "Python GC": "gc",
         "save_checkpoint": "checkpoint", "cudaMalloc": "allocator",
         "cudaStreamSynchronize": "sync"}
HOST_SPANS = [("cpu_op", "aten::mm")] * 6 + [("python_function", "train.py(3): run")] * 3 + [
    ("user_annotation", "block")] + [
    ("cuda_runtime" if name.startswith("cuda") else "user_annotation", name) for name in NAMED]
DEVICE_EVENTS = {"compute": ("kernel", "gemm"), "transfer": ("kernel", "ncclDevKernel_AllReduce"),
                 "copy": ("gpu_memcpy", "Memcpy HtoD")}


def span(category, name, thread, start, length, **arguments):
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread, "ts": start,
            "dur": length, "args": arguments}


def nested(chance, thread, start, end):
    while (start := start + chance.randrange(12)) < end - 1:
        length = chance.randrange(1, min(end - start, 60))
        yield span(*chance.choice(HOST_SPANS), thread, start, length)
        yield from nested(chance, thread, start + 1, start + length)
        start += length


def random_gpu_trace(chance, ids=31):
    """With few ids, they come again, as where recordings were joined."""
    events = [event for thread in (1, 2) for event in nested(chance, thread, 1000, 1600)]
    for number, start in enumerate(sorted(chance.sample(range(1020, 1600), 30)), 1):
        part = chance.choice(["compute", *DEVICE_EVENTS]) if number > 2 else "compute"
        events.append(span(*DEVICE_EVENTS[part], 100 + number, start, chance.randrange(1, 15),
                           correlation=1 + number % ids, stream=100 + number, device=0, part=part))
        if number < 3 or chance.random() < 0.9:
            events.append(span("cuda_runtime", "cudaLaunchKernel", 1 + number % 2,
                               start - chance.randrange(1, 9), 1,
                               correlation=1 + number % ids))
    return events


def launch_slowly(events, kernel):
    times = [event["ts"] for event in events if event["name"] == "cudaLaunchKernel"
             and event["args"]["correlation"] == kernel["args"]["correlation"]]
    return max((time for time in times if time <= kernel["ts"]), default=min(times, default=None))


def account_slowly(events):
    """Asks the definition about every microsecond."""
    device = [event for event in events if "part" in event["args"]]
    times = Counter()
    for now in range(device[0]["ts"], max(event["ts"] + event["dur"] for event in device)):
        running = [event for event in events if 0 <= now - event["ts"] < event["dur"]]
        fits = {event["args"].get("part") or NAMED.get(event["name"]) for event in running}
        following = next((event for event in device if event["ts"] > now), device[-1])
        launch = launch_slowly(events, following)
        if launch is None:
            fits.add("unknown")
        elif launch <= now:
            fits.add("launch")
        if any(event["cat"] in ("cpu_op", "cuda_runtime") for event in running):
            fits.add("operators")
        order = [*DEVICE_EVENTS, "launch", *NAMED.values(), "unknown", "operators"]
        times[next((part for part in order if part in fits), "python")] += 1000
    return dict(times)


class Account(harness.Case):
    def times(self, *arguments):
        """For each rank, the time of each part."""
        ranks = {}
        for row in self.report("why", *arguments)["account"]:
            ranks.setdefault(row["rank"], {})[row["part"]] = row["time_ns"]
        return ranks

    def test_random_gpu_traces_agree_with_the_definition(self):
        for seed in range(30):
            events = random_gpu_trace(random.Random(seed), ids=(31, 31, 7, 1)[seed % 4])
            path = self.write("trace.json", {"traceEvents": events})
            self.assertEqual(self.times(path), {0: account_slowly(events)}, seed)

    def test_other_peoples_runs(self):
        parts = "compute communication copy launch data allocator operators python".split()
        for name, rank, time_ms, *expected in [
            ("kineto/no-workers", 0, 996.5, 59.4, 0, 1.2, 3.0, 28.5, 0, 6.5, 1.4),
            ("kineto/worker0.1623212756351.pt.trace.json.gz", 0, 801.6, 74.2, 0, 2.4, 4.7, 0.3, 0,
             14.3, 3.9),
            ("hta/nccl_parser_config", 0, 660.6, 17.5, 6.0, 0.3, 4.7, 0, 0, 60.4, 11.0),
            ("hta/critical_path/alexnet", 0, 12920.2, 0.1, 0, 0.4, 23.7, 0, 65.7, 10.1, 0.1),
            ("hta/ns_resolution_trace", 0, 480.0, 97.5, 0, 0.9, 1.4, 0, 0, 0.2, 0),
            ("param/dlrm_kineto", 7, 11.0, 9.7, 14.4, 0.2, 14.1, 0, 0, 35.7, 25.5),
        ]:
            times = Counter(self.times(public(name))[rank])
            total = sum(times.values())
            self.assertAlmostEqual(total / MS, time_ms, delta=0.1, msg=name)
            times["communication"] = times["transfer"] + times["wait"]
            for part, share in zip(parts, expected):
                self.assertAlmostEqual(100 * times[part] / total, share, delta=0.5,
                                       msg=(name, part))

    def test_stacks_change_nothing_but_what_only_a_frame_names(self):
        for path in recorded("ddp-checkpoint").iterdir():
            trace = json.loads(gzip.decompress(path.read_bytes()))
            trace["traceEvents"] = [event for event in trace["traceEvents"]
                                    if event.get("cat") != "python_function"]
            self.write(f"bare/{path.stem}", trace)
        bare = self.times(self.scratch / "bare")
        for rank, times in self.times(recorded("ddp-checkpoint")).items():
            times["python"] += times.pop("checkpoint", 0)
            self.assertEqual(times.keys(), bare[rank].keys())
            for part in times:
                self.assertAlmostEqual(times[part], bare[rank][part], delta=MS, msg=part)

    def test_an_operator_that_waits_for_a_collective_does_not_compute(self):
        for inner in (("cpu_op", "c10d::_allgather_base_"), ("user_annotation", "FSDP::unshard")):
            path = self.write("trace.json", {"traceEvents": [
                span("cpu_op", "autograd::engine::evaluate_function: AddBackward0", 1, 1000, 1000),
                span(*inner, 1, 1100, 10 if inner[0] == "cpu_op" else 800),
                span("user_annotation", "gloo:all_gather", 2, 1100, 700),
                span("cpu_op", "aten::copy_", 2, 1700, 50),
                span("cpu_op", "aten::mm", 1, 1300, 100)]})
            self.assertEqual(self.times(path)[0], {"compute": 400_000, "transfer": 600_000})

    def test_a_rule_gives_a_span_or_frame_its_part(self):
        path = self.write("trace.json", {"traceEvents": [
            span("cpu_op", "aten::mm", 1, 1000, 100),
            span("python_function", "io.py(4): pull", 1, 1100, 300),
            span("cpu_op", "aten::stack", 1, 1200, 100),
            span("user_annotation", "get_batch", 1, 1400, 50)]})
        self.assertEqual(self.times(path)[0],
                         {"compute": 200_000, "python": 200_000, "data": 50_000})
        for part in NAMED.values():
            times = self.times(path, "--rule", f"{part}=pull$", "--rule", "other=get_batch")
            self.assertEqual(times[0], {"compute": 100_000, part: 300_000, "python": 50_000})

    def test_ranges_and_steps_add_up_to_the_whole(self):
        run = recorded("ddp-slow-loader")
        whole = Counter(self.times(run)[1])
        self.assertEqual(Counter(self.times(run, "--until", "777ms")[1])
                         + Counter(self.times(run, "--from", "777ms")[1]), whole)
        steps = sum((Counter(self.times(run, "--step", n)[1]) for n in range(2, 6)), Counter())
        self.assertEqual(steps["data"], whole["data"])

    def test_time_between_recordings_is_in_no_part(self):
        total = sum(self.times(recorded("fsdp-pipeline-uneven-data"))[0].values())
        self.assertAlmostEqual(total / MS, 8430, delta=50)

    def test_an_export_tells_no_more_than_it_holds(self):
        run, path = recorded("ddp-slow-loader"), self.scratch / "export.json"
        self.rankline("export", run, "--level", "pipeline", "-o", path)
        original, summary = self.times(run)[2], self.times(path)[2]
        self.assertEqual(summary.keys(), {"compute", "transfer", "wait", "unknown"})
        self.assertGreater(summary["unknown"], 0.95 * original["data"])
        self.rankline("export", run, "--level", "full", "-o", self.scratch / "all.json")
        self.assertEqual(self.times(self.scratch / "all.json")[2], original)

    def test_stats_counts_as_busy_what_the_account_calls_compute(self):
        for name in ("ddp-slow-loader", "ddp-checkpoint", "fsdp-slow-rank"):
            times = self.times(recorded(name))
            for row in self.report("stats", recorded(name))["ranks"]:
                self.assertAlmostEqual(row["busy_ns"], times[row["rank"]]["compute"], delta=MS)

    def test_a_collective_inside_an_operator_of_a_pipeline_is_exposed(self):
        path = self.write("trace.json", {"traceEvents": [
            span("user_annotation", "Forward 0", 1, 1000, 1000),
            span("cpu_op", "Gather", 1, 1000, 1000), span("cpu_op", "c10d::allgather_", 1, 1100, 5),
            span("user_annotation", "gloo:all_gather", 2, 1100, 700)]})
        self.assertEqual(self.report("stats", path)["ranks"][0]["exposed_collective_ns"], 700_000)

    def test_a_rank_that_only_communicates(self):
        row = self.report("stats", public("hta/cpu_only"))["ranks"][0]
        self.assertGreater(row["window_ns"], 1200 * MS)
        self.assertGreater(row["exposed_collective_ns"], 0.85 * row["window_ns"])


class Steps(harness.Case):
    def test_windows_that_overlap_count_once(self):
        for path, window_ms, bubble in [(DATA / "cases" / "vllm-step-per-batch", 260.3, 0.236),
                                        (recorded("forward-only"), 2228.7, 0.437)]:
            report = self.report("stats", path)
            self.assertAlmostEqual(report["summary"]["window_ns"] / MS / window_ms, 1, delta=0.005)
            self.assertAlmostEqual(report["summary"]["bubble"], bubble, delta=0.005)
            self.assertIsNone(report["summary"]["schedule_bubble"])
            for row in report["ranks"]:
                self.assertEqual(sum(row[f"{part}_ns"] for part in
                                     ("busy", "fill", "steady", "drain")), row["window_ns"])

    def assert_leads_with_typical(self, path, unusual, bubble):
        report = self.report("stats", path)
        self.assertEqual([row["step"] for row in report["steps"] if row["unusual"]], [unusual])
        self.assertAlmostEqual(report["summary"]["typical_bubble"], bubble, delta=0.001)
        self.assertGreater(report["summary"]["bubble"], bubble + 0.05)
        others = [row["window_ns"] for row in report["steps"] if not row["unusual"]]
        self.assertAlmostEqual(report["summary"]["typical_window_ns"], sum(others) / len(others),
                               delta=1)
        self.assertIn(f"{bubble:.1%}", self.rankline("stats", path).stdout.splitlines()[0])

    def test_a_late_recording_does_not_decide_the_headline(self):
        self.assert_leads_with_typical(DATA / "cases" / "late-recording", 1, 0.061)

    def test_nor_does_a_warm_up(self):
        self.assert_leads_with_typical(public("megascan"), 0, 0.438)

    def test_the_mean_iteration_holds_a_checkpoint_once(self):
        text = self.rankline("stats", recorded("ddp-checkpoint")).stdout
        self.assertRegex(text, "iteration 30[45] ms")


if __name__ == "__main__":
    harness.main()
