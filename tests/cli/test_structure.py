"""The shape of the source tree."""

import collections
import graphlib
import re
import unittest

import harness

SRC = harness.SOURCE / "src"
MOST_MODULES = 20


def documented_dependencies():
    """What each folder may include, from the table in the guide to the code."""
    rows = re.findall(r"^\| `([\w/]+)` \|.*\|([^|]*)\|$", (SRC / "README.md").read_text(), re.M)
    return {folder: set(re.findall(r"`([\w/]+)`", uses)) for folder, uses in rows
            if (SRC / folder).is_dir()}


def sources():
    return sorted(SRC.rglob("*.[ch]"))


def includes():
    """For each module, which is a source file and its header, the others that it includes."""
    found = collections.defaultdict(set)
    for path in sources():
        module = str(path.relative_to(SRC).with_suffix(""))
        found[module] |= set(re.findall(r'^#include "(\w+/[\w/]+)\.h"', path.read_text(), re.M))
        found[module].discard(module)
    return found


def folder_of(module):
    return module.rpartition("/")[0]


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def without_comments_and_strings(path):
    quoted = r"""/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'"""
    return re.sub(quoted, "", path.read_text(), flags=re.S)


class Structure(unittest.TestCase):
    def test_folders_depend_as_their_table_says(self):
        allowed = {}
        # A folder may name only those above it in the table, so there can be no circle.
        for folder, uses in documented_dependencies().items():
            self.assertLessEqual(uses, set(allowed), folder)
            allowed[folder] = {folder, "base"}.union(*(allowed[used] for used in uses))
        modules = includes()
        self.assertEqual(set(allowed), set(map(folder_of, modules)))
        for module, included in modules.items():
            self.assertLessEqual(set(map(folder_of, included)), allowed[folder_of(module)], module)

    def test_no_modules_include_each_other(self):
        self.assertIsNone(circle_in(includes()))

    def test_no_layers_include_each_other(self):
        layers = collections.defaultdict(set)
        for module, included in includes().items():
            layer = module.split("/")[0]
            layers[layer] |= {other.split("/")[0] for other in included} - {layer}
        self.assertIsNone(circle_in(layers))

    def test_no_folder_is_crowded(self):
        counts = collections.Counter(map(folder_of, includes()))
        self.assertEqual({folder: count for folder, count in counts.items()
                          if count > MOST_MODULES}, {})

    def test_loading_names_no_format(self):
        names = re.findall(r"^ +X\((\w+)\)", (SRC / "formats" / "format.h").read_text(), re.M)
        self.assertIn("chrome", names)
        for path in (SRC / "load").rglob("*.[ch]"):
            self.assertNotRegex(path.read_text(), rf"\bformat_({'|'.join(names)})\b", path)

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

    def test_every_source_test_and_page_is_in_the_build(self):
        listed = " ".join(path.read_text() for pattern in ("*.am", "src/**/*.am", "tests/**/*.am")
                          for path in harness.SOURCE.glob(pattern)).split()
        tests = harness.SOURCE / "tests"
        wanted = sources() + [*tests.glob("cli/*.py"), *harness.SOURCE.glob("man/*.[1-9]")]
        wanted += [path.with_suffix("") for path in tests.glob("unit/*_test.c")]
        for path in wanted:
            self.assertIn(str(path.relative_to(harness.SOURCE)), listed, "missing from the build")


if __name__ == "__main__":
    harness.main()
