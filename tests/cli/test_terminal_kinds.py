"""The viewer on awkward terminals and in awkward locales."""

import os
import re
import shutil
import subprocess
import unittest

import harness
from terminals import Pty

SAMPLE = harness.SAMPLES / "wallclock-1f1b" / "megatron"
ANY_COLOUR = rb"\x1b\[([34][0-7]m|[34]8[;:])"
INDEXED_COLOUR = b"\x1b[48;5;"


class Kinds(harness.Case):
    def show(self, *arguments, **options):
        """Open the viewer, use an arrow key and quit; return all that the terminal got."""
        terminal = Pty(self, *(arguments or [SAMPLE]), **options)
        terminal.until_text("steady")
        os.write(terminal.master, b"\x1b[Bq")
        self.assertEqual(terminal.status(), 0)
        self.assertTrue(terminal.is_restored())
        return terminal.output

    def need_description(self, name):
        if not shutil.which("infocmp") or subprocess.run(["infocmp", name],
                                                         capture_output=True).returncode:
            raise unittest.SkipTest(f"no description of {name}")

    def test_an_unknown_terminal_gets_a_relative_and_a_word_about_it(self):
        for name in ("xterm-unheard-of", "tmux-unheard-of", None):
            terminal = Pty(self, SAMPLE, TERM=name)
            terminal.until_text("known")
            terminal.until(lambda: INDEXED_COLOUR in terminal.output)

    def test_a_host_without_terminfo_uses_the_built_in_description(self):
        hide = 'for d in /etc /lib /usr/lib /usr/share; do [ ! -d $d/terminfo ] || ' \
               'mount -t tmpfs none $d/terminfo || exit; done; exec "$@"'
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh"]
        if not shutil.which("unshare") or subprocess.run([*private, "true"],
                                                         capture_output=True).returncode:
            raise unittest.SkipTest("cannot make a mount namespace")
        output = self.show(command=[*private, harness.RANKLINE, SAMPLE], TERMINFO=None,
                           TERMINFO_DIRS=None)
        self.assertIn(b"rankline-ansi", output)
        self.assertIn(INDEXED_COLOUR, output)

    def test_vt100_gets_no_colours_and_no_private_modes(self):
        output = self.show(TERM="vt100")
        self.assertNotRegex(output, ANY_COLOUR + rb"|\x1b\[\?(100|2026)")

    def test_terminals_with_eight_colours_get_no_more(self):
        for name in ("screen", "linux", "xterm"):
            output = self.show(TERM=name)
            self.assertIn(b"\x1b[44m", output)
            self.assertNotIn(b"8;5;", output)

    def test_direct_colour_gets_red_green_and_blue(self):
        self.need_description("xterm-direct")
        self.assertIn(b"48:2::95:135:215m", self.show(TERM="xterm-direct"))

    def test_no_color_is_obeyed(self):
        self.assertNotRegex(self.show(NO_COLOR="1"), ANY_COLOUR)

    def test_a_dumb_terminal_gets_the_report(self):
        terminal = Pty(self, SAMPLE, TERM="dumb")
        self.assertEqual(terminal.status(), 0)
        self.assertIn(b"rank 3", terminal.output)
        self.assertNotIn(b"\x1b", terminal.output)

    def test_the_c_locale_and_a_missing_one_get_ascii(self):
        for locale in ("C", "xx_XX.ISO-8859-1"):
            self.assertTrue(self.show(LC_ALL=locale).isascii())

    def test_a_missing_utf8_locale_still_gets_unicode(self):
        self.assertIn("\u2500", self.show(LC_ALL="xx_XX.UTF-8").decode())

    def test_decimal_commas_change_nothing(self):
        variables = {"LC_ALL": "de_DE.UTF-8"}
        if b"de_DE.utf8" not in subprocess.check_output(["locale", "-a"]):
            made = subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8",
                                   self.scratch / "de_DE.UTF-8"], capture_output=True)
            if made.returncode:
                raise unittest.SkipTest("no locale with decimal commas")
            variables["LOCPATH"] = str(self.scratch)
        output = self.show(**variables)
        self.assertIn(b"28.0%", output)
        self.assertNotIn(b"28,0", output)

    def test_data_on_standard_input_leaves_the_keyboard_working(self):
        source = subprocess.Popen(["cat", harness.SAMPLES / "1f1b" / "rank0_trace.json.gz"],
                                  stdout=subprocess.PIPE)
        with source:
            self.assertIn(b"F1", self.show("-", stdin=source.stdout))

    def test_exported_sizes_do_not_pin_the_screen(self):
        output = self.show(LINES="10", COLUMNS="30")
        self.assertTrue(re.search(rb"\x1b\[40[;d]", output))

    def test_no_name_reaches_the_terminal_as_a_control_sequence(self):
        name = "evil\x1b]0;title\x07\x1b[5n\x9b6n\u202e"
        path = self.write(f"{name}.json", [
            {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": name}},
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": name}},
            {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": 5, "dur": 100}])
        terminal = Pty(self, path)
        terminal.until(lambda: terminal.output.count(b"evil") >= 4)
        os.write(terminal.master, b"j.6")
        terminal.settle()
        for danger in ("\x1b]0", "\x07", "\x1b[5n", "\x9b", "\u202e"):
            self.assertNotIn(danger, terminal.output.decode())


if __name__ == "__main__":
    harness.main()
