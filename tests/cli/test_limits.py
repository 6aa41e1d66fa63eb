"""Input just past each stated limit, samples cut short, and output that cannot be written."""

import gzip
import json
import resource
import signal
import subprocess

import harness


def spans(count, key="ts"):
    return [{"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": 1, "dur": 1, key: number}
            for number in range(count)]


class Limits(harness.Case):
    def test_a_record_past_a_limit_costs_that_record(self):
        first, last = (json.dumps(span) for span in spans(2))
        for limit, value in {"512 levels": "[" * 512 + "]" * 512,
                             "64 MiB": '"' + "a" * (64 << 20) + '"'}.items():
            report = self.report("stats", "-", stdin=f'[{first},{{"a":{value}}},{last}]'.encode())
            self.assertEqual(report["summary"]["spans"], 2)
            self.assertEqual([row["kind"] for row in report["problems"]], ["over_limit"])
            self.assertIn(limit, report["problems"][0]["message"])

    def test_a_file_past_a_limit_is_refused(self):
        for limit, content in {"65536": spans(65537, "pid"),
                               "16,384": "".join(f"{n}F0,{n}B0\n" for n in range(16385))}.items():
            self.assertIn(limit, self.rankline("stats", self.write("a", content), status=1).stderr)

    def test_a_sample_of_each_format_cut_short_gives_a_result_or_a_message(self):
        for pattern in ("task-graph.json", "synthetic-*/*0.json*", "synthetic-rlhf/actor.log",
                        "chakra/*0*", "linked/*0*", "wallclock-1f1b/megatron/*rank_0.json"):
            for path in harness.SAMPLES.glob(pattern):
                data = path.read_bytes()
                data = (gzip.decompress(data) if path.suffix == ".gz" else data)[:20000]
                for length in range(1, len(data), len(data) // 12):
                    done = subprocess.run([harness.RANKLINE, "stats", "-"], input=data[:length],
                                          capture_output=True, env=self.env, timeout=60)
                    if done.returncode != 0:
                        self.assertEqual(done.returncode, 1)
                        self.assertRegex(done.stderr, rb"\Arankline: standard input\b.*\n\Z")


class Output(harness.Case):
    def export(self, name, **options):
        return self.rankline("export", harness.SAMPLES / "1f1b", "--to", "chrome", "-o",
                             self.scratch / name, **options)

    def test_a_name_that_ends_in_gz_is_gzipped(self):
        self.export("a.json")
        self.export("a.json.gz")
        self.assertEqual(gzip.decompress((self.scratch / "a.json.gz").read_bytes()),
                         (self.scratch / "a.json").read_bytes())

    def test_a_file_that_cannot_be_finished_leaves_nothing(self):
        def little_room():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        for name in ("a.json", "a.json.gz"):
            self.assertIn("too large", self.export(name, status=1, preexec_fn=little_room).stderr)
            self.assertEqual(list(self.scratch.iterdir()), [])


if __name__ == "__main__":
    harness.main()
