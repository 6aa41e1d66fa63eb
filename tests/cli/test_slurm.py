"""The manual's recipes for a huge job, under a real Slurm."""

import os
import re
import shutil
import signal

import harness
import slurm_cluster

KILL_TASK_3_AFTER = """
if [ "$SLURM_PROCID" = 3 ]; then
    { until [ -e "$0" ]; do sleep 0.1; done; kill -KILL $$; } &
fi
exec "$@"
"""


class UnderSrun(harness.Case):
    @classmethod
    def setUpClass(cls):
        cls.cluster = slurm_cluster.Cluster()
        cls.addClassCleanup(cls.cluster.close)
        cls.cluster.start()

    def setUp(self):
        super().setUp()
        self.traces, _ = self.gpu_pipeline("--dp", 3, "--slow-rank", 4, "--microbatches", 4)
        self.reduced = self.scratch / "reduced"

    def srun(self, *command, tasks=6):
        """Gives the exit status, and how many traces each task reduced."""
        done = self.cluster.run("srun", "-N3", f"-n{tasks}", *command)
        counts = sorted(map(int, re.findall(r"reduced (\d+) of", done.stdout)))
        return done.returncode, counts

    def assert_whole(self):
        for report in ("stats", "why", "comms", "kernels"):
            ours, theirs = (self.report(report, path) for path in (self.reduced, self.traces))
            self.assertEqual(ours, theirs)

    def test_tasks_share_a_file_system(self):
        recipe = (harness.RANKLINE, "reduce", self.traces, "-o", self.reduced)
        self.assertEqual(self.srun(*recipe), (0, [2] * 6))
        self.assert_whole()
        self.assertEqual(self.srun(*recipe, tasks=4), (0, [0] * 4))

    def test_nodes_have_disks_of_their_own(self):
        """The nodes are one host, so each gets a folder, at a path that is the same for all."""
        files = sorted(self.traces.iterdir())
        for node, share in zip(slurm_cluster.NODES, (files[:8], files[8:], [])):
            (self.scratch / node / "traces").mkdir(parents=True)
            for file in share:
                shutil.copy(file, self.scratch / node / "traces")
        self.assertEqual(self.srun("sh", "-c", 'cd "$0/$SLURMD_NODENAME" && exec "$@"',
                                   self.scratch, harness.RANKLINE, "reduce", "--local", "traces",
                                   "-o", self.reduced), (0, [0, 0, 2, 2, 4, 4]))
        ours, theirs = (self.report("why", path) for path in (self.reduced, self.traces))
        for part in ("findings", "account", "problems"):
            self.assertEqual(ours[part], theirs[part])

    def test_a_task_is_killed_and_run_again(self):
        """A pipe where its second summary belongs holds it up, and it is killed after its first."""
        recipe = (harness.RANKLINE, "reduce", "--jobs=1", self.traces, "-o", self.reduced)
        self.rankline(*recipe[1:])
        first, second = (next(self.reduced.glob(f"rank{rank}_*")) for rank in (3, 9))
        for file in self.reduced.iterdir():
            file.unlink()
        os.mkfifo(second)
        status, counts = self.srun("sh", "-c", KILL_TASK_3_AFTER, first, *recipe)
        second.unlink()
        self.assertEqual((status, counts), (128 + signal.SIGKILL, [2] * 5))
        stats = self.report("stats", self.reduced)
        self.assertEqual(len(stats["ranks"]), 11)
        self.assertIn(f"{second.name}: is missing", str(stats["problems"]))
        self.assertEqual(self.srun(*recipe), (0, [0] * 5 + [1]))
        self.assert_whole()


if __name__ == "__main__":
    harness.main()
