"""Damaged Chrome traces open, in any layout, and say what was lost."""

import csv
import gzip
import re
import zlib

import harness

DAMAGED = harness.DATA / "damaged"


def expectations():
    with open(DAMAGED / "EXPECTED.tsv", newline="") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def minified(text):
    return re.sub(rb"(?<=[\[\]{},\d])\r?\n *", b"", text).replace(b'": ', b'":')


def one_to_a_line(text):
    return minified(text).replace(b'},{"ph"', b'},\n{"ph"')


class Damaged(harness.Case):
    def check(self, row, path, **options):
        report = self.report("stats", path, **options)
        spans = report["summary"]["spans"]
        least = int(row["spans"].split()[-1])
        if row["spans"].startswith("at least"):
            self.assertGreaterEqual(spans, least)
        else:
            self.assertEqual(spans, least)
        if row["reports_a_problem"] != "may":
            self.assertEqual(bool(report["problems"]), row["reports_a_problem"] == "must")
        for problem in report["problems"]:
            self.assertTrue(problem["file"])
            self.assertGreater(problem["offset"], 0)
        return spans

    def test_every_file_opens_as_expected(self):
        rows = expectations()
        self.assertEqual(len(rows), len(list(DAMAGED.glob("*.json*"))))
        for row in rows:
            with self.subTest(row["file"]):
                path = DAMAGED / row["file"]
                self.assertEqual(self.check(row, path),
                                 self.check(row, "-", stdin=path.read_bytes()))

    def test_recovery_does_not_rest_on_layout(self):
        for row in expectations():
            text = (DAMAGED / row["file"]).read_bytes()
            if text.startswith(b"\x1f\x8b"):
                continue
            for layout in (minified, one_to_a_line):
                with self.subTest(row["file"], layout=layout.__name__):
                    self.check(row, self.write("trace.json", layout(text)))

    def test_a_cut_gzip_keeps_every_whole_record_and_is_one_loss(self):
        path = DAMAGED / "cut-gzip.json.gz"
        text = zlib.decompressobj(31).decompress(path.read_bytes())
        report = self.report("stats", path)
        self.assertEqual(report["summary"]["spans"], text.count(b"}\n  }"))
        [problem] = report["problems"]
        self.assertEqual((problem["kind"], problem["count"], problem["offset"]),
                         ("truncated_file", 1, text.rindex(b"  {") + 2))
        self.assertIn("gzip", problem["message"])

    def test_other_encodings_and_padding_give_the_clean_result(self):
        text = (DAMAGED / "clean.json").read_text()
        clean = self.report("items", DAMAGED / "clean.json")
        for saved in (text.encode("utf-16"), text.encode("utf-16-be"), text.encode() + bytes(5000),
                      text.replace("\n", "\r"), gzip.compress(text.encode()) + bytes(512)):
            report = self.report("items", self.write("clean.json", saved))
            self.assertEqual((report["items"], report["problems"]), (clean["items"], []))

    def test_a_long_header_hides_no_trace_and_long_json_is_none(self):
        text = (DAMAGED / "clean.json").read_text()
        notes = '{"notes": "%s", ' % ("x" * 300_000)
        self.write("run/rank0.json", text.replace('{"schemaVersion": 1,', notes))
        self.write("run/vocabulary.json", notes + '"events": []}')
        report = self.report("stats", self.scratch / "run")
        self.assertEqual((report["summary"]["spans"], report["problems"]), (4, []))

    def test_threads_and_instructions_do_not_change_a_report(self):
        packed = (harness.SAMPLES / "zbv" / "rank1_trace.json.gz").read_bytes()
        path = self.write("rank1.json", gzip.decompress(packed))
        expected = self.report("ops", path, "--jobs", 1)
        self.assertTrue(expected["ops"])
        for jobs, instructions in enumerate(("portable", "sse2", "avx2", "neon"), start=2):
            self.env["RANKLINE_SCANNER"] = instructions
            self.assertEqual(self.report("ops", path, "--jobs", jobs), expected)


class Public(harness.Case):
    def test_every_chrome_trace_opens_with_all_its_spans(self):
        opened = 0
        for path in sorted(harness.public("").rglob("*.json*")):
            text = path.read_bytes()
            text = gzip.decompress(text) if text.startswith(b"\x1f\x8b") else text
            if not re.search(rb'"ph": ?"[XB]"', text) or b'"ctrl_deps"' in text:
                continue
            with self.subTest(str(path)):
                report = self.report("stats", path)
                opened += 1
                if not re.search(rb'"ph": ?"[BEbe]"', text):
                    lost = sum(problem["count"] for problem in report["problems"]
                               if problem["kind"] in ("negative_duration", "bad_record"))
                    self.assertEqual(report["summary"]["spans"] + lost,
                                     len(re.findall(rb'"ph": ?"X"', text)))
        self.assertGreater(opened, 50)


if __name__ == "__main__":
    harness.main()
