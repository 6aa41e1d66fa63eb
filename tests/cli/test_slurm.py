"""The manual's recipes for a huge job, under a real Slurm."""

import re
import shutil

import harness
import slurm_cluster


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

    def test_a_task_is_killed_as_it_writes(self):
        """A limit on the size of files kills it amid its first summary, with no time to tidy up."""
        recipe = (harness.RANKLINE, "reduce", "--jobs=1", self.traces, "-o", self.reduced)
        status, counts = self.srun(
            "sh", "-c", '[ "$SLURM_PROCID" != 3 ] || { ulimit -c 0; ulimit -f 1; }; exec "$@"',
            "sh", *recipe)
        self.assertNotEqual(status, 0)
        self.assertEqual(counts, [2] * 5)
        stats = self.report("stats", self.reduced)
        self.assertEqual(len(stats["ranks"]), 10)
        self.assertEqual(sum("is missing" in row["message"] for row in stats["problems"]), 2)
        self.assertEqual(self.srun(*recipe), (0, [0] * 5 + [2]))
        self.assert_whole()


if __name__ == "__main__":
    harness.main()
