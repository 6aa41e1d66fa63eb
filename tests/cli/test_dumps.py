"""Reading flight-recorder dumps, watchdog logs and torchtitan's log. What is written here is
synthetic."""

import json
import pickle
import pickletools
import random
import subprocess

import harness
from harness import MS, SAMPLES

START_NS = 1_790_000_000_000_000_000


def entry(number, name="nccl:all_reduce", state="completed", sequence=None, p2p=0, **more):
    return {"record_id": number, "process_group": ("0", "default_pg"), "profiling_name": name,
            "collective_seq_id": number + 1 if sequence is None else sequence, "p2p_seq_id": p2p,
            "time_created_ns": START_NS + number * MS, "state": state,
            "retired": state == "completed", "input_sizes": [[16, 64]], "input_dtypes": ["Float"],
            **more}


def dump(entries, ranks=2):
    world = {"name": "0", "desc": "default_pg", "ranks": str(list(range(ranks)))}
    return {"version": "2.10", "pg_config": {"0": world}, "entries": entries}


class Reading(harness.Case):
    def counts(self, path):
        self.answer = self.report("comms", path)
        return {row["name"]: row["count"] for row in self.answer["comms"]}

    def waits(self, path):
        """The call that each rank waits in."""
        return [(row["rank"], row["operation"], row["sequence"])
                for row in self.report("hang", path)["ranks"] if row["waits_for"] is not None]

    def events(self, path):
        events = json.loads(self.rankline("export", path, "--to", "chrome", "-o", "-").stdout)
        return [event for event in events["traceEvents"] if event.get("cat") == "communication"]


class Dumps(Reading):
    def test_every_entry_is_what_pythons_own_unpickler_finds(self):
        path = SAMPLES / "hang" / "comm_lib_trace_rank_0"
        self.assertEqual([event["args"] for event in self.events(path)],
                         json.loads(json.dumps(pickle.loads(path.read_bytes())["entries"])))

    def test_every_protocol_and_json_read_alike(self):
        content = dump([entry(n, duration_ms=1.5, odd=[-1, -2**40, 2**31, (), (1,), (1, 2, 3, 4)])
                        for n in range(1100)])
        wanted = json.loads(json.dumps(content["entries"]))
        for data in (*(pickle.dumps(content, protocol) for protocol in (2, 3, 4, 5)),
                     json.dumps(content, sort_keys=True), pickle.dumps(content["entries"], 2)):
            self.assertEqual([e["args"] for e in self.events(self.write("rank_0", data))], wanted)

    def test_a_dump_without_entries_is_a_rank(self):
        for write in (lambda content: pickle.dumps(content, 2), json.dumps,
                      lambda content: "\n" + json.dumps(content, indent=2),
                      lambda content: json.dumps(content).encode("utf-8-sig")):
            self.write("run/rank_0", write(dump([entry(0, state="scheduled")])))
            self.write("run/rank_1", write({"pg_config": dump([])["pg_config"]}))
            self.assertEqual(self.report("stats", self.scratch / "run")["summary"]["ranks"], 2)

    def test_a_problem_with_an_entry_quotes_no_place_in_the_file(self):
        entries = [*map(entry, range(4)), entry(4, time_created_ns=MS)]
        report = self.report("comms", self.write("rank_0", pickle.dumps(dump(entries), 2)))
        self.assertEqual([(problem["kind"], problem["offset"]) for problem in report["problems"]],
                         [("absurd_time", None)])

    def test_reports_keep_the_latest_calls_and_every_unfinished_one(self):
        entries = [entry(0, "nccl:broadcast", "scheduled"), *map(entry, range(1, 900))]
        self.assertEqual(self.counts(self.write("rank_0", pickle.dumps(dump(entries), 2))),
                         {"broadcast": 1, "all_reduce": 500})
        self.assertIn("last 500", str(self.answer["notes"]))

    def batch(self, number, p2p, closer):
        members = [entry(number + index, name, "scheduled", 0, p2p)
                   for index, name in enumerate(("nccl:send 0->1", "nccl:recv 0<-1"))]
        return members + ([entry(number + 2, "nccl:coalesced", closer, 0, p2p)] if closer else [])

    def test_a_batch_is_as_finished_as_the_entry_that_closes_it(self):
        self.write("run/rank_1", pickle.dumps(dump([]), 2))
        for old_closer in ("completed", None):
            entries = self.batch(0, 1, old_closer) + self.batch(3, 2, "scheduled")
            path = self.write("run/rank_0", pickle.dumps(dump(entries), 2))
            self.assertEqual(self.counts(path), {"send": 2, "recv": 2})
            self.assertEqual([wait[::2] for wait in self.waits(path.parent)], [(0, 2)])


