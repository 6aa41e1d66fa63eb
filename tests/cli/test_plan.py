"""Moving layers, and the search for the best split and order."""

import itertools
import json
import random
import re
import signal

import harness
import terminals
from harness import MS, recorded

US = 1000

# Real reruns of recorded/layers: the split, the schedule and the window in ms.
RERUNS = [("4,4,4,4", "1f1b", 5924.5), ("4,5,6,1", "1f1b", 4746.8), ("5,5,5,1", "1f1b", 4584.4),
          ("4,5,6,1", "zb-h1", 4078.5), ("5,5,5,1", "zb-h1", 3990.7),
          ("2,3,3,3,2,2,1,0", "interleaved", 4979.1), ("2,3,3,3,2,2,1,0", "zb-v", 4284.3),
          ("1,3,3,3,3,2,1,0", "zb-v", 4037.5)]


def text(split):
    return ",".join(map(str, split))


def numbers(layers):
    return [int(count) for count in layers.split(",")]


def splits(layers, stages):
    """All those in which only the first and the last stage may be empty."""
    for cuts in itertools.combinations(range(layers + 1), stages - 1):
        yield [end - start for start, end in zip((0, *cuts), (*cuts, layers))]


class Model:
    """Synthetic: a layer's forward takes 1 ms, and every backward twice its forward."""

    def __init__(self, case, now, microbatches, embedding_us, head_us):
        self.case, self.now, self.microbatches = case, now, microbatches
        self.ends_us = embedding_us, head_us
        self.path = case.scratch / "run.json"
        case.rankline("simulate", "1f1b", "-p", len(now), "-m", microbatches, *self.costs(now),
                      "-o", self.path)

    def costs(self, split):
        times = [1000 * layers for layers in split]
        times[0] += self.ends_us[0]
        times[-1] += self.ends_us[1]
        return [word for option,
                factor in (("--forward", 1), ("--backward", 2), ("--weight-grad", 1))
                for word in (option, ",".join(f"{factor * time}us" for time in times))]

    def simulate(self, schedule, split):
        size = ["-p", len(self.now), "-m", self.microbatches, "-v", len(split) // len(self.now)]
        return self.case.report("simulate", schedule, *size * isinstance(schedule, str),
                                *self.costs(split))

    def ask(self, command, *options):
        return self.case.report(command, self.path, "--layers-now", text(self.now), *options)

    def refuse(self, command, *options, status=1):
        return self.case.rankline(command, self.path, *options, status=status).stderr


def layers_in_flight(order, split):
    """The most on any row of a schedule CSV."""
    most = 0
    for row in order.splitlines():
        held = 0
        for stage, kind in re.findall(r"(\d+)([FBIW])\d+", row):
            held += split[int(stage)] * {"F": 1, "I": 0}.get(kind, -1)
            most = max(most, held)
    return most


class Layers(harness.Case):
    def test_real_reruns_confirm_the_predictions(self):
        for run, source in (("layers", "operators"), ("layers-stacks-memory", "frames")):
            for split, schedule, window_ms in RERUNS:
                report = self.report("whatif", recorded(run), "--layers", split, "--schedule",
                                     schedule)
                self.assertAlmostEqual(report["summary"]["predicted_ns"] / MS / window_ms, 1,
                                       delta=0.03, msg=split)
            self.assertEqual(report["summary"]["layers_from"], source)
            self.assertEqual([row["layers"] for row in report["layers"]], [4, 4, 4, 4])

    def test_layers_of_a_gpu_job_come_from_its_kernels(self):
        run, _ = self.gpu_pipeline("--kernels", 12)
        summary = self.report("plan", run)["summary"]
        self.assertEqual((summary["layers"], summary["layers_from"]), ("4,4,4,4", "kernels"))

    def test_a_prediction_is_the_simulation_of_the_new_split(self):
        model = Model(self, [4, 4, 4, 4], 8, 700, 3300)
        for schedule, split in (("1f1b", [5, 5, 5, 1]), ("zb-h1", [0, 6, 6, 4]),
                                ("dualpipe-v", [2, 2, 2, 2, 2, 3, 3, 0]),
                                ("interleaved", [1, 1, 2, 2, 1, 1, 2, 2, 1, 1, 2, 0])):
            self.assertEqual(
                model.ask("whatif", "--layers", text(split), "--schedule",
                          schedule)["summary"]["predicted_ns"],
                model.simulate(schedule, split)["summary"]["window_ns"], schedule)
        report = model.ask("whatif", "--layers", "5,5,5,1", "-m", 16)
        model.microbatches = 16
        self.assertEqual(report["summary"]["predicted_ns"],
                         model.simulate("1f1b", [5, 5, 5, 1])["summary"]["window_ns"])
        self.assertEqual([(row["layer_forward_ns"], row["rest_backward_ns"])
                          for row in report["layers"]],
                         [(MS, 1400 * US), (MS, 0), (MS, 0), (MS, 6600 * US)])

    def test_memory_that_grows_is_a_warning(self):
        model = Model(self, [4, 4, 4, 4], 8, 0, 4000)
        for split, ratio in (("5,5,5,1", 1.25), ("3,5,5,3", 15 / 16)):
            self.assertEqual(model.ask("whatif", "--layers", split)["summary"]["memory_ratio"],
                             ratio)
            printed = self.rankline("whatif", model.path, "--layers-now=4,4,4,4", "--layers", split)
            self.assertEqual("memory grows" in printed.stdout, ratio > 1)

    def test_memory_is_in_bytes_where_it_was_recorded(self):
        """In this run the embedding, each layer and the head keep 1 MiB for a microbatch."""
        run, mebibyte = recorded("layers-stacks-memory"), 2**20
        today = max(row["peak_bytes"] for row in self.report("memory", run)["ranks"])
        for split, schedule, peak in (("4,4,4,4", "1f1b", today),
                                      ("5,5,5,1", "1f1b", today * 24 / 20),
                                      ("1,5,5,5", "gpipe", today * 48 / 20)):
            summary = self.report("whatif", run, "--layers", split, "--schedule",
                                  schedule)["summary"]
            self.assertAlmostEqual(summary["peak_bytes"] / peak, 1, delta=0.02)
        plans = self.report("plan", run, "--max-memory", "18M")["plans"]
        self.assertLessEqual(max(plan["peak_bytes"] for plan in plans), 18 * mebibyte)

    def test_an_order_without_a_name_is_kept(self):
        path = self.write("order.csv", "0F0,0F1,0F2,0B1,0B0,0B2\n1F0,1F1,1B1,1B0,1F2,1B2\n")
        summary = self.report("whatif", path, "--layers-now=2,2", "--layers=3,1")["summary"]
        self.assertEqual(summary["predicted_ns"], self.report(
            "simulate", path, "--forward=1.5ms,0.5ms",
            "--backward=3ms,1ms")["summary"]["window_ns"])

    def test_refusals(self):
        model = Model(self, [2, 2, 2], 6, 0, 0)
        for command, options, status, cause in [
            ("plan", "", 1, "give them with --layers-now"),
            ("whatif", "--layers 3,2,1", 1, "give them with --layers-now"),
            ("plan", "--layers-now 3,3", 1, "has 2 stages, but the run has 3"),
            ("whatif", "--layers-now 2,2,2 --layers 3,3,3", 1, "has 9 layers, but the run has 6"),
            ("whatif", "--layers-now 2,2,2 --layers 3,3", 1, "1F1B on 3 ranks has 3"),
            ("whatif", "--layers 3,-1", 2, "such as 5,5,5,1"),
            ("whatif", "--layers 99999", 2, "limit"),
            ("plan", "--layers-now 2,2,2 --max-memory 80G", 1, "as a factor"),
            ("plan", "--layers-now 2,2,2 --max-memory 0.1x", 1, "no plan was found that fits"),
            ("plan", "--max-memory lots", 2, "80G or 1.2x"),
            ("plan", "--layers-now 2,2,2 --schedule dualpipe", 1, "two copies"),
        ]:
            self.assertIn(cause, model.refuse(command, *options.split(), status=status))


class Plans(harness.Case):
    def test_a_long_search_shows_progress_and_can_be_stopped(self):
        model = Model(self, [2] * 128, 512, 1000, 3000)
        terminal = terminals.Pty(self, "plan", model.path, "--layers-now", text(model.now))
        terminal.until_text("plans tried")
        terminal.send("\x03")
        self.assertEqual(terminal.status(), -signal.SIGINT)

    def test_the_search_equals_brute_force(self):
        dice = random.Random(5)
        for schedule, now, chunks in (("1f1b", [2, 2, 2, 1], 1), ("zb-h1", [3, 3, 2], 1),
                                      ("interleaved", [3, 3], 2), ("zb-v", [4, 2], 2)):
            model = Model(self, now, 2 * len(now), dice.randrange(2000), dice.randrange(3000))
            everything = []
            for split in splits(sum(now), len(now) * chunks):
                found = model.ask("whatif", "--layers", text(split), "--schedule", schedule)
                everything.append((found["summary"]["predicted_ns"],
                                   found["summary"]["memory_ratio"]))
            for limit in (9, 1.3, 1):
                fitting = [time for time, memory in everything if memory <= limit]
                if fitting:
                    best = model.ask("plan", "--schedule", schedule, "-v", chunks, "--max-memory",
                                     limit)["plans"][0]
                    self.assertEqual((best["predicted_ns"], best["proven"]), (min(fitting), True),
                                     (schedule, limit))

    def test_own_orders_run_as_predicted_within_their_memory(self):
        dice = random.Random(7)
        wins = 0
        for _ in range(8):
            ranks = dice.randrange(3, 6)
            now = [dice.randrange(2, 5)] * ranks
            model = Model(self, now, dice.randrange(1, 13), dice.randrange(2000),
                          dice.randrange(5000))
            limit, path = dice.choice((1, 1.2, 2)), self.scratch / "plan.csv"
            report = model.ask("plan", "--max-memory", limit, "-o", path)
            plans, best = report["plans"], report["plans"][0]
            split = numbers(best["layers"])
            self.assertEqual(model.simulate(path, split)["summary"]["window_ns"],
                             best["predicted_ns"])
            today = now[0] * min(ranks, model.microbatches)
            self.assertAlmostEqual(layers_in_flight(path.read_text(), split),
                                   best["memory_ratio"] * today)
            self.assertLessEqual(max(plan["memory_ratio"] for plan in plans), limit + 1e-6)
            self.assertLessEqual(min(plan["memory_ratio"] for plan in plans), 1 + 1e-6)
            self.assertEqual(best["predicted_ns"], min(plan["predicted_ns"] for plan in plans))
            self.assertLessEqual(report["summary"]["lower_bound_ns"],
                                 report["summary"]["split_bound_ns"])
            self.assertLessEqual(report["summary"]["split_bound_ns"], best["predicted_ns"])
            self.rankline("simulate", path, *model.costs(split), "-o", self.scratch / "rerun.json")
            why = self.report("why", self.scratch / "rerun.json")
            for row in why["findings"]:
                self.assertLessEqual(row["share"], why["summary"]["bubble"] + 1e-6, row["message"])
            wins += best["schedule"] == "custom"
        self.assertGreater(wins, 4)

    def test_the_recorded_run_gets_the_plans_that_were_rerun(self):
        report = self.report("plan", recorded("layers"))
        self.assertEqual(report["summary"]["layers"], "4,4,4,4")
        plans = {plan["schedule"]: plan for plan in reversed(report["plans"])}
        for schedule in ("1f1b", "zb-h1", "zb-v", "interleaved"):
            rerun_ms = min(window for _, name, window in RERUNS if name == schedule)
            self.assertLess(plans[schedule]["predicted_ns"] / MS, rerun_ms * 1.03)
        self.assertEqual(report["plans"][0]["schedule"], "custom")
        self.assertEqual(plans["1f1b"]["layers"], "5,5,5,1")  # 5,6,4,1 ties, and is less even

    def test_flags(self):
        model = Model(self, [4, 4, 4, 4], 8, 1000, 4000)
        titan = "--parallelism.pipeline_parallel_"
        flags = model.ask("plan", "--schedule", "zb-h1", "--max-memory=1.25x", "-o",
                          self.scratch / "mine.csv")["plans"][0]["flags"]
        self.assertRegex(flags,
                         f"^torchtitan: {titan}schedule 1F1B {titan}schedule_csv \\S*mine.csv")
        plan = Model(self, [3, 3, 3, 3], 32, 1000, 3000).ask("plan", "--schedule=1f1b")["plans"][0]
        self.assertEqual((plan["layers"], plan["flags"]), ("3,4,4,1", (
            'Megatron: --pipeline-model-parallel-layout "Et*3|t*4|t*4|tL"; '
            f"torchtitan: {titan}schedule 1F1B {titan}first_stage_less_layers 1 "
            f"{titan}last_stage_less_layers 3")))
        plan = Model(self, [2, 2], 4, 0, 3000).ask("plan", "--schedule=interleaved",
                                                   "-v2")["plans"][0]
        modules = json.loads(plan["flags"].partition(" = ")[2] or "null")
        self.assertEqual([sum(name.startswith("layers.") for name in stage) for stage in modules],
                         numbers(plan["layers"]))


harness.main()
