"""What a release offered, and what users stored with it, still holds.

tests/releases has a folder for each release. Its offer.json is what this prints for that release's
program:  RANKLINE=path/to/rankline python3 test_releases.py --pin FOLDER
"""

import json
import re
import shutil
import sys
from pathlib import Path

import harness

RELEASES = sorted(path for path in (harness.SOURCE / "tests" / "releases").iterdir()
                  if path.is_dir())
STORED_RUNS = ("full.json.gz", "pipeline.json.gz", "simulated.json.gz", "task-graph.json")
CHOICES = {"--input-format": r"cannot tell: (.*?) --ranks", "--rule": r"CLASS is (.*?) --pair",
           "--theme": r"glyphs: (.*?) --ascii"}


class Offer(harness.Case):
    """Asks the program for each thing that a release promises."""

    def reports(self):
        gpu, _ = self.gpu_pipeline("--dp", 2)
        flat, _ = self.gpu_pipeline("--pp", 1, "--dp", 2, name="flat")
        run = harness.recorded("1f1b")
        return {
            "stats": ["stats", run, "--flops", "1e12", "--peak-tflops", "1"],
            "stats of a damaged file": ["stats", harness.DATA / "damaged" / "cut-gzip.json.gz"],
            "items": ["items", run], "ops": ["ops", run], "ops by rank": ["ops", run, "--by-rank"],
            "kernels": ["kernels", gpu], "comms": ["comms", gpu],
            "comms by rank": ["comms", gpu, "--by-rank"], "why": ["why", gpu],
            "why without a pipeline": ["why", flat], "whatif": ["whatif", run],
            "diff": ["diff", gpu, gpu], "simulate": ["simulate", "1f1b"],
            "simulate all": ["simulate", "all"],
            "link": ["link", harness.recorded("et-pair"), "-o", self.scratch / "linked"],
        }

    def fields(self):
        """For each report, its JSON fields and the header of its CSV."""
        found = {}
        for name, arguments in self.reports().items():
            fields = []
            for key, value in self.report(*arguments).items():
                row = value[0] if isinstance(value, list) and value else value
                fields += [f"{key}.{field}" for field in row] if isinstance(row, dict) else [key]
            header = self.rankline(*arguments, "--csv").stdout.splitlines()[0]
            found[name] = {"json": " ".join(fields), "csv": header}
        return found

    def words(self):
        """The options of each command, and the words that some options take."""
        found = {}
        for command in re.findall(r"^  ([a-z]+)  +\w", self.rankline("--help").stdout, re.M):
            lines = re.findall(r"^  (?:(-\w), )?(--[\w-]+)",
                               self.rankline(command, "--help").stdout, re.M)
            found[command] = " ".join(word for line in lines for word in line if word)
        text = " ".join(self.rankline("export", "--help").stdout.split())
        for option, pattern in CHOICES.items():
            listed = re.search(pattern, text).group(1).split(" --")[0]
            found[option] = " ".join(re.split(", | or ", listed))
        found["schedules"] = " ".join(row["schedule"]
                                      for row in self.report("simulate", "all")["schedules"])
        return found

    def figures(self, path):
        stats = self.report("stats", path)
        items = self.report("items", path)["items"]
        return {"bubble": stats["summary"]["bubble"], "problems": len(stats["problems"]),
                "busy_ns": [row["busy_ns"] for row in stats["ranks"]],
                "items": " ".join(f"{row['rank']}:{row['stage']}{row['kind']}{row['microbatch']}"
                                  for row in items),
                "spans": sum(row["count"] for row in self.report("ops", path)["ops"])}

    def colours(self, theme):
        """Those of a chart in a user's theme."""
        chart = self.rankline("export", harness.recorded("1f1b"), "--to", "svg", "--theme", theme,
                              "-o", "-").stdout
        return " ".join(sorted(set(re.findall(r"#[0-9a-f]{6}", chart))))

    def offer(self, folder):
        return {"words": self.words(), "fields": self.fields(),
                "stored": {name: self.figures(folder / name) for name in STORED_RUNS},
                "colours": self.colours(folder / "theme.json")}


def pinned(part):
    return [(folder, json.loads((folder / "offer.json").read_text())[part]) for folder in RELEASES]


class Releases(Offer):
    def test_commands_options_and_their_words(self):
        today = self.words()
        for _, words in pinned("words"):
            for name, promised in words.items():
                self.assertEqual(set(promised.split()) - set(today[name].split()), set(), name)

    def test_json_fields_and_csv_columns(self):
        today = self.fields()
        for _, reports in pinned("fields"):
            for name, promised in reports.items():
                self.assertEqual(set(promised["json"].split()) - set(today[name]["json"].split()),
                                 set(), name)
                # Scripts cut columns by position, so new ones go at the end.
                columns = promised["csv"].split(",")
                self.assertEqual(today[name]["csv"].split(",")[:len(columns)], columns, name)

    def test_stored_runs_open_whole(self):
        for folder, runs in pinned("stored"):
            for name, figures in runs.items():
                self.assertEqual(self.figures(folder / name), figures, name)

    def test_a_stored_theme_looks_the_same(self):
        for folder, colours in pinned("colours"):
            self.assertEqual(self.colours(folder / "theme.json"), colours)

    def test_a_stored_configuration_applies(self):
        trace = self.write("trace.json", [
            {"ph": "X", "name": name, "pid": 0, "tid": 0, "ts": 10 * index, "dur": 9}
            for index, name in enumerate(["fwd_mb5", "bwd_mb5"])])
        (self.scratch / "config" / "rankline").mkdir(parents=True)
        for folder in RELEASES:
            shutil.copyfile(folder / "config.json", self.scratch / "config/rankline/config.json")
            items = self.report("items", trace)["items"]
            self.assertEqual([(row["kind"], row["microbatch"]) for row in items],
                             [("F", 5), ("B", 5)])

    def test_exit_statuses(self):
        run = harness.recorded("1f1b")
        self.rankline("stats", run, "--strict", "--max-bubble", 30, status=0)
        self.rankline("stats", self.scratch / "absent", status=1)
        self.rankline("stats", harness.DATA / "damaged" / "cut-gzip.json.gz", "--strict", status=1)
        self.rankline("stats", run, "--no-such-option", status=2)
        self.rankline("stats", run, "--max-bubble", 20, status=3)


if sys.argv[1:2] == ["--pin"]:
    asker = Offer()
    asker.setUp()
    print(json.dumps(asker.offer(Path(sys.argv[2])), indent=1))
    asker.doCleanups()
else:
    harness.main()
