"""The call tree, and the other reports that rest on how spans nest."""

import harness
from harness import public, recorded
from timelines import Gpu, operator, span

US = 1000


def frame(name, start, end):
    return span(name, start, end, "python_function")


def labelled(name, start, end):
    """A label as Kineto writes it with stacks: from inside one frame to inside another."""
    return [frame("enter", start - 5, start + 5), span(name, start, end),
            frame("exit", end - 5, end + 5)]


def paths(rows):
    """The rows of a tree by their names from the root down."""
    found, stack = {}, []
    for row in rows:
        stack[row["depth"]:] = [row["name"]]
        found[";".join(stack)] = tuple(
            row[key] for key in ("count", "total_ns", "self_ns", "device_ns"))
    return found


def figures(count, *times):
    return (count, *(time * US for time in times))


class Trees(harness.Case):
    def trace(self, events, rank=0):
        self.write(f"run/rank{rank}.json",
                   {"distributedInfo": {"rank": rank}, "traceEvents": events})
        return self.scratch / "run"

    def tree(self, *arguments):
        return paths(self.report("tree", *arguments)["tree"])

    def on_gpu(self):
        gpu = Gpu()
        for step in (1, 2):
            gpu.inside(f"ProfilerStep#{step}", lambda: (
                gpu.inside("attention", lambda: gpu.compute(100 * step)),
                gpu.inside("mlp",
                           lambda: (gpu.compute(300), gpu.compute(40, "gelu", "aten::gelu")))))
        return self.trace(gpu.events)

    def with_stacks(self, rank=0, loading=100):
        events = [frame("<module>", 0, 2990)]
        for step in range(3):
            at = 1000 * step
            events += [frame("step", at + 10, at + 30),
                       span(f"ProfilerStep#{step}", at + 20, min(at + 1015, 2990)),
                       *labelled("DataLoader", at + 100, at + 120 + loading),
                       frame(f"<built-in method read of File object at 0x7f{rank}0>",
                             at + 110, at + 110 + loading),
                       operator("aten::mm", at + 600, at + 700 + 100 * step)]
        return self.trace(events, rank)

    def test_kernels_lie_under_what_launched_them_though_they_run_later(self):
        tree = self.tree(self.on_gpu())
        self.assertEqual(tree["ProfilerStep"][::3], figures(2, 980))
        self.assertEqual(tree["ProfilerStep;attention;aten::mm"], figures(2, 28, 20, 300))
        self.assertEqual(tree["ProfilerStep;mlp;aten::mm;cudaLaunchKernel;gemm"],
                         figures(2, 0, 0, 600))
        self.assertEqual(list(tree)[1], "ProfilerStep;mlp")

    def test_a_step_takes_the_kernels_it_launched_and_a_range_those_that_run(self):
        run = self.on_gpu()
        self.assertEqual(self.tree(run, "--step", 2)["ProfilerStep"][::3], figures(1, 540))
        late = self.tree(run, "--from", "200us", "--until", "250us")
        self.assertEqual(late["ProfilerStep;mlp"], figures(0, 0, 0, 50))
        self.assertNotIn("ProfilerStep;attention", late)

    def test_device_time_of_a_trace_without_kernels_is_said_to_be_missing(self):
        for path, missing in ((self.on_gpu(), False), (recorded("1f1b"), True)):
            text = self.rankline("tree", path, "--device").stdout
            self.assertEqual("no kernels" in text, missing)

    def test_bottom_up_lists_callers(self):
        tree = self.tree(self.on_gpu(), "--bottom-up")
        self.assertEqual(list(tree)[0], "gemm")
        self.assertEqual(tree["gemm"], figures(4, 0, 0, 900))
        self.assertEqual(tree["gemm;cudaLaunchKernel;aten::mm;attention"], figures(2, 0, 0, 300))

    def test_recursion_counts_once_from_the_bottom(self):
        run = self.trace([operator("f", 0, 100), operator("f", 10, 60), operator("g", 20, 30)])
        self.assertEqual(self.tree(run, "--bottom-up")["f"], figures(2, 100, 90, 0))

    def test_labels_hold_their_work_among_frames_and_ranks_add_up(self):
        self.with_stacks(0)
        tree = self.tree(self.with_stacks(1))
        self.assertEqual(tree["<module>;DataLoader;<built-in method read of File object>"],
                         figures(6, 600, 600, 0))
        self.assertEqual(tree["<module>;DataLoader"], figures(6, 720, 60, 0))
        self.assertEqual(sum(row[2] for row in tree.values()), 2 * 2990 * US)
        self.assertFalse([path for path in tree if "ProfilerStep" in path])

    def test_folded_stacks(self):
        run = self.on_gpu()
        self.assertIn("ProfilerStep;attention;aten::mm 20000",
                      self.rankline("tree", run, "--folded").stdout.splitlines())
        lines = self.rankline("tree", run, "--folded", "--device").stdout.splitlines()
        self.assertEqual(sum(int(line.rpartition(" ")[2]) for line in lines), 980 * US)
        run = self.trace([operator("a;b\n\x1b", 0, 1)])
        self.assertEqual(self.rankline("tree", run, "--folded", "--ascii").stdout, "a:b?? 1000\n")
        self.assertIn("no time on the device",
                      self.rankline("tree", run, "--folded", "--device").stderr)
        self.rankline("tree", run, "--folded", "--json", status=2)

    def test_a_tree_past_its_limits_keeps_all_the_time(self):
        deep = [operator("f", index, 2000 - index) for index in range(600)]
        wide = [operator(f"g{index}", 3000 + 2 * index, 3001 + 2 * index)
                for index in range(200_100)]
        report = self.report("tree", self.trace(deep))
        self.assertEqual((len(report["tree"]), sum(row["self_ns"] for row in report["tree"])),
                         (512, 2000 * US))
        self.assertIn("cut at", str(report["notes"]))
        done = self.rankline("tree", self.trace([operator("all", 0, 500_000), *wide]), "--folded")
        times = [int(line.rpartition(" ")[2]) for line in done.stdout.splitlines()]
        self.assertEqual((len(times) <= 200_000, sum(times)), (True, 500_000 * US))
        self.assertIn("cut at", done.stderr)

    def test_a_real_tree_agrees_with_ops_and_kernels(self):
        run = public("hta/nccl_parser_config")
        rows = self.report("tree", run)["tree"]
        ops = self.report("ops", run)["ops"]
        self.assertEqual(
            sum(row["self_ns"] + (row["device_ns"] if row["depth"] == 0 else 0) for row in rows),
            sum(row["self_ns"] for row in ops))

    def test_ops_cut_a_span_to_the_chosen_steps(self):
        run = self.with_stacks()
        for steps, total in (("0", 1020), ("1", 1000), ("1-2", 1970), ("0-2", 2990)):
            ops = {row["name"]: row for row in self.report("ops", run, "--step", steps)["ops"]}
            self.assertEqual([ops["<module>"][key] for key in ("count", "total_ns", "max_ns")],
                             [1, total * US, total * US])
            self.assertEqual(sum(row["self_ns"] for row in ops.values()), total * US)
            self.assertLessEqual(ops["<module>"]["share"], 1)

    def test_a_step_marker_among_frames_is_not_all_self_time(self):
        ops = {row["name"]: row for row in self.report("ops", self.with_stacks())["ops"]}
        self.assertEqual(ops["ProfilerStep#1"]["self_ns"], (995 - 10 - 130 - 200 - 5) * US)

    def test_diff_between_two_ranks(self):
        self.with_stacks(0)
        self.with_stacks(1)
        run = self.with_stacks(2, loading=250)
        report = self.report("diff", run, "--ranks", "2,0")
        self.assertEqual((report["summary"]["before_rank"], report["summary"]["after_rank"]),
                         (2, 0))
        self.assertEqual([(row["name"], row["change_ns"]) for row in report["ops"]],
                         [("<built-in method read of File object>", -150 * US)])
        self.assertIn("rank 2 spends 150 us a step more than rank 0 in <built-in method read",
                      self.rankline("diff", run, "--ranks", "0,2").stdout)
        self.assertIn("no rank 7", self.rankline("diff", run, "--ranks", "0,7", status=1).stderr)
        for ranks in ("0", "0-2", "1,1"):
            self.rankline("diff", run, "--ranks", ranks, status=2)

    def test_diff_of_a_stage_and_a_slow_one(self):
        summary = self.report("diff", recorded("straggler"), "--ranks", "1-2")["summary"]
        self.assertAlmostEqual(summary["after_busy_ns"] / summary["before_busy_ns"], 1.5,
                               delta=0.02)


harness.main()
