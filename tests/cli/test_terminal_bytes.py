"""What the viewer sends to a terminal of 120 by 40, which is what a slow link has to carry."""

import os
import random
import termios

import harness
from terminals import FRAME_END, Pty

SELECTION_BYTES = 1024
VIEW_BYTES = 16 * 1024


class Bytes(harness.Case):
    def opened(self, *arguments, **options):
        terminal = Pty(self, *arguments, **options)
        terminal.until_text("/col")
        terminal.settle()
        return terminal

    def assert_cheap(self, terminal, keys, most):
        for key in keys:
            self.assertLessEqual(len(terminal.cost(key)), most, key)

    def test_a_pipeline_keeps_to_the_budgets(self):
        for name in ("xterm-256color", "screen-256color"):
            terminal = self.opened(harness.SAMPLES / "dualpipev", TERM=name)
            self.assert_cheap(terminal, "..jk,", SELECTION_BYTES)
            self.assert_cheap(terminal, "wdDs", VIEW_BYTES)

    def test_many_ranks_keep_to_the_budgets(self):
        terminal = self.opened("simulate", "interleaved", "-p", 32, "-m", 64, "-v", 2)
        self.assert_cheap(terminal, ".jj.", SELECTION_BYTES)
        self.assert_cheap(terminal, "wdwDwdws", VIEW_BYTES)

    def test_crowded_lanes_keep_to_the_budgets(self):
        chance = random.Random(1)
        events = [{"ph": "X", "name": f"op{chance.randrange(50)}", "pid": 1, "tid": thread,
                   "ts": 1000 + 100 * i, "dur": chance.randrange(20, 100)}
                  for thread in range(40) for i in range(300)]
        terminal = self.opened(self.write("lanes.json", events))
        self.assert_cheap(terminal, "jj.", SELECTION_BYTES)
        self.assert_cheap(terminal, "wdwdwdwdws", VIEW_BYTES)

    def test_idle_costs_nothing(self):
        terminal = self.opened(harness.SAMPLES / "1f1b")
        terminal.send("")
        switches = terminal.switches()
        terminal.read(0.5)
        self.assertEqual((terminal.output, terminal.switches()), (b"", switches))

    def test_a_burst_of_keys_is_drawn_in_a_few_frames(self):
        terminal = self.opened(harness.SAMPLES / "1f1b")
        self.assertLessEqual(terminal.cost("wdsa" * 49 + "wwdd").count(FRAME_END), 5)

    def test_frames_are_skipped_while_the_terminal_takes_nothing(self):
        terminal = self.opened(harness.SAMPLES / "1f1b")
        termios.tcflow(terminal.slave, termios.TCOOFF)
        terminal.send("")
        for key in "wdwd.j":
            os.write(terminal.master, key.encode())
            terminal.until(terminal.waits_for_ever)
        termios.tcflow(terminal.slave, termios.TCOON)
        terminal.settle()
        self.assertEqual(terminal.output.count(FRAME_END), 1)


if __name__ == "__main__":
    harness.main()
