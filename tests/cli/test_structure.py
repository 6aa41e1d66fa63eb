"""The shape of the source tree."""

import re
import unittest

import harness

SRC = harness.SOURCE / "src"


def documented_dependencies():
    """What each folder may include, from the table in the guide to the code."""
    rows = re.findall(r"^\| `(\w+)` \|.*\|([^|]*)\|$", (SRC / "README.md").read_text(), re.M)
    return {folder: set(re.findall(r"`(\w+)`", uses)) for folder, uses in rows
            if (SRC / folder).is_dir()}


def sources():
    return sorted(SRC.rglob("*.[ch]"))


def without_comments_and_strings(path):
    quoted = r"""/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'"""
    return re.sub(quoted, "", path.read_text(), flags=re.S)


class Structure(unittest.TestCase):
    def test_folders_depend_one_way(self):
        allowed = {}
        # A folder may name only those above it in the table, so there can be no cycle.
        for folder, uses in documented_dependencies().items():
            self.assertLessEqual(uses, set(allowed), folder)
            allowed[folder] = {folder, "base"}.union(*(allowed[used] for used in uses))
        self.assertEqual(set(allowed), {path.relative_to(SRC).parts[0] for path in sources()})
        for path in sources():
            included = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.M))
            self.assertLessEqual(included, allowed[path.relative_to(SRC).parts[0]], path)

    def test_only_term_includes_curses(self):
        users = {path.parent.name for path in sources()
                 if re.search(r"#include <(\w+/)?(n?curses|term)\.h>", path.read_text())}
        self.assertEqual(users, {"term"})

    def test_only_main_and_the_memory_handler_exit(self):
        users = {path.name for path in sources()
                 if re.search(r"\b_?[eE]xit\(", without_comments_and_strings(path))}
        self.assertEqual(users - {"main.c"}, {"memory.c"})

    def test_only_the_wrapper_calls_the_parser_of_cjson(self):
        users = {path.name for path in sources()
                 if "cJSON_Parse" in without_comments_and_strings(path)}
        self.assertEqual(users, {"document.c"})

    def test_every_source_and_test_is_in_the_build(self):
        listed = " ".join(path.read_text() for pattern in ("*.am", "src/**/*.am", "tests/**/*.am")
                          for path in harness.SOURCE.glob(pattern)).split()
        tests = harness.SOURCE / "tests"
        wanted = sources() + list(tests.glob("cli/*.py"))
        wanted += [path.with_suffix("") for path in tests.glob("unit/*_test.c")]
        for path in wanted:
            self.assertIn(str(path.relative_to(harness.SOURCE)), listed, "missing from the build")


if __name__ == "__main__":
    harness.main()
