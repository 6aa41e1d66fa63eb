"""Synthetic data-parallel GPU jobs with jitter, and with one cause planted in them or none."""

LAYERS, LAYER_US, TRANSFER_US = 4, 2500, 40
RANKS_ON_A_HOST = 4
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"


class Rank:
    """Runs one thing after another; its host waits for each kernel."""

    def __init__(self, number):
        self.number, self.now, self.events = number, 1000.0, []

    def add(self, category, name, start, length, thread=1, **arguments):
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread,
                            "ts": round(start, 3), "dur": round(length, 3), "args": arguments})

    def host(self, category, name, length):
        self.add("python_function", "train.py(7): train_step", self.now, length + 2)
        self.add(category, name, self.now + 1, length)
        self.now += length + 3

    def kernel(self, name, length, **arguments):
        correlation = len(self.events) + 1
        self.add("cpu_op", "aten::mm", self.now, 4)
        self.add("cuda_runtime", "cudaLaunchKernel", self.now + 1, 2, correlation=correlation)
        self.add("kernel", name, self.now + 5, length, 7, correlation=correlation, stream=7,
                 device=0, **arguments)
        self.now += length + 5


def write_job(case, name, chance, ranks, steps, jitter, slow=lambda rank: 1,
              stall=lambda rank, step: None, skipped=()):
    """`jitter` draws a factor for each kernel; `stall` gives a host span's category, name and
    microseconds. Healthy ranks also differ for good, by up to 1% either way. The profiler is off
    in the `skipped` steps."""
    job = [Rank(number) for number in range(ranks)]
    speeds = [slow(number) * chance.uniform(0.99, 1.01) for number in range(ranks)]
    group = {"Collective name": "allreduce", "Process Group Name": "0", "Group size": ranks,
             "Process Group Ranks": str(list(range(ranks))), "In msg nelems": 2 ** 20,
             "Out msg nelems": 2 ** 20, "dtype": "Float"}
    for step in range(steps):
        if step in skipped:
            for rank in job:
                rank.now += LAYERS * LAYER_US
            continue
        starts = [rank.now for rank in job]
        for layer in range(LAYERS):
            for rank in job:
                if layer == 0:
                    rank.host("user_annotation", LOADER, 30 * jitter())
                if layer == 1 and stall(rank.number, step):
                    rank.host(*stall(rank.number, step))
                rank.kernel("gemm", LAYER_US * speeds[rank.number] * jitter())
            last = max(rank.now for rank in job)
            for rank in job:
                rank.kernel("ncclDevKernel_AllReduce_Sum_f32", last - rank.now + TRANSFER_US,
                            **group)
        for rank, start in zip(job, starts):
            rank.add("user_annotation", f"ProfilerStep#{step}", start, rank.now - start)
    for rank in job:
        case.write(f"{name}/rank{rank.number}.json", {
            "distributedInfo": {"backend": "nccl", "rank": rank.number, "world_size": ranks},
            "host_name": f"node{rank.number // RANKS_ON_A_HOST}", "traceEvents": rank.events})
    return case.scratch / name
