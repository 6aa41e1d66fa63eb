"""The links of the READMEs lead somewhere. test_manual.py runs the examples."""

import re

import harness

README = harness.SOURCE / "README.md"


class Readme(harness.Case):
    def test_links_lead_to_files(self):
        for page in (README, *(harness.SOURCE / folder / "README.md"
                               for folder in ("src", "samples", "tests/bench"))):
            for target in re.findall(r"\]\(([^)#]+)\)", page.read_text()):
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
