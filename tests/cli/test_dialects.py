"""Who wrote a Chrome trace decides what a rank is. Every trace here is synthetic."""

import json

import harness

CASES = harness.DATA / "cases"
US = 1000


def span(name, ts, dur, pid=1, tid=1, cat="work", **args):
    return {"ph": "X", "name": name, "cat": cat, "pid": pid, "tid": tid, "ts": ts, "dur": dur,
            "args": args}


class Rows(harness.Case):
    def rows(self, path, *fields):
        self.answer = self.report("stats", path, "--strict")
        return [tuple(round(100 * row[field], 1) if field == "bubble" else row[field]
                      for field in fields) for row in self.answer["ranks"]]


class Merged(harness.Case):
    """Scripts merge the Kineto traces of a job so that a browser shows them together."""

    def setUp(self):
        super().setUp()
        self.folder, _ = self.gpu_pipeline("--pp", 2, "--microbatches", 4, "--steps", 1)
        self.traces = [json.loads(path.read_text()) for path in sorted(self.folder.iterdir())]

    def merge(self, process_id, order=None):
        events = [{**event, "pid": process_id(rank, event["pid"])}
                  for rank, trace in enumerate(self.traces) for event in trace["traceEvents"]]
        events = sorted(events, key=order) if order else events
        return self.write("merged.json", {**self.traces[0], "traceEvents": events})

    def busy(self, path):
        return [(row["rank"], row["busy_ns"]) for row in self.report("stats", path)["ranks"]]

    def test_ranks_that_follow_each_other_keep_their_own_kernels(self):
        merged = self.merge(lambda rank, pid: pid + 10**8 * rank if isinstance(pid, int) else pid)
        self.assertEqual(self.busy(merged), self.busy(self.folder))

    def test_ranks_in_the_names_of_processes_hold_in_any_order(self):
        merged = self.merge(lambda rank, pid: f"Rank {rank}: {pid}", lambda e: -e.get("ts", 0))
        self.assertEqual(self.busy(merged), self.busy(self.folder))

    def test_streams_that_could_be_of_any_rank_are_not_guessed(self):
        merged = self.merge(lambda rank, pid: f"{rank}{pid}", lambda e: e.get("ts", 0))
        report = self.report("stats", merged)
        self.assertEqual(report["summary"]["ranks"], 1)
        self.assertIn("cannot be told apart", str(report["notes"]))


