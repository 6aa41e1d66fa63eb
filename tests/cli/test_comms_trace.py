"""UCC's and PARAM's traces of communication calls."""

import json

import harness
from harness import SAMPLES

UCC = SAMPLES / "synthetic-ucc"


def totals(answer):
    return {row["name"]: (row["count"], row["bytes"]) for row in answer["comms"]
            if row["name"] != "wait"}


class CommsTrace(harness.Case):
    def test_counts_and_bytes_by_operation(self):
        answer = self.report("comms", UCC)
        self.assertEqual(totals(answer), {"broadcast": (4, 4 * 262144 * 4),
                                          "all_to_all": (12, 12 * 4096 * 2),
                                          "all_reduce": (24, 24 * 131072 * 4), "barrier": (4, 0)})
        self.assertEqual(answer["problems"], [])
        self.assertIn("## backward ##", self.rankline("comms", UCC).stdout)

    def test_no_bubble_is_invented(self):
        summary = self.report("stats", UCC)["summary"]
        self.assertEqual((summary["ranks"], summary["busy_from"], summary["bubble"]),
                         (4, "none", None))

    def test_params_trace_needs_no_times(self):
        answer = self.report("comms", SAMPLES / "synthetic-param")
        self.assertEqual(totals(answer), {"send": (1, 16384), "recv": (1, 16384),
                                          "all_reduce": (2, 2 * 65536 * 4)})
        self.assertIn("only their order", str(answer["notes"]))
        self.assertEqual(answer["problems"], [])

    def test_the_first_disagreement_is_reported(self):
        for rank in range(4):
            calls = json.loads((UCC / f"rank{rank}.json").read_text())
            if rank == 2:
                calls[10]["comms"] = calls[11]["comms"] = "ALLGATHER"
            self.write(f"rank{rank}.json", calls)
        problem, = (problem for problem in self.report("comms", self.scratch)["problems"]
                    if problem["kind"] == "collective_mismatch")
        self.assertRegex(problem["message"], r"\b10\b")

    def test_a_file_reads_the_same_however_it_was_saved(self):
        text = (UCC / "rank0.json").read_text()
        calls = json.loads(text)
        expected = totals(self.report("comms", UCC / "rank0.json"))
        for variant in (text.replace("\n", "\r\n"), "\ufeff" + text, text.encode("utf-16"),
                        text.lower(), json.dumps(calls, sort_keys=True),
                        "\n".join(map(json.dumps, calls)),
                        text.replace('["## forward ##"]', '["## step ##" "## forward ##"]')):
            self.assertEqual(totals(self.report("comms", self.write("rank0.json", variant))),
                             expected)

    def test_an_unknown_type_gives_no_bytes_and_says_so(self):
        call = {"comms": "all_reduce", "in_msg_size": 4, "out_msg_size": 4, "dtype": "posit"}
        answer = self.report("comms", self.write("0.json", [call]))
        self.assertEqual(totals(answer), {"all_reduce": (1, None)})
        self.assertIn("posit", str(answer["notes"]))


if __name__ == "__main__":
    harness.main()
