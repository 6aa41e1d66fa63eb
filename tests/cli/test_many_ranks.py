"""Memory grows with the number of ranks, and not with its square."""

import os
import subprocess

import harness

RANKS = 4000
COPIES_KIB = RANKS * RANKS * 4 // 1024  # if each rank kept its own list of all ranks


class ManyRanks(harness.Case):
    def job(self, name, members):
        for rank in range(RANKS):
            call = {"ph": "X", "cat": "kernel", "name": "ncclDevKernel_AllReduce", "pid": 0,
                    "tid": 7, "ts": 1000, "dur": 50,
                    "args": {"Collective name": "allreduce", "Process Group Name": "0",
                             "Process Group Ranks": members}}
            self.write(f"{name}/rank{rank}.json", {"traceEvents": [call]})
        return self.scratch / name

    def peak_kib(self, path):
        # The address sanitizer would otherwise hold on to what is freed.
        env = {**self.env, "ASAN_OPTIONS": "quarantine_size_mb=0"}
        with subprocess.Popen([harness.RANKLINE, "comms", path, "-j", "2"], env=env,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        self.assertEqual(process.returncode, 0)
        return usage.ru_maxrss

    def test_the_group_of_all_ranks_is_held_once(self):
        unlisted = self.job("unlisted", "")
        listed = self.job("listed", f"[0, 1, 2, ..., {RANKS - 1}]")
        self.assertLess(self.peak_kib(listed) - self.peak_kib(unlisted), COPIES_KIB / 4)
        for folder in (unlisted, listed):
            self.rankline("export", folder, "--level", "pipeline", "-o", f"{folder}.json")
        self.assertLess(self.peak_kib(f"{listed}.json") - self.peak_kib(f"{unlisted}.json"),
                        COPIES_KIB / 4)


harness.main()
