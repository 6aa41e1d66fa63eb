"""The README's examples run, and its links lead somewhere."""

import os
import re
import shlex

import harness

README = harness.SOURCE / "README.md"


class Readme(harness.Case):
    def test_examples_run(self):
        os.symlink(harness.SAMPLES.resolve(), self.scratch / "samples")
        examples = re.findall(r"^\$ rankline (.*)", README.read_text(), re.M)
        self.assertTrue(examples)
        for example in examples:
            with self.subTest(example):
                self.rankline(*shlex.split(example, comments=True), cwd=self.scratch)

    def test_links_lead_to_files(self):
        for page in (README, *(harness.SOURCE / folder / "README.md"
                               for folder in ("src", "samples", "tests/bench"))):
            for target in re.findall(r"\]\(([^)]+)\)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page}: {target}")

    def test_the_guide_names_files_that_exist(self):
        guide = (harness.SOURCE / "src" / "README.md").read_text()
        paths = re.findall(r"`(\w+/[\w/]+\.\w+)`", guide)
        self.assertTrue(paths)
        for path in paths:
            places = (harness.SOURCE / path, harness.SOURCE / "src" / path)
            self.assertTrue(any(place.exists() for place in places), path)


if __name__ == "__main__":
    harness.main()
