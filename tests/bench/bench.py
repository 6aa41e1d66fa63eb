"""Runs rankline and its baselines in turn, and prints medians, ratios and targets."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence, Union

import dumps
import large_job
import nsight
import terminal
from inputs import Inputs

Command = Sequence[Union[str, Path]]


@dataclass
class Cost:
    seconds: float
    peak_bytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.peak_bytes / 2**20:.0f} MiB"


def run_once(command: Command, folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"failed with status {process.returncode}: {command[:4]}")
    return Cost(seconds, usage.ru_maxrss * 1024)


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def judge(what: str, value: float, bound: str, target: float) -> None:
    met = value >= target if bound == "at least" else value <= target
    figure = f"{value:.3g}" if value < 100 else f"{value:,.0f}"
    print(f"  {'met   ' if met else 'MISSED'} {what}: {figure} ({bound} {target:,})", flush=True)


class Bench:
    def __init__(self, build: Path, rounds: int) -> None:
        self.build, self.rounds = build, rounds
        self.rankline = build / "rankline"
        self.cjson = build / "tests/bench/cjson_parse"
        self.inputs = Inputs(build)

    def race(self, commands: dict[str, Command], folder: Path = Path(),
             times_over: int = 1) -> list[Cost]:
        """Takes turns, so that a busy moment slows all alike. The first round warms the cache."""
        rounds = [[run_once(command, folder) for command in commands.values()]
                  for _ in range(self.rounds * times_over + 1)][1:]
        medians = [Cost(statistics.median(cost.seconds for cost in costs),
                        statistics.median(cost.peak_bytes for cost in costs))
                   for costs in zip(*rounds)]
        for name, cost in zip(commands, medians):
            print(f"         {name}: {cost}")
        return medians

    def stats(self, *arguments: Union[str, Path]) -> Command:
        return [self.rankline, "stats", *arguments]

    def one(self) -> None:
        """One large file"""
        file = self.inputs.kineto(1)[0]
        stats, why, cjson, _ = self.race({
            "rankline stats": self.stats(file), "rankline why": [self.rankline, "why", file],
            "cJSON": [self.cjson, file], "wc -l": ["wc", "-l", file]})
        for name, ours in (("stats", stats), ("why", why)):
            judge(f"{name}, times as fast as cJSON", cjson.seconds / ours.seconds, "at least", 20)
            judge(f"{name}, memory / file size", ours.peak_bytes / file.stat().st_size,
                  "at most", 0.12)

    def threads(self) -> None:
        """The large file on one thread and on two"""
        file = self.inputs.kineto(1)[0]
        alone = self.stats("--jobs=1", file)
        twice = ["sh", "-c", '"$@" & "$@"; wait', "sh", *alone]
        one, two, pair = self.race({"one": alone, "two": self.stats("--jobs=2", file),
                                    "two processes": twice}, times_over=20)
        print(f"         the machine's second core gives {2 * one.seconds / pair.seconds:.2f}")
        judge("times as fast on two", one.seconds / two.seconds, "at least", 1.7)

    def eight(self) -> None:
        """Eight large files"""
        files = self.inputs.kineto(8)
        ours, two, cjson = self.race({"rankline": self.stats("--jobs=2", *files),
                                      "rankline on two": self.stats("--jobs=2", *files[:2]),
                                      "cJSON": [self.cjson, *files]})
        judge("times as fast as cJSON", cjson.seconds / ours.seconds, "at least", 20)
        judge("memory / that of two files", ours.peak_bytes / two.peak_bytes, "at most", 1.5)

    def gzip(self) -> None:
        """The large file, gzipped"""
        packed = self.inputs.gzipped()
        inflater = "igzip" if shutil.which("igzip") else "gzip"
        ours, plain, inflate = self.race({"rankline": self.stats(packed),
                                          "rankline, plain": self.stats(*self.inputs.kineto(1)),
                                          f"{inflater} -t": [inflater, "-t", packed]})
        judge(f"time / (plain + {inflater})", ours.seconds / (plain.seconds + inflate.seconds),
              "at most", 1.25)

    def huge(self) -> None:
        """One 2 GB file"""
        large, huge = self.inputs.kineto(1)[0], self.inputs.kineto(1, 2000)[0]
        big, small = self.race({"rankline": self.stats(huge), "on the large": self.stats(large)})
        growth = huge.stat().st_size / large.stat().st_size
        judge("time per byte / the large file's", big.seconds / small.seconds / growth,
              "at most", 1.25)
        judge("memory per byte / the large file's", big.peak_bytes / small.peak_bytes / growth,
              "at most", 1.25)

    def ranks(self) -> None:
        """4,096 ranks of event-times files"""
        files, more = self.inputs.event_times(4096), self.inputs.event_times(40960)
        ours, tenfold, cjson = self.race({
            "rankline": self.stats("."), "rankline on 40,960": self.stats(more[0].parent),
            "cJSON": [self.cjson, *(file.name for file in files)]}, files[0].parent)
        judge("times as fast as cJSON", cjson.seconds / ours.seconds, "at least", 1)
        judge("cost of ten times the ranks", tenfold.seconds / ours.seconds, "at most", 12)

    def database(self) -> None:
        """An Nsight database of 2 million kernels with their launches, from 8 ranks"""
        def made(ranks: int) -> Path:
            return self.inputs.folder(f"nsight{ranks}", lambda folder: nsight.write(
                folder / "report.sqlite", ranks, 250_000))[0]
        tables = f"SELECT * FROM {nsight.KERNEL_TABLE}; SELECT * FROM {nsight.CALL_TABLE}"
        ours, one, shell = self.race({"rankline": self.stats(made(8)),
                                      "rankline on one of the ranks": self.stats(made(1)),
                                      "sqlite3": ["sqlite3", "-readonly", made(8), tables]})
        judge("time / the sqlite3 shell's", ours.seconds / shell.seconds, "at most", 2)
        judge("memory / that of one rank", ours.peak_bytes / one.peak_bytes, "at most", 2.5)

    def hang(self) -> None:
        """4,096 flight-recorder dumps of 2,000 entries"""
        files = self.inputs.folder("dumps", lambda folder: dumps.write(folder, 4096, 2000))
        ours, python = self.race({
            "rankline": [self.rankline, "hang", files[0].parent],
            "Python's unpickler": [sys.executable, "-c", dumps.UNPICKLE, files[0].parent]})
        judge("time / the unpickler's", ours.seconds / python.seconds, "at most", 0.2)
        judge("memory / size on disk",
              ours.peak_bytes / folder_bytes(files[0].parent), "at most", 1)

    def reduced(self, traces: Path) -> Path:
        """Summaries are made afresh, since an earlier build may have stored others."""
        folder = traces.with_suffix(".reduced")
        shutil.rmtree(folder, ignore_errors=True)
        print(f"         reduce, once: "
              f"{run_once([self.rankline, 'reduce', traces, '-o', folder], Path())}; "
              f"{folder_bytes(traces) / 2**20:,.0f} MiB to {folder_bytes(folder) / 2**20:,.1f} MiB")
        return folder

    def summaries(self) -> None:
        """Summaries of the eight large files"""
        traces = self.inputs.kineto(8)[0].parent
        reduced = self.reduced(traces)
        ours, theirs = self.race({"why on the summaries": [self.rankline, "why", reduced],
                                  "why on the traces": [self.rankline, "why", traces]})
        judge("size / the traces'", folder_bytes(reduced) / folder_bytes(traces), "at most", 0.01)
        judge("times as fast", theirs.seconds / ours.seconds, "at least", 15)

    def large(self) -> None:
        """Summaries of a synthetic job of 16,384 ranks"""
        ranks = 16_384
        reduced = self.reduced(self.inputs.folder(
            f"job{ranks}", lambda folder: large_job.write(folder, ranks))[0].parent)
        ours, = self.race({"why": [self.rankline, "why", reduced]})
        judge("seconds", ours.seconds, "at most", 10)
        judge("GiB", ours.peak_bytes / 2**30, "at most", 2)
        named = {row["rank"] for row in self.report("why", reduced)["findings"]} - {None}
        judge("ranks wrongly named or not named", len(named ^ {large_job.slow_rank(ranks)}),
              "at most", 0)
        self.time_frames(reduced)

    def report(self, *arguments: Union[str, Path]) -> Any:
        return json.loads(subprocess.run([self.rankline, *arguments, "--json"], check=True,
                                         capture_output=True).stdout)

    def time_frames(self, path: Path) -> None:
        count, median, slow = subprocess.check_output(
            [self.build / "tests/bench/frames", path], text=True).split()
        print(f"         {self.report('stats', path)['summary']['spans']:,} spans, "
              f"{count} frames, median {median} ms")
        judge("99th percentile of frames, ms", float(slow), "at most", 10)

    def frames(self) -> None:
        """Frames at 200x50, lanes open, every zoom"""
        self.time_frames(self.inputs.kineto(1, 2000)[0])

    def terminal(self) -> None:
        """The viewer through a pseudo-terminal"""
        for what, value, target in terminal.measure(self.rankline, self.inputs.kineto(1, 2000)[0]):
            judge(what, value, "at most", target)

    def plan(self) -> None:
        """A plan for 64 stages, 128 layers and 256 microbatches"""
        def costs(layer_us: int) -> str:
            return ",".join(f"{layers * layer_us}us" for layers in (3, *[2] * 62, 5))
        run = self.inputs.folder("plan", lambda folder: subprocess.run(
            [self.rankline, "simulate", "1f1b", "-p64", "-m256", "--forward", costs(1000),
             "--backward", costs(2000), "-o", folder / "run.json"], check=True))[0]
        ours, = self.race({"rankline": [self.rankline, "plan", run,
                                        "--layers-now", ",".join("2" * 64)]})
        judge("seconds", ours.seconds, "at most", 5)

    def engine(self) -> None:
        """A simulation of a million tasks"""
        self.race({"the whole command, with its report": [
            self.rankline, "simulate", "1f1b", "-p64", "-m8192", "--json"]})
        runs = [subprocess.check_output([self.build / "tests/bench/engine"], text=True).split()
                for _ in range(self.rounds)]
        judge(f"seconds for the simulator alone on {int(runs[0][0]):,} tasks",
              statistics.median(float(seconds) for _, seconds in runs), "at most", 1)


PARTS = (Bench.one, Bench.threads, Bench.eight, Bench.gzip, Bench.huge, Bench.ranks, Bench.database,
         Bench.hang, Bench.summaries, Bench.large, Bench.frames, Bench.terminal,
         Bench.plan, Bench.engine)


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder that holds rankline")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    options = parser.parse_args()
    if not set(options.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    bench = Bench(options.build.resolve(), options.rounds)
    print(f"{len(os.sched_getaffinity(0))} cores; large files grown from {bench.inputs.seed.name}")
    for name in options.parts or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        parts[name](bench)


if __name__ == "__main__":
    main()
