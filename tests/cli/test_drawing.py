"""The chart as text and as SVG, and the themes that colour it."""

import re
import xml.etree.ElementTree as ElementTree

import harness

SAMPLE = harness.SAMPLES / "1f1b"
SVG = "{http://www.w3.org/2000/svg}"


class Chart(harness.Case):
    def rows(self, *arguments):
        lines = self.rankline("chart", *arguments).stdout.splitlines()
        return [line for line in lines if re.match(r"(rank|stage) \d", line)]

    def picture(self, *arguments):
        self.rankline("export", *arguments, "--to", "svg", "-o", self.scratch / "out.svg")
        return ElementTree.parse(self.scratch / "out.svg").getroot()

    def test_plain_rows_read_like_the_textbook(self):
        rows = self.rows(SAMPLE, "--width", 120)
        self.assertRegex(rows[0], r"^rank 0 F0-+F1-+F2-+F3-*\.+B0=+F4-+B1=+F5.*B7=+ +28\.1%$")
        self.assertRegex(rows[3], r"^rank 3 \.+(F(\d)-+B\2=+){8}\.+ +27\.9%$")

    def test_a_loop_without_labels_shows_its_phases(self):
        chart = self.rankline("chart", harness.recorded("ddp-one-slow-loader"), "--width", 200)
        rows = re.findall(r"^rank \d (.*)", chart.stdout, re.MULTILINE)
        for row in rows:
            self.assertRegex(row, r"forward-+.{0,9}backward=+")
        self.assertRegex(rows[2], r"data d{20}")
        self.assertRegex(rows[0], r"waiting in all_reduce,{20}")
        self.assertIn("forward (inferred)", chart.stdout)

    def test_a_forward_is_what_leads_up_to_a_backward(self):
        backward = "autograd::engine::evaluate_function: MmBackward0"
        names = ["aten::mm", "Optimizer.zero_grad#SGD.zero_grad", backward, "aten::mm", backward,
                 "aten::norm", "Optimizer.step#SGD.step", "aten::mm", backward]
        path = self.write("loop.json", [
            {"ph": "X", "cat": "user_annotation" if "#" in name else "cpu_op", "name": name,
             "pid": 1, "tid": 1, "ts": 1000 * i, "dur": 1000} for i, name in enumerate(names)])
        row = self.rankline("chart", path, "--width", 200).stdout.splitlines()[2]
        self.assertEqual(" ".join(re.findall(r"forward|backward|optimizer|compute", row)),
                         "forward optimizer backward forward backward compute optimizer "
                         "forward backward")

    def test_the_legend_explains_every_glyph(self):
        for name in ("1f1b", "zbv", "dualpipev", "interleaved"):
            for width in (40, 80, 200):
                lines = self.rankline("chart", harness.SAMPLES / name, "--width", width).stdout
                rows = re.findall(r"^rank \d (\S+)", lines, re.MULTILINE)
                legend = lines.split(rows[-1])[-1].partition("\n")[2]
                glyphs = set(re.sub(r"[A-Z\d'|]|optimizer", "", "".join(rows)))
                self.assertLessEqual(glyphs - set("#*&"), set(legend), lines)

    def test_no_line_is_wider_than_asked(self):
        for width in (20, 39, 40, 81, 300):
            lines = self.rankline("chart", SAMPLE, "--width", width).stdout.splitlines()
            self.assertEqual(max(map(len, lines)), width)

    def test_many_ranks_fold_unless_asked_not_to(self):
        folder, _ = self.gpu_pipeline("--pp", 2, "--dp", 40, "--microbatches", 2, "--steps", 1)
        self.assertEqual([row[:7] for row in self.rows(folder)], ["stage 0", "stage 1"])
        self.assertEqual(len(self.rows(folder, "--unfold")), 80)

    def test_colour_keeps_the_terminals_page_and_ends_with_each_line(self):
        text = self.rankline("chart", SAMPLE, "--color", "always",
                             env={**self.env, "TERM": "xterm-256color"}).stdout
        self.assertIn("48;5;67m", text)
        self.assertNotIn("48;5;233", text)
        for line in text.splitlines():
            self.assertIn(re.findall(r"\x1b\[[\d;]*m", line)[-1:], ([], ["\x1b[0m"]))

    def test_the_picture_has_an_axis_every_item_and_a_legend(self):
        for theme in ("light", "dark", "mono"):
            texts = [each.text for each in self.picture(SAMPLE, "--theme", theme)]
            for label in (f"{kind}{microbatch}" for kind in "FB" for microbatch in range(8)):
                self.assertEqual(texts.count(label), 4, label)
            self.assertLessEqual({"1.0s", "rank 3", "28.1%", "forward", "bubble"}, set(texts))

    def test_the_picture_gives_each_item_of_a_later_chunk_a_foot(self):
        boxes = [each for each in self.picture(harness.SAMPLES / "interleaved")
                 if each.tag == SVG + "rect" and each.get("opacity") is None]
        feet = [each for each in boxes if each.get("height") == "6"]
        self.assertEqual(len(feet), 4 * 8 * 2)
        self.assertEqual(len({each.get("fill") for each in feet}), 2)

    def test_names_stay_text_in_the_picture(self):
        name = "<a b='&'>\x01]]>"
        path = self.write("<script>&.json", [
            {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": name}},
            {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": 5, "dur": 100}])
        picture = self.picture(path)
        self.assertEqual({each.tag for each in picture} - {SVG + "rect", SVG + "text"},
                         {SVG + "style"})
        self.assertIn(name.replace("\x01", "\ufffd"), [each.text for each in picture])


class Manual(harness.Case):
    PAGE = (harness.SOURCE / "man" / "rankline-theme.5").read_text()

    def test_every_key_and_theme_is_described(self):
        header = (harness.SOURCE / "src" / "view" / "canvas" / "theme.h").read_text()
        keys = re.findall(r'X\(\w+, "(\w+)"', header)
        keys += [path.stem for path in (harness.SOURCE / "themes").glob("*.json")]
        described = " ".join(re.findall(r"^\.It (?:Ic|Cm) (.*)", self.PAGE, re.M)).split()
        self.assertGreater(len(keys), 40)
        self.assertEqual(set(keys) - set(described), set())

    def test_the_example_loads(self):
        example = re.search(r"^\.Bd .*?\n(.*?)^\.Ed", self.PAGE, re.M | re.S)[1]
        path = self.write("dark.json", example)
        self.assertIn("rank 3", self.rankline("chart", SAMPLE, "--theme", path).stdout)


if __name__ == "__main__":
    harness.main()
