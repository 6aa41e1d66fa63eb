"""However the viewer ends or is interrupted, the terminal is restored."""

import base64
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import unittest

import harness
from terminals import Pty, Tmux

SAMPLE = harness.SAMPLES / "1f1b"


class Endings(harness.Case):
    def opened(self, **options):
        terminal = Pty(self, SAMPLE, **options)
        terminal.until_text("steady")
        self.assertFalse(terminal.is_restored())
        return terminal

    def test_signals_restore_the_terminal_and_keep_their_status(self):
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT):
            terminal = self.opened()
            resource.prlimit(terminal.process.pid, resource.RLIMIT_CORE, (0, 0))
            terminal.process.send_signal(number)
            self.assertEqual(terminal.status(), -number)
            self.assertTrue(terminal.is_restored())

    def test_ctrl_c_ends_a_load_that_is_stuck(self):
        terminal = Pty(self, "-", stdin=subprocess.PIPE)
        with terminal.process.stdin as pipe:
            pipe.write(b'{"traceEvents": [')
            pipe.flush()
            terminal.until_text("quit")
            os.write(terminal.master, b"\x03")
            self.assertEqual(terminal.status(), -signal.SIGINT)
        self.assertTrue(terminal.is_restored())

    def test_a_hang_up_leaves_nothing_running_even_under_nohup(self):
        ignoring = ["sh", "-c", 'trap "" HUP; exec "$@"', "sh", harness.RANKLINE, SAMPLE]
        for command in (None, ignoring):
            terminal = self.opened(command=command)
            terminal.hang_up()
            self.assertNotEqual(terminal.status(), 0)

    def test_a_failure_is_told_after_the_terminal_is_restored(self):
        terminal = Pty(self, self.write("empty.json", ""))
        self.assertEqual(terminal.status(), 1)
        self.assertTrue(terminal.is_restored())
        self.assertIn(b"empty.json", terminal.output.split(b"\x1b[?1049l")[-1])

    def test_running_out_of_memory_restores_the_terminal(self):
        terminal = self.opened()
        terminal.settle()
        with open(f"/proc/{terminal.process.pid}/maps", encoding="utf-8") as maps:
            if re.search("lib[at]san", maps.read()):
                raise unittest.SkipTest("sanitisers handle exhaustion themselves")
        resource.prlimit(terminal.process.pid, resource.RLIMIT_DATA, (1 << 20, 1 << 20))
        terminal.resize(2000, 1000)
        self.assertEqual(terminal.status(), 1)
        self.assertTrue(terminal.is_restored())
        self.assertIn(b"out of memory", terminal.output.split(b"\x1b[?1049l")[-1])

    def test_copying_goes_through_osc_52(self):
        terminal = self.opened()
        copied = re.search(rb"\x1b\]52;c;([^\a]*)\a", terminal.cost("y"))
        self.assertIn(b"microbatch 0", base64.b64decode(copied[1], validate=True))

    def test_a_copied_command_opens_the_same_view_from_a_shell(self):
        folder = self.scratch / "it's a run"
        shutil.copytree(harness.SAMPLES / "straggler", folder)
        terminal = Pty(self, folder, "--align", "none", "--theme", "light", "--at", "rank 3")
        terminal.until_text("/col")
        terminal.settle()
        terminal.cost(">k..")
        copied = re.search(rb"\]52;c;([^\a]*)\a", terminal.cost("y"))
        selection, where, verdict, command = base64.b64decode(copied[1]).decode().split("\n")
        self.assertTrue(where.endswith("it's a run, step 3, rank 2"), where)
        self.assertIn("Whole run: ", verdict)
        words = shlex.split(command)
        self.assertEqual(words[:4], ["rankline", str(folder.resolve()), "--align=none", "--at"])
        again = Pty(self, *words[1:])
        again.until_text("/col")
        again.settle()
        copied_again = re.search(rb"\]52;c;([^\a]*)\a", again.cost("y"))
        self.assertEqual(base64.b64decode(copied_again[1]).decode().split("\n")[:2],
                         [selection, where])

    def test_the_mouse_works_past_column_223_and_can_be_let_go(self):
        terminal = self.opened(size=(300, 40), TERM="screen-256color")
        self.assertIn(b"\x1b[?1006h", terminal.output)
        terminal.send("\x1b[<0;285;4M\x1b[<0;285;4my")
        terminal.until(lambda: b"\a" in terminal.output)
        copied = re.search(rb"\]52;c;([^\a]*)\a", terminal.output)
        self.assertIn(b"B7", base64.b64decode(copied[1]))
        self.assertIn(b"\x1b[?1002l", terminal.cost("M"))


class Screens(harness.Case):
    def opened(self):
        tmux = Tmux(self)
        tmux.start(SAMPLE)
        tmux.until_text(r"(?s)rank 3 .*F0.*B7.*28\.1%.*steady")
        return tmux

    def test_open_zoom_pan_follow_search_resize_and_quit(self):
        tmux = self.opened()
        scale = re.search(r"[\d.]+ ms/col", tmux.screen())[0]
        tmux.keys("w", "w")
        tmux.until(lambda screen: scale not in screen and "B7" not in screen and "F2" in screen)
        tmux.keys("D", "D")
        tmux.until(lambda screen: "B2" in screen and "F2" not in screen)
        tmux.keys("[", "[")
        tmux.until_text("B2, stage 2")
        tmux.keys("/", "B6", "Enter")
        tmux.until_text("B6, stage")
        for columns, lines in ((1, 1), (3, 50), (200, 2), (90, 30)):
            tmux.run("resize-window", "-x", columns, "-y", lines)
        tmux.until(lambda screen: any(len(line) == 89 and line.endswith("28.1%")
                                      for line in screen.splitlines()))
        self.assertFalse(tmux.is_restored())
        tmux.keys("q")
        tmux.until(lambda screen: "shell>" in screen and "steady" not in screen)
        tmux.type_line("echo status=$?")
        tmux.until_text(r"(?s)echo status.*status=0")
        self.assertTrue(tmux.is_restored())

    def test_ctrl_z_and_fg(self):
        tmux = self.opened()
        for _ in range(2):
            tmux.keys("C-z")
            tmux.until(lambda screen: screen.rstrip().endswith("shell>"))
            self.assertTrue(tmux.is_restored())
            tmux.type_line("fg")
            tmux.until_text(r"(?s)rank 3 .*B7.*steady")
            self.assertEqual(tmux.run("display", "-p", "#{mouse_any_flag}#{cursor_flag}"), "10\n")
        tmux.keys(".")
        tmux.until_text("F1, stage 0")

    def test_wide_and_combining_characters_keep_the_columns_straight(self):
        names = ["\u8bad\u7ec3\u8fdb\u7a0b", "cafe\u0301", "plain"]
        events = [{"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}
                  for pid, name in enumerate(names)]
        events += [{"ph": "X", "name": name * 40, "pid": pid, "tid": 1, "ts": 5, "dur": 100}
                   for pid, name in enumerate(names)]
        tmux = Tmux(self, size=(80, 30))
        tmux.start(self.write("wide.json", events))
        tmux.until_text(names[2])
        tmux.keys("O")
        tmux.until_text(names[0] * 3)
        rows = [line for line in tmux.screen().splitlines() if line.endswith(" 0.0%")]
        widths = [len(row) + len(re.findall("[\u4e00-\u9fff]", row)) - row.count("\u0301")
                  for row in rows[:3]]
        self.assertEqual(widths, [79, 79, 79])


if __name__ == "__main__":
    harness.main()
