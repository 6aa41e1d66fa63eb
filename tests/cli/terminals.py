"""Real terminals for the viewer: a bare pseudo-terminal for bytes, and tmux for screens."""

import fcntl
import os
import re
import select
import shlex
import shutil
import signal
import struct
import subprocess
import termios
import time
import unittest

import harness

# Only a test that fails waits this long.
PATIENCE_S = 60

FRAME_END = b"\x1b[?2026l"
SEQUENCE = re.compile(rb"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a]*\a|[()].|.)|[\x0e\x0f\x00]")


def wait_until(condition, describe, pause=lambda: time.sleep(0.02)):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out; {describe()}")
        pause()


def log_in():
    """Take the terminal, as a login does. Tests run in the background inherit ignored signals."""
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


class Pty:
    """A program that leads a session on a pseudo-terminal of its own."""

    def __init__(self, case, *arguments, size=(120, 40), stdin=None, command=None, **variables):
        self.master, self.slave = os.openpty()
        self.resize(*size)
        self.modes = termios.tcgetattr(self.slave)
        self.output = b""
        env = {**case.env, "TERM": "xterm-256color", **variables}
        self.process = subprocess.Popen(
            command or [harness.RANKLINE, *map(str, arguments)],
            env={name: value for name, value in env.items() if value is not None},
            stdin=self.slave if stdin is None else stdin, stdout=self.slave, stderr=self.slave,
            start_new_session=True, preexec_fn=log_in)
        case.addCleanup(self.close)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            os.close(self.slave)
        self.master = None

    def resize(self, columns, lines):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def read(self, timeout=0.02):
        while self.master is not None and select.select([self.master], [], [], timeout)[0]:
            self.output += os.read(self.master, 1 << 16)
            timeout = 0

    def until(self, condition):
        wait_until(condition, lambda: f"the terminal got {self.output[-3000:]!r}", self.read)

    def until_text(self, word):
        """Curses may step over spaces, so ask for one word."""
        self.until(lambda: word.encode() in SEQUENCE.sub(b"", self.output))

    def send(self, keys):
        """Type, and forget the output so far."""
        self.read(0)
        self.output = b""
        os.write(self.master, keys.encode())

    def waits_for_ever(self):
        """Whether it is alone, with nothing running in the background, and asleep."""
        tasks = f"/proc/{self.process.pid}/task"
        if not os.path.isdir(tasks):
            raise unittest.SkipTest("needs /proc")
        before = self.switches()
        self.read(0.06)
        return before is not None and before == self.switches()

    def switches(self):
        """How often each thread has run; None if one is running."""
        counts = []
        tasks = f"/proc/{self.process.pid}/task"
        for task in sorted(os.listdir(tasks)):
            try:
                with open(f"{tasks}/{task}/status", encoding="ascii") as file:
                    status = file.read()
            except OSError:
                return None
            if "State:\tS" not in status:
                return None
            counts.append(re.findall(r"ctxt_switches:\s*(\d+)", status))
        return counts

    def settle(self):
        self.until(lambda: self.output.endswith(FRAME_END) and self.waits_for_ever())

    def cost(self, keys):
        """The bytes that keys cause, up to when all is quiet again."""
        self.send(keys)
        self.settle()
        return self.output

    def status(self):
        self.until(lambda: self.process.poll() is not None)
        self.read(0)
        return self.process.returncode

    def is_restored(self):
        """Whether the modes are as they were, and all that was switched on was switched off."""
        states = dict(re.findall(rb"\x1b\[\?(1049|100[026]|25)([hl])", self.output))
        return (termios.tcgetattr(self.slave) == self.modes and states.pop(b"25", b"h") == b"h"
                and b"h" not in states.values())


class Tmux:
    """A shell in a tmux server of its own."""

    def __init__(self, case, size=(120, 40)):
        if shutil.which("tmux") is None:
            raise unittest.SkipTest("needs tmux")
        self.env = {**case.env, "PS1": "shell> ", "ENV": "", "SHELL": "/bin/sh"}
        self.env.pop("TMUX", None)
        self.socket = case.scratch / "tmux"
        self.run("new-session", "-d", "-x", size[0], "-y", size[1], "sh -i")
        case.addCleanup(self.run, "kill-server")
        self.until_text("shell>")

    def run(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.check_output(list(map(str, command)), env=self.env, text=True)

    def type_line(self, text):
        self.run("send-keys", "-l", text, ";", "send-keys", "Enter")

    def start(self, *arguments):
        command = shlex.join(map(str, [harness.RANKLINE, *arguments]))
        self.type_line(f"TERM=screen-256color {command}")

    def keys(self, *keys):
        self.run("send-keys", *keys)

    def screen(self, *options):
        return self.run("capture-pane", "-p", *options)

    def until(self, condition):
        wait_until(lambda: condition(self.screen()), lambda: f"the screen is\n{self.screen()}")

    def until_text(self, pattern):
        self.until(lambda screen: re.search(pattern, screen))

    def is_restored(self):
        flags = self.run("display", "-p", "#{alternate_on}#{mouse_any_flag}#{cursor_flag}")
        return flags.strip() == "001"
