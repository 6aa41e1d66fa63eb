"""Usage, exit statuses, output and completion."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import unittest

import harness

RUN = harness.recorded("1f1b")


class Usage(harness.Case):
    def test_help_and_version(self):
        commands = re.findall(r"^  ([a-z]+)  +\w", self.rankline("--help").stdout, re.M)
        self.assertIn("simulate", commands)
        for command in commands:
            text = self.rankline(command, "--help").stdout
            self.assertIn(f"Usage: rankline {command}", text)
            self.assertLessEqual(max(map(len, text.splitlines())), 80)
        self.assertRegex(self.rankline("--version").stdout, r"^rankline \d+\.\d+")
        self.assertIn("Usage", self.rankline(status=2).stderr)

    def test_wrong_usage_says_what_is_right(self):
        cases = [
            (["stast", RUN], "did you mean stats?"), (["frobnicate", RUN], "neither a command"),
            (["stats", RUN, "--jsno"], "did you mean --json?"),
            (["stats", RUN, "-json"], "did you mean --json?"),
            (["--rank", "1", RUN], "did you mean --ranks?"),
            (["stats", RUN, "--r", "1"], "could mean"),
            (["items", RUN, "--balance"], "does not apply to items"),
            (["stats", RUN, "--window", "wrok"], "did you mean work?"),
            (["stats", RUN, "--theme", "drak"], "did you mean dark?"),
            (["simulate", "1f1c"], "did you mean 1f1b?"),
            (["stats"], "needs PATH"), (["diff", RUN], "BEFORE AFTER"),
            (["diff", RUN, "--ranks", f"0,{2**32}"], "two of its ranks"),
            (["diff", RUN, "--ranks", f"0,{2**63 - 1}"], "two of its ranks"),
            (["stats", RUN, "--step"], "needs a value"), (["stats", RUN, "--json=1"], "no value"),
            (["stats", RUN, "--json", "--csv"], "cannot go with"),
            (["stats", RUN, "--step", "9-5"], "backwards"),
            (["stats", RUN, "--from", "15"], "unit"),
            (["stats", RUN, "--from", "2s", "--until", "1s"], "before"),
            (["stats", RUN, "--batch", "8"], "needs --llama"),
            (["export", RUN, "--to", "svg"], "-o"), (["export", RUN, "-o", "x"], "--to"),
            (["export", RUN, "-o", "x.svg", "--level", "full"], "--to chrome"),
            (["link", "--kineto-file", "k.json", "-o", "x"], "--pytorch-et-file"),
            (["simulate", "dualpipe", "-p", "3"], "even"),
            (["simulate", "all", "-o", "x.json"], "one schedule"),
            (["export", RUN, "--to", "svg", "-o", "-", "--json"], "standard output"),
        ]
        for arguments, advice in cases:
            with self.subTest(arguments):
                done = self.rankline(*arguments, status=2, cwd=self.scratch)
                self.assertIn(advice, done.stderr)
                self.assertEqual((done.stdout, list(self.scratch.iterdir())), ("", []))

    def test_a_command_after_its_path_is_pointed_out(self):
        self.assertIn("rankline why PATH", self.rankline(RUN, "why", cwd=self.scratch).stderr)

    def test_bad_values_name_their_option(self):
        cases = {"ranks": "1,,2", "step": "-1", "jobs": "0", "memory": "lots", "pattern": "(",
                 "rule": "forward", "layout": "xp=2", "max-bubble": "nan", "pair": "a=",
                 "flops": "0", "color": "", "input-format": "xml", "forward": "1", "pp-size": "x"}
        for option, value in cases.items():
            done = self.rankline("stats", RUN, f"--{option}={value}", status=2)
            self.assertIn(f"--{option}: ", done.stderr)

    def test_options_go_anywhere_and_may_be_cut_short(self):
        expected = self.rankline("stats", RUN, "--step", "2", "--json").stdout
        self.assertEqual(self.rankline("--json", "stats", "--ste=2", "-j1", "--rank", "0-3", "--",
                                       RUN).stdout, expected)

    def test_every_report_takes_the_common_options(self):
        common = ["--ranks", "0-3", "--from", "0", "--until", "9s", "--align", "none", "--window",
                  "work", "--jobs", "1", "--memory", "1G", "--theme", "mono", "--ascii", "--color",
                  "never", "--width", "80", "--rule", "other=^nothing$", "--json"]
        commands = [[name, RUN] for name in ("view", "chart", "stats", "items", "ops", "kernels",
                                             "comms", "why", "whatif")]
        for command in (*commands, ["diff", RUN, RUN], ["simulate", "1f1b"], ["simulate", "all"],
                        ["export", RUN, "-o", "x.json"], ["export", RUN, "-o", "x.svg"]):
            with self.subTest(command):
                report = json.loads(self.rankline(*command, *common, cwd=self.scratch).stdout)
                self.assertEqual((report["format_version"], report["problems"]), (1, []))

    def test_an_option_without_effect_gets_a_note(self):
        graph = harness.SAMPLES / "task-graph.json"
        for arguments, option in ((["stats", RUN, "--latency", "1ms"], "--latency"),
                                  (["whatif", RUN, "--forward", "1ms"], "--forward"),
                                  (["simulate", graph, "-p", "3"], "--pipeline"),
                                  (["simulate", "1f1b", "--tflops", "3"], "--tflops"),
                                  (["simulate", "all", "--tflops", "3"], "--tflops")):
            self.assertIn(f"{option} is ignored", " ".join(self.report(*arguments)["notes"]))
        self.assertNotIn("ignored", self.rankline("whatif", RUN, "--latency", "1ms").stderr)


class Output(harness.Case):
    def test_without_a_terminal_view_prints_chart_and_stats(self):
        chart, stats = (self.rankline(command, RUN).stdout for command in ("chart", "stats"))
        self.assertEqual(self.rankline(RUN).stdout, f"{chart}\n{stats}")
        self.assertEqual(self.report(RUN), self.report("stats", RUN))

    def test_without_a_terminal_view_prints_a_prediction(self):
        self.assertEqual(self.report(RUN, "--balance"), self.report("whatif", RUN, "--balance"))

    def test_text_fits_the_width_and_loses_no_figure(self):
        gpu, _ = self.gpu_pipeline("--dp", 2, "--tp", 2, "--kernels", 4)
        for command in ("stats", "items", "ops", "kernels", "comms", "why", "whatif"):
            figures = set(re.findall(r"[\d.]+ [mun]?s\b", self.rankline(command, gpu).stdout))
            for width in (80, 47):
                text = self.rankline(command, gpu, "--width", width).stdout
                self.assertLessEqual(max(map(len, text.splitlines())), width, text)
                self.assertEqual(set(re.findall(r"[\d.]+ [mun]?s\b", text)), figures)

    def test_a_range_exports_the_steps_that_it_touches(self):
        path = self.scratch / "part.json"
        done = self.rankline("export", RUN, "--from", "4s", "-o", path)
        self.assertIn("whole steps", done.stderr)
        self.assertEqual([row["step"] for row in self.report("stats", path)["steps"]], [3])

    def test_colour_only_when_asked_for(self):
        self.env["NO_COLOR"] = "1"
        self.assertNotIn("\x1b", self.rankline(RUN).stdout)
        self.assertIn("\x1b[", self.rankline(RUN, "--color", "always").stdout)

    def test_ascii_outside_utf8(self):
        self.env["LC_ALL"] = "C"
        self.assertTrue(self.rankline(RUN).stdout.isascii())

    def test_max_bubble(self):
        self.rankline("stats", RUN, "--max-bubble", "30%")
        done = self.rankline("stats", RUN, "--max-bubble", "25", status=3)
        self.assertIn("bubble", done.stdout)
        self.assertIn("25%", done.stderr)
        self.rankline(RUN, "--max-bubble", "25", status=3)
        self.rankline("whatif", RUN, "--schedule", "zb-h1", "--max-bubble", "25")
        self.rankline("simulate", "gpipe", "-p2", "-m3", "--max-bubble", "25")
        done = self.rankline("stats", harness.recorded("wallclock-1f1b") / "megatron", "--ranks",
                             "3", "--max-bubble", "30", status=1)
        self.assertRegex(done.stderr, "--max-bubble.*stages 0-2")

    def test_strict_fails_every_report_on_a_problem(self):
        damaged = harness.DATA / "damaged" / "negative-duration.json"
        for command in ("view", "chart", "stats", "items", "ops"):
            self.assertIn(damaged.name, self.rankline(command, damaged).stderr)
            self.assertTrue(self.rankline(command, damaged, "--strict", status=1).stdout)

    def written_to(self, descriptor):
        """How each kind of output ends when it goes to `descriptor`."""
        self.addCleanup(os.close, descriptor)
        return [subprocess.run([harness.RANKLINE, *arguments], stdout=descriptor,
                               stderr=subprocess.PIPE, text=True, env=self.env)
                for arguments in (["--help"], [RUN], ["chart", RUN], ["items", RUN, "--json"],
                                  ["export", RUN, "--to", "chrome", "-o", "-"])]

    def test_a_closed_pipe_ends_it_silently(self):
        reading, closed = os.pipe()
        os.close(reading)
        for done in self.written_to(closed):
            self.assertEqual((done.returncode, done.stderr), (-signal.SIGPIPE, ""), done.args)

    def test_a_full_disk_is_reported_once(self):
        for done in self.written_to(os.open("/dev/full", os.O_WRONLY)):
            self.assertEqual(done.returncode, 1, done.args)
            self.assertEqual(len(re.findall("standard output: .*No space left", done.stderr)), 1)

    def test_the_name_of_an_export_says_what_it_is_gzipped_or_not(self):
        for name, start in (("x.json", b"{"), ("x.svg", b"<")):
            for ending, read in (("", bytes), (".gz", gzip.decompress)):
                path = self.scratch / (name + ending)
                self.rankline("export", RUN, "-o", path)
                self.assertEqual(read(path.read_bytes())[:1], start, path)
        self.assertIn("--to", self.rankline("export", RUN, "-o", self.scratch / "x.gz",
                                            status=2).stderr)

    def test_export_never_replaces_an_input(self):
        for path in harness.recorded("et-pair").iterdir():
            self.write(path.name, path.read_bytes())
        for name in ("pp_kineto_0.json.gz", "pp_kineto_1.json.gz", "pp_et_1.json.gz"):
            before = (self.scratch / name).read_bytes()
            done = self.rankline("export", self.scratch, "--ranks", "0", "--to", "chrome",
                                 "-o", self.scratch / name, status=1)
            self.assertIn("input", done.stderr)
            self.assertEqual((self.scratch / name).read_bytes(), before)

    def test_simulate_writes_a_trace_with_the_same_bubble(self):
        path = self.scratch / "simulated.json"
        simulated = self.report("simulate", "zb-v", "-o", path)["summary"]
        reopened = self.report("stats", path)["summary"]
        self.assertEqual((reopened["bubble"], reopened["simulated"]), (simulated["bubble"], True))

    def test_configuration_gives_rules_to_every_command(self):
        self.write("config/rankline/config.json", {"rules": ["other=^Backward"]})
        clean = harness.DATA / "damaged" / "clean.json"
        self.assertEqual({row["kind"] for row in self.report("items", clean)["items"]}, {"F"})
        items = self.report("items", clean, "--rule", "weight_grad=^Backward")["items"]
        self.assertEqual({row["kind"] for row in items}, {"F", "W"})
        self.write("config/rankline/config.json", {"rules": ["sideways=x"]})
        self.assertIn("config.json", self.rankline("items", clean, status=1).stderr)


class Completion(harness.Case):
    @unittest.skipUnless(shutil.which("bash"), "bash is not installed")
    def test_bash(self):
        script = self.write("script", self.rankline("completion", "bash").stdout)
        program = ('source "$0"; COMP_WORDS=(rankline "$@"); COMP_CWORD=$#; _rankline; '
                   'echo "${COMPREPLY[@]}"')
        cases = {"wh": "why whatif", "stats --max": "--max-bubble", "items --max": "",
                 "stats --window t": "trace", "stats --window = o": "own", "stats scr": "script",
                 "simulate zb": "zb-h1 zb-v", "--theme li": "light", "stats --step s": "",
                 "ops --rule fo": "forward="}
        for typed, offered in cases.items():
            output = subprocess.check_output(["bash", "-c", program, script, *typed.split()],
                                             cwd=self.scratch, text=True)
            self.assertEqual(output.strip(), offered, typed)

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
    def test_zsh(self):
        self.write("functions/_rankline", self.rankline("completion", "zsh").stdout)
        program = r"""
            zmodload zsh/zpty
            zpty shell zsh -f -i
            zpty -w shell 'fpath=(functions $fpath); autoload compinit; compinit -u -D
                rankline() { print -r -- "got<$*>" }; print rea${:-dy}'
            zpty -r shell line '*ready*'
            for typed; do
                zpty -w shell "rankline $typed"$'\t'
                zpty -r shell line '*got<[^$]*>*'
                print -r -- "${${line##*got<}%%>*}"
            done
            zpty -d shell"""
        cases = {"whati": "whatif", "stats --window tr": "stats --window trace",
                 "simulate looped": "simulate looped-bfs", "ops --by": "ops --by-rank",
                 "--theme=li": "--theme=light"}
        output = subprocess.check_output(["zsh", "-f", "-c", program, "zsh", *cases], text=True,
                                         cwd=self.scratch, env={**self.env, "TERM": "xterm"},
                                         timeout=120)
        self.assertEqual(output.splitlines(), list(cases.values()))


harness.main()
