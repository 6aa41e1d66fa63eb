"""Write the fuzzers' first inputs, short so that they run fast.

Usage: make_seeds.py RANKLINE FOLDER
"""

import gzip
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TOP / "tests" / "cli"))
import execution_traces  # noqa: E402 (found only through the line above)
import nsight_reports  # noqa: E402
import xplanes  # noqa: E402

NEXT_FILE = b"\n--\n"  # as in fuzz.c
HEAD_BYTES = 3000


def content(path):
    data = path.read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def containers(trace):
    """A run of two cycles in each kind of archive, and a zstd frame that stores its one block."""
    members = {f"iteration_{step}/rank{rank}.json": trace for step in (1, 2) for rank in (0, 1)}
    tarred, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tarred, mode="w") as tar, zipfile.ZipFile(zipped, "w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    yield from (tarred.getvalue(), gzip.compress(tarred.getvalue(), mtime=0), zipped.getvalue())
    yield b"\x28\xb5\x2f\xfd\0\x50" + (len(trace) << 3 | 1).to_bytes(3, "little") + trace


def varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7f | varint(stream) << 7


def plain_summary(path):
    """With its sections inflated, so that a changed byte changes one field, and no checksum."""
    stream = io.BytesIO(path.read_bytes()[:-4])
    plain = stream.readline()
    while stream.tell() < len(stream.getvalue()):
        start, length = stream.tell(), varint(stream)
        plain += stream.getvalue()[start:stream.tell()] * 2
        stored = stream.read(varint(stream))
        plain += stored if len(stored) == length else zlib.decompress(stored, -zlib.MAX_WBITS)
    return plain


def kept():
    """Files of the project. A folder of samples gives two of its ranks, cut short, as one run."""
    for folder in ("samples", "themes", "tests/data/damaged", "tests/fuzz/seeds"):
        yield from (path.read_bytes() for path in sorted((TOP / folder).iterdir())
                    if path.is_file())
    for folder in sorted({path.parent for path in (TOP / "samples").glob("*/**/*.*")}):
        heads = [content(path)[:HEAD_BYTES] for path in sorted(folder.iterdir())[:2]]
        yield heads[0]
        yield NEXT_FILE.join(heads)


def made(rankline, scratch):
    def run(*command):
        return subprocess.run(command, check=True, capture_output=True).stdout

    for flat, ids in ((True, None), (False, "Record function id")):
        trace = compact(execution_traces.execution_trace(flat))
        kineto = compact(execution_traces.kineto(ids))
        yield trace + NEXT_FILE + kineto
        yield kineto
    (scratch / "et.json").write_bytes(trace)
    (scratch / "kineto.json").write_bytes(kineto)
    yield run(rankline, "link", scratch, "-o", "-")
    yield run(rankline, "export", scratch, "--to", "chakra", "-o", "-")
    yield run(rankline, "simulate", "1f1b", "-p2", "-m2", "-o", "-")
    yield nsight_reports.smallest(scratch / "report.sqlite").read_bytes()
    yield xplanes.gpu_host()
    yield xplanes.tpu_host()
    yield content(TOP / "tests/data/recorded/jax-pipeline/127.0.0.1.trace.json.gz")[:HEAD_BYTES]
    yield gzip.compress(kineto, mtime=0)
    yield from containers(kineto[:HEAD_BYTES // 2])
    log = content(TOP / "tests/data/cases/restart-appended-logs/model_worker-0.log")
    yield b"\n".join(line for line in log.splitlines() if b"optimizer" in line.lower())
    yield kineto[:HEAD_BYTES].decode().encode("utf-16")
    for style in ("runtime", "megatron"):
        run(sys.executable, TOP / "tests" / "tools" / "make-gpu-pipeline", scratch / style,
            f"--style={style}", "--pp=2", "--microbatches=1", "--steps=1", "--kernels=1")
        yield NEXT_FILE.join(compact(json.loads(content(path)))
                             for path in sorted((scratch / style).iterdir()))
    run(rankline, "export", scratch / "runtime", "-o", scratch / "job.json")
    for index, traces in enumerate((scratch / "job.json", scratch / "megatron",
                                    TOP / "samples/hang", TOP / "samples/task-graph.json")):
        run(rankline, "reduce", traces, "-o", scratch / f"reduced{index}")
        yield from map(plain_summary, sorted((scratch / f"reduced{index}").iterdir()))


def main():
    rankline, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        for number, seed in enumerate((*kept(), *made(rankline, Path(scratch)))):
            (folder / f"{number:03}").write_bytes(seed)


if __name__ == "__main__":
    main()
