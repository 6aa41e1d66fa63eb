"""Logs with time marks."""

import gzip

import harness
from harness import MS, SAMPLES, recorded

EPOCH_NS = 1717064100 * 10**9


def mark(name, milliseconds, identifier=0, step=0):
    return (f"20240530-10:15:00.000 benchmark DEBUG: *{name}* #{identifier}# "
            f"${EPOCH_NS + milliseconds * MS}$ ns step &{step}&\n")


def span(name, start, end, **more):
    return mark(f"{name}_start", start, **more) + mark(f"{name}_end", end, **more)


class Recorded(harness.Case):
    def check(self, options, window_ms, bubbles):
        stats = self.report("stats", recorded("wallclock-1f1b/areal"), *options)
        self.assertEqual(round(stats["summary"]["window_ns"] / MS, 1), window_ms)
        self.assertEqual([round(100 * row["bubble"], 1) for row in stats["ranks"]], bubbles)

    def test_one_step(self):
        self.check(["--step", 2], 3365.6, [28.0, 27.9, 27.9, 28.0])

    def test_the_whole_log(self):
        self.check(["--window", "trace"], 10138.0, [28.3, 28.2, 28.2, 28.2])

    def test_three_formats_of_one_run_agree(self):
        run = recorded("wallclock-1f1b")
        ranks = [self.report("stats", *arguments)["ranks"] for arguments in (
            [run / "megatron"], [run / "areal", "--step", 2], [run / "kineto", "--step", 4])]
        for rows in zip(*ranks):
            bubbles = [row["bubble"] for row in rows]
            self.assertLess(max(bubbles) - min(bubbles), 0.005)

    def test_named_workers(self):
        rows = self.report("ops", SAMPLES / "synthetic-rlhf", "--by-rank")["ops"]
        self.assertEqual({row["name"]: row["total_ns"] // MS for row in rows},
                         {"actor_generate": 8000, "actor_train": 7600, "critic_inference": 3000,
                          "critic_train": 5000})
        self.assertEqual(len({row["rank"] for row in rows}), 2)


class Marks(harness.Case):
    def totals(self, log, *options, name="run.log"):
        """Each name's count and milliseconds, and the problems in `self.problems`."""
        answer = self.report("ops", self.write(name, log), *options)
        self.problems = [(p["kind"], p["count"], p["offset"]) for p in answer["problems"]]
        return {row["name"]: (row["count"], row["total_ns"] / MS) for row in answer["ops"]}

    def test_a_log_reads_the_same_however_it_was_saved(self):
        log = "Batch #3 costs $4 & *nothing*\n" + span("layer_1", 0, 5) + span("layer_1", 9, 11)
        lines = log.splitlines()
        for variant in (log, log.replace("\n", "\r\n"), log.replace("\n", "\r"), log.rstrip(),
                        "\ufeff" + log, log.encode("utf-16"), gzip.compress(log.encode()),
                        log.replace("\n", "\n\n"), log.replace("\n", " "), log.replace(" ", "  "),
                        "".join(f"\x1b[37m{line}\x1b[0m\n" for line in lines),
                        log.replace("* #", "*\x1b[1;32m #"),
                        "".join(f"(worker #1 pid=7) {line}\n" for line in lines)):
            with self.subTest(variant):
                self.assertEqual(self.totals(variant), {"layer_1": (2, 7)})
                self.assertEqual(self.problems, [])

    def test_overlapping_marks_pair_in_order(self):
        log = mark("a_start", 0) + mark("a_start", 1) + mark("a_end", 10) + mark("a_end", 20)
        row, = self.report("ops", self.write("run.log", log))["ops"]
        self.assertEqual((row["min_ns"], row["max_ns"]), (10 * MS, 19 * MS))

    def test_a_lost_line_costs_its_span_alone(self):
        lines = "".join(span("a", 10 * i, 10 * i + 1) for i in range(3)).splitlines(keepends=True)
        for lost in range(6):
            self.assertEqual(self.totals("".join(lines[:lost] + lines[lost + 1:])), {"a": (2, 2)})
            offset = len("".join(lines[:lost - lost % 2]))
            self.assertEqual(self.problems, [("unpaired_event", 1, offset)])

    def test_damage_is_counted_with_its_offset(self):
        good = span("a", 0, 1) + span("a", 2, 3)
        for bad, kind in ((span("b", 9, 8), "negative_duration"),
                          (mark("b_start", 5)[:-20], "bad_record"),
                          ("*b_start* #0# $17$\n" + mark("b_end", 5), "absurd_time")):
            self.assertEqual(self.totals(good + bad), {"a": (2, 2)})
            self.assertEqual(self.problems, [(kind, 1, len(good))])

    def test_the_user_names_other_pairs(self):
        log = mark("fetch", 0) + mark("a_start", 4) + mark("a_end", 5) + mark("b_end", 7)
        self.assertEqual(self.totals(log, "--pair", "fetch=b_end", "--pair", "a_start=a_end"),
                         {"fetch=b_end": (1, 7), "a": (1, 1)})
        self.assertEqual(self.problems, [])
        ticks = mark("tick", 0) + mark("tick", 2) + mark("tick", 5)
        self.assertEqual(self.totals(ticks, "--pair", "tick=tick"), {"tick=tick": (2, 5)})

    def test_identifiers_and_steps_are_chosen(self):
        log = (span("a", 0, 1, identifier="actor_0") + span("b", 0, 2, identifier="critic_0")
               + span("b", 5, 9, identifier="critic_0", step=1))
        self.assertEqual(self.totals(log, "--only", "critic_0"), {"b": (2, 6)})
        self.assertEqual(self.totals(log, "--step", 1), {"b": (1, 4)})
        done = self.rankline("ops", self.scratch / "run.log", "--only", "nobody", status=1)
        self.assertIn("nobody", done.stderr)

    def test_late_marks_are_found(self):
        for noise, name in (("loading weights\n", "slurm-7.out"),
                            ("20240530-10:14:00.000 master INFO: waiting\n", "worker-0")):
            log = noise * 20000 + span("a", 0, 3)
            self.assertEqual(self.totals(log, name=name), {"a": (1, 3)})
            self.assertEqual(len(self.report("ops", "-", stdin=log.encode())["ops"]), 1)

    def test_logs_without_marks_are_passed_over(self):
        self.write("run/a.log", span("a", 0, 3))
        self.write("run/quiet.log", "20240530-10:14:00.000 benchmark INFO: waiting\n" * 5000)
        self.write("run/README.md", "A mark looks like this:\n" + span("b", 0, 1))
        answer = self.report("ops", self.scratch / "run")
        self.assertEqual(([row["name"] for row in answer["ops"]], answer["problems"]), (["a"], []))


if __name__ == "__main__":
    harness.main()