class Horovod(harness.Case):
    def test_a_timeline_whose_processes_are_tensors(self):
        events = [{"name": "process_name", "ph": "M", "pid": 0,
                   "args": {"start_time_since_epoch_in_micros": 1700000000000000}}]
        for pid, tensor in enumerate(("grad.fc1", "grad.fc2"), 1):
            events += [
                {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": tensor}},
                {"name": "process_sort_index", "ph": "M", "pid": pid, "args": {"sort_index": pid}},
                {"ph": "i", "name": "CYCLE_START", "ts": 100 * pid, "s": "g"},
                {"ph": "B", "name": "NEGOTIATE_ALLREDUCE", "ts": 100 * pid, "pid": pid},
                {"ph": "X", "name": "0", "ts": 100 * pid + 5, "pid": pid, "dur": 0},
                {"ph": "E", "ts": 100 * pid + 20, "pid": pid},
                {"ph": "B", "name": "ALLREDUCE", "ts": 100 * pid + 20, "pid": pid},
                {"ph": "E", "ts": 100 * pid + 70, "pid": pid, "args": {"dtype": "float32"}}]
        # The array of a running job is never closed.
        path = self.write("timeline.json", "[\n" + "".join(json.dumps(e) + ",\n" for e in events))
        self.assertEqual(self.calls(path), {"all_reduce": (2, 100, 0), "wait": (2, 0, 40)})

    def calls(self, path):
        report = self.report("comms", path, "--strict")
        return {row["name"]: (row["count"], row["transfer_ns"] / US, row["wait_ns"] / US)
                for row in report["comms"]}

    def test_what_lies_inside_a_call_is_neither_another_call_nor_compute(self):
        self.assertEqual(self.calls(CASES / "horovod.json"),
                         {"all_reduce": (6, 600, 0), "wait": (6, 0, 1200)})
        ranks = self.report("stats", CASES / "horovod.json")["ranks"]
        self.assertEqual([row["busy_ns"] or 0 for row in ranks], [0])


class Devices(Rows):
    def process(self, lengths, base=0, **header):
        """One thread launches a kernel of each length, for each device, in each of two steps."""
        events, number = [], 0
        for step in (1, 2):
            start = base + step * 10_000
            events.append(span(f"ProfilerStep#{step}", start, 9000, 900, cat="user_annotation"))
            for device, length in enumerate(lengths):
                number += 1
                events += [
                    span("aten::mm", start + 10 * device, 8, 900, cat="cpu_op"),
                    span("cudaLaunchKernel", start + 10 * device + 1, 2, 900, cat="cuda_runtime",
                         correlation=number),
                    span("gemm", start + 1000, length, device, 7, "kernel", correlation=number)]
        return {**header, "traceEvents": events}

    def test_two_gpus_that_take_turns_are_each_half_idle(self):
        self.assertEqual(self.rows(CASES / "two-gpus-one-process", "device", "bubble"),
                         [(0, 50), (1, 50)])

    def test_each_row_has_its_own_operators_and_all_the_steps(self):
        path = self.write("t.json", self.process([1000, 2000, 4000]))
        self.assertEqual(self.rows(path, "device", "busy_ns"),
                         [(0, 2000 * US), (1, 4000 * US), (2, 8000 * US)])
        self.assertEqual([row["step"] for row in self.answer["steps"]], [1, 2])
        ops = self.report("ops", path, "--by-rank")["ops"]
        self.assertEqual([row["count"] for row in ops if row["name"] == "aten::mm"], [2, 2, 2])

    def test_a_device_that_is_barely_touched_gets_no_row(self):
        path = self.write("t.json", self.process([2, 4000]))
        self.assertEqual(self.rows(path, "rank", "device", "label"), [(0, 1, None)])

    def test_processes_keep_their_rows_apart_and_join_them_over_step_folders(self):
        for stated in (True, False):
            for rank in (0, 1):
                header = {"distributedInfo": {"rank": rank, "world_size": 2}} if stated else {}
                for folder in (1, 2):
                    self.write(f"{stated}/iteration_{folder}/rank{rank}.json", self.process(
                        [1000 + 100 * rank, 2000 + 100 * rank], folder * 100_000, **header))
            self.assertEqual(sorted(self.rows(self.scratch / str(stated), "device", "busy_ns")),
                             [(0, 4000 * US), (0, 4400 * US), (1, 8000 * US), (1, 8400 * US)])

    def test_an_export_keeps_the_rows(self):
        self.rankline("export", CASES / "two-gpus-one-process", "-o", self.scratch / "x.json")
        self.assertEqual(self.rows(self.scratch / "x.json", "device", "label", "bubble"),
                         [(0, "GPU 0", 50), (1, "GPU 1", 50)])

    def test_too_many_devices_share_a_row(self):
        report = self.report("stats", self.write("t.json", self.process([1000] * 65)))
        self.assertEqual([row["kind"] for row in report["problems"]], ["over_limit"])
        self.assertEqual(report["summary"]["ranks"], 1)


class Threads(Rows):
    def test_each_stage_has_a_row(self):
        self.assertEqual(self.rows(CASES / "thread-per-stage.json", "pp_rank", "bubble"),
                         [(0, 33.3), (1, 33.3), (2, 33.3)])

    def test_the_chunks_of_one_rank_stay_together(self):
        events = [span("work", 100 * stage, 100, stage % 2, stage, stage=stage, microbatch=0,
                       phase="forward") for stage in range(4)]
        self.assertEqual(self.rows(self.write("t.json", events), "busy_ns"), [(200 * US,)] * 2)

    def test_each_of_rays_workers_has_a_row_and_idles_in_worker_idle(self):
        self.assertEqual(self.rows(CASES / "ray-workers.json", "label", "bubble"),
                         [("worker:aa11", 10), ("worker:bb22", 50), ("worker:cc33", 90)])


class Pipelines(Rows):
    def test_monarchs_transfers_are_no_work(self):
        self.assertEqual(self.rows(CASES / "monarch-transfers", "pp_rank", "bubble"),
                         [(0, 33.6), (1, 33.6)])

    def test_monarchs_groups_stand_for_their_ranks(self):
        self.assertEqual(self.rows(CASES / "monarch-grouped", "rank", "label", "pp_rank", "bubble"),
                         [(0, "ranks 0-3", 0, 33.6), (4, "ranks 4-7", 1, 33.6)])
        self.assertNotIn("loaded", self.rankline("stats", CASES / "monarch-grouped").stderr)

    def test_monarchs_collectives_are_calls_within_their_item(self):
        events = [span(f"{name} {tag} 0", start + 100 * i, 100, cat="compute")
                  for tag, start in (("fw", 0), ("bw", 300))
                  for i, name in enumerate(("aten.mm", "all_reduce", "aten.mm"))]
        path = self.write("t.json", events)
        self.assertEqual(self.rows(path, "forward_ns", "backward_ns"), [(300 * US, 300 * US)])
        self.assertEqual([(row["name"], row["count"])
                          for row in self.report("comms", path)["comms"]], [("all_reduce", 2)])

    def test_paddles_interleaved_timeline(self):
        for name in ("paddle-interleaved", "paddle-interleaved-merged.json"):
            self.assertEqual(self.rows(CASES / name, "pp_rank", "window_ns", "bubble"),
                             [(stage, 900 * harness.MS, 33.3) for stage in (0, 1)])

    def test_a_span_has_the_step_of_its_beginning_and_the_work_of_its_end(self):
        events = [{"ph": phase, "name": name, "pid": 0, "tid": 0, "ts": 50 * step + start + at,
                   "args": {"iteration": 7 + step} if phase == "B" else {"microbatch": 3}}
                  for step in (0, 1) for name, start in (("forward", 0), ("backward", 20))
                  for phase, at in (("B", 0), ("E", 10))]
        items = self.report("items", self.write("t.json", events))["items"]
        self.assertEqual([(item["step"], item["microbatch"]) for item in items],
                         [(7, 3), (7, 3), (8, 3), (8, 3)])

    def test_each_of_areals_roles_has_a_rank_0(self):
        files = sorted((harness.SAMPLES / "areal-tracer").glob("*/*"))
        report = self.report("stats", *files, "--strict")
        self.assertEqual([row["label"] for row in report["ranks"]],
                         ["actor 0", "actor 1", "master 0", "ref 0"])
        self.assertEqual([row["step"] for row in report["steps"]], [0, 1, 2])


class OtherPeoplesFiles(Rows):
    def test_ascend_agrees_with_its_vendors_csv(self):
        paths = sorted(harness.public("ascend-two-ranks").glob("*/*/trace_view.json.gz"))
        for path, (compute_us, exposed_us) in zip(paths, ((8870, 102_000), (8880, 96_400)),
                                                  strict=True):
            (busy_ns, exposed_ns), = self.rows(path, "busy_ns", "exposed_collective_ns")
            self.assertAlmostEqual(busy_ns / US, compute_us, delta=compute_us / 100)
            self.assertAlmostEqual(exposed_ns / US, exposed_us, delta=exposed_us / 100)

    def test_megascans_steps_are_its_iterations(self):
        report = self.report("stats", harness.public("megascan"), "--step", "1-19")
        self.assertEqual(len(report["steps"]), 19)
        self.assertAlmostEqual(report["summary"]["bubble"], 0.438, delta=0.001)


if __name__ == "__main__":
    harness.main()
