"""Who wrote a Chrome trace decides what a rank is. Every trace here is synthetic."""

import json

import harness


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
        report = self.report("ops", path, "--by-rank", "--strict")
        self.assertEqual(
            {(row["label"], row["name"]): row["total_ns"] for row in report["ops"]
             if row["total_ns"]},
            {(tensor, name): time for tensor in ("grad.fc1", "grad.fc2")
             for name, time in (("NEGOTIATE_ALLREDUCE", 20_000), ("ALLREDUCE", 50_000))})


if __name__ == "__main__":
    harness.main()
