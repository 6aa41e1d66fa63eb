"""Traces inside zstd files and archives, reports that nsys exports, and what is only named."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path

import harness

RUN = harness.recorded("1f1b")
TRACES = {path.stem: gzip.decompress(path.read_bytes()) for path in sorted(RUN.iterdir())}


def tar(members, **options):
    stored = io.BytesIO()
    with tarfile.open(fileobj=stored, mode="w", **options) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stored.getvalue()


class Pipe(io.BytesIO):
    """Makes a zip file tell its members' sizes only after them."""

    def seek(self, *_):
        raise OSError


def zipped(members, method=zipfile.ZIP_DEFLATED, stored=io.BytesIO):
    stored = stored()
    with zipfile.ZipFile(stored, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stored.getvalue()


class Containers(harness.Case):
    def needs(self, library):
        """The build's config.h lies beside the program."""
        config = Path(harness.RANKLINE).with_name("config.h")
        if config.exists() and f"#define HAVE_{library} 1" not in config.read_text():
            self.skipTest(f"built without {library}")

    def zstd(self, content, *options):
        self.needs("ZSTD")
        if not shutil.which("zstd"):
            self.skipTest("zstd is not installed")
        return subprocess.check_output(["zstd", "-c", *options], input=content)

    def assert_whole(self, *arguments, **options):
        for command, table in (("stats", "ranks"), ("ops", "ops")):
            self.assertEqual(self.report(command, *arguments, "--from", "1s", "--strict",
                                         **options)[table],
                             self.report(command, RUN, "--from", "1s")[table])

    def failure(self, *arguments):
        return self.rankline("stats", *arguments, status=1).stderr


class Zstd(Containers):
    def test_frames_and_mixed_folders(self):
        skipped = b"\x50\x2a\x4d\x18\x01\0\0\0x"
        forms = [(".zst", self.zstd), ("", bytes), (".gz", gzip.compress),
                 (".zst", lambda text: skipped + self.zstd(text[:999]) + self.zstd(text[999:]))]
        for (name, text), (ending, pack) in zip(TRACES.items(), forms):
            self.write(name + ending, pack(text))
        self.assert_whole(self.scratch)

    def test_damage_is_counted(self):
        packed = self.zstd(TRACES["rank3_trace.json"])
        for content, cause in ((packed[:-2000], "cut short"), (packed + b"rubbish", "corrupt")):
            report = self.report("stats", self.write("a.json.zst", content))
            self.assertIn(cause, str(report["problems"]))
        self.assertIn("128 MiB", self.failure(self.write("b.zst", self.zstd(b"[]", "--long=30"))))

    def test_a_bomb_ends(self):
        bomb = self.zstd(TRACES["rank0_trace.json"]) + self.zstd(b" " * (64 << 20)) * 2000
        report = self.report("stats", self.write("a.json.zst", bomb))
        self.assertIn("2,000 times", str(report["problems"]))


class Archives(Containers):
    def setUp(self):
        super().setUp()
        self.needs("LIBARCHIVE")
        self.env["TMPDIR"] = str(self.scratch)

    def test_every_kind_opens_as_its_folder_does(self):
        members = {f"./job/{'long' * 40}/{name}": text for name, text in TRACES.items()}
        members |= {"job/README": b"hello", "job/empty": b"", "__MACOSX/._rank0_trace.json": b"\0"}
        packed = {path.name: path.read_bytes() for path in RUN.iterdir()}
        kinds = {"a.tar": tar(members), "gnu.tar": tar(packed, format=tarfile.GNU_FORMAT),
                 "a.tgz": gzip.compress(tar(members), 1), "a.zip": zipped(members),
                 "stored.zip": zipped(packed, zipfile.ZIP_STORED),
                 "piped.zip": zipped(members, stored=Pipe), "download": tar(members)}
        for name, content in kinds.items():
            with self.subTest(name):
                self.assert_whole(self.write(name, content))
        self.assert_whole("-", stdin=kinds["a.tgz"])
        self.assertEqual({path.name for path in self.scratch.iterdir()}, set(kinds))
        self.assert_whole(self.write("a.tar.zst", self.zstd(tar(members))))

    def test_plain_archives_need_no_temporary_file(self):
        self.env["TMPDIR"] = str(self.scratch / "absent")
        for name, pack in (("a.tar", tar), ("a.zip", zipped)):
            self.assert_whole(self.write(name, pack(TRACES)))
        self.assertIn("TMPDIR", self.failure(self.write("a.tgz", gzip.compress(tar(TRACES), 1))))

    def test_arguments_come_from_the_member(self):
        archive = self.write("a.zip", zipped(TRACES))
        exports = [self.rankline("export", path, "--to", "chrome", "-o", "-").stdout
                   for path in (archive, RUN)]
        self.assertEqual(*(text[text.index('"traceEvents"'):] for text in exports))
        self.assertIn("also an input", self.rankline("export", archive, "--to", "chrome", "-o",
                                                     archive, status=1).stderr)

    def test_runs_and_patterns_inside(self):
        archive = self.write("a.tar", tar({f"{run}/{name}": text for run in ("one", "two")
                                           for name, text in TRACES.items()}))
        self.assertIn("one (4 chrome files), two", self.failure(archive))
        self.assert_whole(archive, "--run", "two")
        self.assert_whole(archive, "--pattern", "^one/")

    def test_an_archive_for_each_node(self):
        names = list(TRACES)
        paths = [self.write(f"node{node}.tar", tar({name: TRACES[name] for name in part}))
                 for node, part in enumerate((names[:2], names[2:]))]
        self.assert_whole(*paths)
        self.assert_whole(self.scratch)

    def test_an_archive_beside_traces_is_only_named(self):
        for name, text in TRACES.items():
            self.write(name, text)
        self.write("old.zip", zipped(TRACES))
        self.write("model.pt", zipped({"model/data.pkl": b""}))
        self.assert_whole(self.scratch)
        notes = str(self.report("stats", self.scratch)["notes"])
        self.assertIn("old.zip: is an archive", notes)
        self.assertNotIn("model.pt", notes)

    def test_hidden_folders_are_skipped_except_the_cache_that_dumps_go_to(self):
        self.assert_whole(self.write("a.tar", tar({
            f"home/{folder}/{name}": text for name, text in TRACES.items()
            for folder in (".cache/torch", ".ipynb_checkpoints")})))

    def test_an_encrypted_archive_says_so(self):
        locked = bytearray(zipped({"rank0_trace.json": TRACES["rank0_trace.json"]}))
        locked[6] |= 1  # the flag in the member's header
        self.assertIn("encrypted", self.failure(self.write("a.zip", bytes(locked))))

    def test_a_name_is_never_a_path(self):
        decoy = self.write("rank0_trace.json", "decoy")
        for index, lead in enumerate(("../", f"{self.scratch}/", "a/../../../")):
            archive = self.write(f"in/{index}.tar", tar({lead + name: text
                                                         for name, text in TRACES.items()}))
            self.assert_whole(archive)
        self.assertEqual((decoy.read_text(), len(list(self.scratch.rglob("*")))), ("decoy", 5))

    def test_links_are_not_followed(self):
        with tarfile.open(self.scratch / "a.tar", "w") as archive:
            archive.add(RUN / "rank0_trace.json.gz", "rank0_trace.json.gz")
            link = tarfile.TarInfo("rank1_trace.json.gz")
            link.type, link.linkname = tarfile.SYMTYPE, str(RUN / link.name)
            archive.addfile(link)
        report = self.report("stats", self.scratch / "a.tar")
        self.assertEqual(report["summary"]["ranks"], 1)
        self.assertIn("links in an archive", str(report["notes"]))

    def test_a_cut_archive_gives_what_it_has(self):
        for name, content in (("a.tar", tar(TRACES)), ("a.zip", zipped(TRACES)),
                              ("a.tgz", gzip.compress(tar(TRACES), 1))):
            with self.subTest(name):
                report = self.report("stats", self.write(name, content[:len(content) * 9 // 10]))
                self.assertEqual(report["summary"]["ranks"], 4)
                self.assertTrue(any(row["kind"] == "truncated_file" and "rank3" in row["file"]
                                    for row in report["problems"]), report["problems"])
                message = self.failure(self.write(name, content[:300]))
                self.assertEqual((message.count("\n"), name in message), (1, True), message)

    def test_bombs_end(self):
        bomb = zipped({"rank0.json": TRACES["rank0_trace.json"][:9000] + b" " * (400 << 20)},
                      zipfile.ZIP_BZIP2)
        self.assertIn("2,000 times", self.rankline("stats", self.write("a.zip", bomb)).stderr)
        nested = self.write("b.zip", zipped({"inner.zip": zipped(TRACES)}))
        self.assertIn("unpack", self.failure(nested))


MOCK_NSYS = """
import gzip, os, sys, time
words = sys.argv[1:]
print(words, file=open(os.environ["MOCK_LOG"], "a"), flush=True)
mode = os.environ.get("MOCK_MODE")
if mode == "old" and "--include-json" in words:
    sys.exit("unrecognised option")
output = open(words[words.index("--output") + 1], "wb")
print("[==50%  ]", end="\\r", flush=True)
if mode == "fail":
    sys.exit("Exportation error: the report is too new")
while mode == "slow":
    print("[==50%  ]", end="\\r", flush=True)
    time.sleep(0.05)
output.write(gzip.decompress(open(words[-1], "rb").read().partition(b"\\n")[2]))
"""


class Nsys(Containers):
    """The reports here are exports behind a report's first line, for a mock nsys to unwrap."""

    def setUp(self):
        super().setUp()
        self.needs("SQLITE")
        self.export = harness.recorded("nsys-1f1b") / "payloads" / "node0.sqlite.gz"
        self.path = self.put("run/it's; $(a) report.nsys-rep")
        self.write("bin/nsys", f"#!{sys.executable}\n{MOCK_NSYS}").chmod(0o700)
        self.log = self.write("log", "")
        self.cache = self.scratch / "cache" / "rankline"
        self.env |= {"PATH": str(self.scratch / "bin"), "MOCK_LOG": str(self.log),
                     "XDG_CACHE_HOME": str(self.cache.parent)}

    def put(self, name):
        return self.write(name, b"NVIDIA Tegra Profiler Report 1\n" + self.export.read_bytes())

    def exports_after(self, path):
        """How often nsys has run, once `path` has given the right answer."""
        self.assertEqual(self.report("ops", path, "--from", "1s")["ops"],
                         self.report("ops", self.export, "--from", "1s")["ops"])
        return len(self.log.read_text().splitlines())

    def test_the_export_is_private_and_reused_until_the_report_changes(self):
        self.assertEqual([self.exports_after(path) for path in (self.path, self.path.parent)],
                         [1, 1])
        self.assertIn("'--include-json', 'true'", self.log.read_text())
        os.utime(self.path, (1, 1))
        self.assertEqual(self.exports_after(self.path), 2)
        kept = [self.cache, *self.cache.iterdir()]
        self.assertEqual([path.stat().st_mode & 0o77 for path in kept], [0, 0])

    def test_an_old_nsys_is_asked_for_less(self):
        self.env["MOCK_MODE"] = "old"
        self.assertEqual(self.exports_after(self.path), 2)

    def test_a_failure_is_quoted_and_leaves_nothing(self):
        self.env["MOCK_MODE"] = "fail"
        self.assertIn("the report is too new", self.failure(self.path))
        self.assertEqual(list(self.cache.iterdir()), [])

    def test_an_interrupted_export_leaves_nothing(self):
        self.env["MOCK_MODE"] = "slow"
        with subprocess.Popen([harness.RANKLINE, "stats", self.path], env=self.env,
                              stderr=subprocess.PIPE) as process:
            while process.poll() is None and not list(self.cache.glob("*")):
                time.sleep(0.01)
            process.terminate()
            process.communicate()
        self.assertEqual((process.returncode, list(self.cache.iterdir())), (-signal.SIGTERM, []))

    def test_without_nsys_the_command_is_given_and_both_forms_are_one_run(self):
        path, self.env["PATH"] = self.env["PATH"], str(self.scratch / "absent")
        command = self.failure(self.path.parent).partition("export it with: ")[2]
        subprocess.run(["/bin/sh", "-c", command], env=self.env | {"PATH": path}, check=True,
                       capture_output=True)
        self.assertEqual(self.exports_after(self.path.parent), 1)

    def test_a_folder_may_be_exported_in_part(self):
        self.put("nodes/a.nsys-rep")
        self.write("nodes/b.sqlite.gz", self.export.read_bytes())
        self.assertRegex(self.rankline("stats", self.scratch / "nodes").stderr,
                         "b.sqlite.gz: rank 0 is left out: .*a.nsys-rep holds it")


class Unread(Containers):
    def test_what_is_not_read_is_named_with_what_to_do(self):
        database = sqlite3.connect(self.scratch / "made.db")
        database.execute("CREATE TABLE rocpd_kernel_dispatch_1 (id)")
        database.close()
        late = gzip.decompress((RUN / "rank1_trace.json.gz").read_bytes()).lstrip()
        files = {"old.json.xz": (lzma.compress(b"[]"), "xzcat"),
                 "old.bz2": (bz2.compress(b"[]"), "bzcat"),
                 "job.tar.xz": (lzma.compress(b"[]"), "unpack it"),
                 "job.tar.bz2": (bz2.compress(b"[]"), "unpack it"),
                 "banner.json": (b"Saving\n" + late, "other text before the trace"),
                 "7_results.db": ((self.scratch / "made.db").read_bytes(), "rocprofv3"),
                 "a.pftrace": (b"\n\x04\x40\x07\x50\x01\n\x04\x5a\x02\x48\x01", "traceconv")}
        for name, (content, advice) in files.items():
            with self.subTest(name):
                path = self.write(f"in-{name}/{name}", content)
                for given in (path, path.parent):
                    self.assertRegex(self.failure(given), f"/{name}: .*{advice}")
                shutil.copy(RUN / "rank0_trace.json.gz", path.parent)
                self.assertRegex(str(self.report("stats", path.parent)["notes"]),
                                 f"/{name}: .*{advice}")
        self.needs("LIBARCHIVE")
        archive = shutil.make_archive(self.scratch / "a", "gztar", self.scratch / "in-banner.json",
                                      "banner.json")
        self.assertRegex(self.failure(archive), "banner.json: has other text before the trace")

    def test_a_long_log_is_known_under_the_names_that_launchers_give(self):
        seed = (harness.SOURCE / "tests" / "fuzz" / "seeds" / "watchdog-log").read_bytes()
        for name in ("train.log.1", "job.e12345", "job.o12345", "stderr", "slurm-1.out.gz"):
            text = b"loss 2.5\n" * 100_000 + seed
            path = self.write(name, gzip.compress(text) if name.endswith(".gz") else text)
            self.assertEqual(len(self.report("hang", path)["ranks"]), 2, name)

    def test_a_log_is_read_despite_runs_of_zeros(self):
        seed = (harness.SOURCE / "tests" / "fuzz" / "seeds" / "watchdog-log").read_bytes()
        whole = self.report("hang", self.write("a.log", seed))["ranks"]
        for filler in (b"", b"loss 2.5\n" * 100_000):
            path = self.write("slurm-1.out", b"starting\n" + bytes(300) + filler + seed)
            self.assertEqual(self.report("hang", path)["ranks"], whole)


harness.main()
