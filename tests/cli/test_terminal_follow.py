"""A folder that grows while the viewer is open, through a real terminal."""

import gzip
import json
import time

import harness
from terminals import SEQUENCE, Pty


def trace(rank, step):
    """A synthetic trace of one step of one of two ranks."""
    common = {"ph": "X", "pid": 1, "tid": 1, "ts": step * 1_000_000}
    return gzip.compress(json.dumps({
        "distributedInfo": {"rank": rank, "world_size": 2},
        "traceEvents": [{**common, "name": f"ProfilerStep#{step}", "dur": 900_000},
                        {**common, "name": "aten::mm", "cat": "cpu_op", "dur": step * 10_000}],
    }).encode())


class Following(harness.Case):
    def put(self, rank, step, cut=0):
        folder = self.scratch / "traces" / f"iteration_{step}"
        folder.mkdir(exist_ok=True)
        data = trace(rank, step)
        (folder / f"rank{rank}_trace.json.gz").write_bytes(data[:len(data) - cut])

    def screen(self, terminal):
        """All of it, which a repaint sends."""
        return SEQUENCE.sub(b" ", terminal.cost("\f")).decode()

    def until_screen(self, terminal, text):
        terminal.until(lambda: text in " ".join(self.screen(terminal).split()))

    def assert_silent(self, terminal):
        """For longer than several polls take."""
        terminal.send("")
        end = time.monotonic() + 2.5
        while time.monotonic() < end:
            terminal.read(0.1)
        self.assertEqual(terminal.output, b"")

    def test_waits_takes_in_whole_folders_and_is_silent_in_between(self):
        (self.scratch / "traces").mkdir()
        terminal = Pty(self, self.scratch / "traces", "--follow")
        self.until_screen(terminal, "waiting for traces")
        for rank in (0, 1):
            self.put(rank, 10)
        self.until_screen(terminal, "step 10")
        self.assertIn("following", self.screen(terminal))

        self.put(0, 20)
        self.put(1, 20, cut=30)
        self.assert_silent(terminal)
        self.put(1, 20)
        terminal.until_text("folder")
        self.until_screen(terminal, "step 20 folder 2 of 2")
        self.assertNotIn("problem", self.screen(terminal).replace("Problems", ""))

        terminal.cost("www")
        for rank in (0, 1):
            self.put(rank, 30)
        self.until_screen(terminal, "step 20 folder 2 of 3")
        terminal.send("q")
        self.assertEqual(terminal.status(), 0)

    def test_without_a_terminal_it_says_that_it_does_not_follow(self):
        self.assertIn("--follow", self.rankline(harness.SAMPLES / "1f1b", "--follow").stderr)


if __name__ == "__main__":
    harness.main()
