"""Makes the benchmark's inputs, once, under the build folder."""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable

SOURCE = Path(__file__).resolve().parents[2]


def seed_trace() -> Path:
    """A public GPU trace where there is one, and otherwise a sample."""
    traces = Path(os.environ.get("RANKLINE_TRACES", SOURCE / "samples"))
    public = traces / "public/hta/nccl_parser_config/nccl_data.json.gz"
    return public if public.exists() else SOURCE / "samples/1f1b/rank0_trace.json.gz"


class Inputs:
    def __init__(self, build: Path) -> None:
        self.seed = seed_trace()
        self.root = build / "bench-inputs" / self.seed.name.split(".")[0]

    def folder(self, name: str, fill: Callable[[Path], object]) -> list[Path]:
        """A folder appears only once it is full, so an interrupted run leaves no short input."""
        folder = self.root / name
        if not folder.exists():
            print(f"making {folder}", file=sys.stderr)
            partial = folder.with_suffix(".part")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            fill(partial)
            partial.rename(folder)
            os.sync()
        return sorted(folder.iterdir())

    def kineto(self, ranks: int, megabytes: int = 250) -> list[Path]:
        return self.folder(f"{ranks}x{megabytes}", lambda folder: subprocess.run(
            [sys.executable, SOURCE / "tests/tools/grow-trace", self.seed, folder,
             f"--ranks={ranks}", f"--mb={megabytes}"], check=True, stdout=subprocess.DEVNULL))

    def gzipped(self) -> Path:
        def fill(folder: Path) -> None:
            with self.kineto(1)[0].open("rb") as plain:
                with gzip.open(folder / "rank0.json.gz", "wb", compresslevel=6) as packed:
                    shutil.copyfileobj(plain, packed)
        return self.folder("gzip", fill)[0]

    def event_times(self, ranks: int, stages: int = 8, microbatches: int = 64) -> list[Path]:
        """Synthetic Megatron files of a 1F1B job, in which a backward takes two forwards."""
        def fill(folder: Path) -> None:
            jitter = random.Random(1)
            for rank in range(ranks):
                stage, replica = divmod(rank, ranks // stages)
                times = {}
                for kind, length in (("forward", 10), ("backward", 20)):
                    for batch in range(microbatches):
                        if kind == "backward":
                            start = 10 * stages + 20 * (stages - 1 - stage) + 30 * batch
                        else:
                            start = 10 * stage + (10 if batch < stages - stage else 30) * batch
                        times[f"{kind}-{batch}-start"] = start + jitter.random() / 10
                        times[f"{kind}-{batch}-end"] = start + length - jitter.random() / 10
                times["total-execution-time"] = max(times.values())
                name = (f"event_times_PP{stages}_VPP1_TPxCPxDP_rank_{replica}"
                        f"_pp_rank_{stage}_rank_{rank}.json")
                (folder / name).write_text(json.dumps(times))
        return self.folder(f"event-times-{ranks}", fill)
