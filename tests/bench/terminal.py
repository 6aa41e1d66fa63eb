"""What only a terminal shows: the wait for the first screen, and the cost of keys at 120x40."""

import os
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from terminals import FRAME_END, Pty  # noqa: E402

ROUNDS = 5
IDLE_S = 2


def start(stack: ExitStack, rankline: Path, trace: Path) -> Pty:
    environment = {"LC_ALL": "C.UTF-8", "XDG_CONFIG_HOME": os.devnull}
    owner = SimpleNamespace(env=environment, addCleanup=stack.callback)
    return Pty(owner, command=[rankline, trace])


def first_screen_ms(rankline: Path, trace: Path) -> float:
    with ExitStack() as stack:
        began = time.perf_counter()
        terminal = start(stack, rankline, trace)
        terminal.until(lambda: FRAME_END in terminal.output)
        return 1000 * (time.perf_counter() - began)


def cpu_ms(terminal: Pty) -> float:
    stat = Path(f"/proc/{terminal.process.pid}/stat").read_text(encoding="utf-8")
    user, system = stat.rpartition(")")[2].split()[11:13]
    return 1000 * (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def most_bytes(terminal: Pty, keys: str) -> int:
    return max(len(terminal.cost(key)) for key in keys)


def measure(rankline: Path, trace: Path) -> list[tuple[str, float, float]]:
    """Rows of what was measured, its value, and the most that it should be."""
    waits = [first_screen_ms(rankline, trace) for _ in range(ROUNDS)]
    rows = [("first screen, ms", statistics.median(waits), 100.0)]
    with ExitStack() as stack:
        terminal = start(stack, rankline, trace)
        terminal.until_text("/col")
        terminal.settle()
        rows.append(("bytes to move the selection", most_bytes(terminal, "...jj.,kk"), 1024))
        rows.append(("bytes to zoom", most_bytes(terminal, "w" * 12 + "s" * 8), 16384))
        rows.append(("bytes to pan", most_bytes(terminal, "ddDaaA"), 16384))
        rows.append(("frames for 200 keys", terminal.cost("wdsa" * 50).count(FRAME_END), 5))

        terminal.send("")
        before_ms = cpu_ms(terminal)
        terminal.read(IDLE_S)
        rows.append((f"bytes in {IDLE_S} s of idling", len(terminal.output), 0))
        rows.append((f"CPU in {IDLE_S} s of idling, ms", cpu_ms(terminal) - before_ms, 0))
    return rows


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(f"usage: {sys.argv[0]} RANKLINE TRACE")
    for what, value, target in measure(Path(sys.argv[1]), Path(sys.argv[2])):
        print(f"{what}: {value:.5g} (at most {target:g})")