class Hostile(Reading):
    def refusal(self, data):
        return self.rankline("stats", self.write("rank_0", data), "--input-format",
                             "flight-recorder", status=1).stderr

    def test_any_opcode_but_those_of_plain_data_is_refused_by_name(self):
        plain = """PROTO FRAME STOP MARK NONE NEWTRUE NEWFALSE BINFLOAT BININT BININT1 BININT2
            LONG1 BINUNICODE SHORT_BINUNICODE EMPTY_DICT SETITEM SETITEMS EMPTY_LIST APPEND APPENDS
            EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3 BINPUT LONG_BINPUT MEMOIZE BINGET
            LONG_BINGET""".split()
        whole = pickle.dumps(dump([entry(0)]), 2)
        for opcode in pickletools.opcodes:
            if opcode.name not in plain:
                self.assertIn(f"rank_0: its pickle has the opcode {opcode.name} at byte",
                              self.refusal(whole[:-1] + opcode.code.encode("latin-1") + b"."))

    def test_a_cut_dump_keeps_its_whole_entries(self):
        data = (SAMPLES / "hang" / "comm_lib_trace_rank_0").read_bytes()
        entries = json.loads(json.dumps(pickle.loads(data)["entries"]))
        counts = []
        for length in range(len(data) // 2, len(data), 97):
            path = self.write("rank_0", data[:length])
            counts.append(sum(self.counts(path).values()))
            self.assertEqual([p["kind"] for p in self.answer["problems"]], ["truncated_file"])
            self.assertEqual([event["args"] for event in self.events(path)], entries[:counts[-1]])
        self.assertEqual(counts, sorted(counts))
        self.assertGreaterEqual(counts[-1], len(entries) - 1)

    def test_depth_and_memo_are_bounded(self):
        whole = pickle.dumps(dump([entry(0)]), 2)[:-1]
        for tail, kind in ((b"](" * 65, "over_limit"), (b"Nr\xff\xff\xff\x7f.", "bad_record"),
                           (b"j\xff\xff\xff\x7f.", "bad_record"),
                           (b"X\xff\xff\xff\xff.", "truncated_file")):
            self.assertEqual(self.counts(self.write("rank_0", whole + tail)), {"all_reduce": 1})
            self.assertEqual([problem["kind"] for problem in self.answer["problems"]], [kind])

    def test_values_that_hold_themselves_or_multiply_are_cut_short(self):
        loop, wide = [], []
        loop.append(loop)
        for _ in range(25):
            wide = [wide, wide, wide]
        content = dump([entry(0, frames=loop, input_sizes=wide, other=wide)])
        self.assertEqual(len(self.events(self.write("rank_0", pickle.dumps(content, 2)))), 1)

    def test_any_change_gives_a_result_or_one_line(self):
        whole, chance = (SAMPLES / "hang" / "comm_lib_trace_rank_0").read_bytes(), random.Random(1)
        for _ in range(100):
            data = bytearray(whole)
            for _ in range(3):
                data[chance.randrange(60, len(data))] = chance.randrange(256)
            done = subprocess.run([harness.RANKLINE, "hang", self.write("rank_0", bytes(data))],
                                  capture_output=True, env=self.env, timeout=60)
            if done.returncode != 0:
                self.assertEqual(done.returncode, 1, done.stderr)
                self.assertRegex(done.stderr, rb"\Arankline: .*rank_0: .*\n\Z")


def timeout(rank, sequence, operation="ALLREDUCE", prefix="[rank{}]:"):
    head = prefix.format(rank) + "[E710 18:00:32.426182607 ProcessGroupNCCL.cpp:757] "
    work = (f"[Rank {rank % 2}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum="
            f"{sequence}, OpType={operation}, NumelIn=64, NumelOut=64, Timeout(ms)=600000) ran for "
            "600012 milliseconds before timing out.\n")
    group = f"[PG ID 1 PG GUID 7(tp) Rank {rank % 2}] "
    return (f"{head}{work}{head}{group} failure detected by watchdog at work sequence id: "
            f"{sequence} PG status: last enqueued work: {sequence}, last completed work: 0\n"
            f"{head}{group}Process group watchdog thread terminated with exception: {work}")


class WatchdogLogs(Reading):
    def rows(self, path):
        return [(row["rank"], row["operation"], row["sequence"])
                for row in self.report("hang", path)["ranks"]]

    def test_a_timeout_counts_once_under_any_launchers_prefix(self):
        for prefix in ("[rank{}]:", "1: [rank{}]:", "\033[36m(Worker pid=4)\033[0m [rank{}]:",
                       "[rank0]:a line that is not over[rank{}]:"):
            path = self.write("job.log", "[rank0]: step 4\n" + timeout(2, 9, prefix=prefix)
                              + timeout(3, 5, "_ALLGATHER_BASE", prefix))
            self.assertEqual(self.counts(path), {"all_reduce": 1, "all_gather": 1})
            self.assertLessEqual({(0, None, None), (2, "all_reduce", 9), (3, "all_gather", 5)},
                                 set(self.rows(path)))
            self.assertEqual(len(self.events(path)), 2)
            self.assertIn("tp", str(self.report("hang", path)["ranks"]))

    def test_older_versions_log_no_sequence_number(self):
        line = ("[E ProcessGroupNCCL.cpp:587] [Rank {}] Watchdog caught collective operation "
                "timeout: WorkNCCL(OpType=ALLREDUCE, Timeout(ms)=1800000) ran for 1800082 "
                "milliseconds before timing out.\n")
        for rank in range(3):
            self.write(f"rank{rank}.log", "step 4\n" + line.format(rank) * 2 * (rank != 1))
        self.assertEqual(self.rows(self.scratch),
                         [(0, "all_reduce", None), (1, None, None), (2, "all_reduce", None)])
        self.assertEqual(self.counts(self.scratch), {"all_reduce": 2})

    def test_a_timeout_at_the_end_of_a_long_log_is_found(self):
        path = self.write("slurm-1.out", "loss 2.5\n" * 1_000_000 + timeout(1, 9))
        self.assertEqual(self.counts(path), {"all_reduce": 1})

    def test_without_prefixes_the_files_name_gives_the_rank(self):
        self.write("logs/rank0.log", "starting\n")
        for rank in (1, 2):
            self.write(f"logs/rank{rank}.log", timeout(rank, 9, prefix=""))
        self.assertEqual(self.rows(self.scratch / "logs"),
                         [(0, None, None), (1, "all_reduce", 9), (2, "all_reduce", 9)])


class TorchtitanLog(harness.Case):
    def means_ms(self, path):
        self.answer = self.report("ops", path)
        return {row["name"]: (row["count"], row["min_ns"] // (10 * MS) * 10)
                for row in self.answer["ops"]}

    def test_the_recorded_log_has_four_steps_of_three_parts(self):
        self.assertEqual(self.means_ms(SAMPLES / "torchtitan-log"),
                         {"training step": (4, 130), "fetching_batch": (4, 10), "fwd_bwd": (4, 100),
                          "optim": (4, 20)})
        steps = self.report("stats", SAMPLES / "torchtitan-log", "--strict")["steps"]
        self.assertEqual([row["step"] for row in steps], [1, 2, 3, 4])

    def test_any_run_of_its_lines_can_be_read(self):
        lines = next((SAMPLES / "torchtitan-log").iterdir()).read_text().splitlines(True)
        first = next(i for i, line in enumerate(lines) if "fwd_bwd_end" in line)
        last = max(i for i, line in enumerate(lines) if "fwd_bwd_start" in line)
        self.assertEqual(self.means_ms(self.write("a.jsonl", "".join(lines[first:last + 1])))
                         ["fwd_bwd"], (3, 100))
        self.assertEqual([(p["kind"], p["count"]) for p in self.answer["problems"]],
                         [("unpaired_event", 2)])


if __name__ == "__main__":
    harness.main()
