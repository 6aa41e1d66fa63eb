"""Small synthetic traces, written span by span. Times are microseconds."""

MAIN, ENGINE = 1, 2
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
AUTOGRAD = "autograd::engine::evaluate_function: AddmmBackward0"


def span(name, start, end, cat="user_annotation", tid=MAIN, pid=100, **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": start,
            "dur": end - start, "args": args}


def operator(name, start, end, tid=MAIN):
    return span(name, start, end, "cpu_op", tid)


def in_turn(*names):
    """Labels of 100 us each, one after another."""
    return [span(name, 200 * index, 200 * index + 100) for index, name in enumerate(names)]


class Gpu:
    """One rank whose host runs far ahead: a launch takes 10 us, and kernels queue in order."""

    def __init__(self):
        self.events = []
        self.host = self.device = self.correlation = 0

    def launch(self, kernel, cost, tid=MAIN, cat="kernel", call="cudaLaunchKernel", stream=7):
        """Returns when the kernel runs; one named None is lost."""
        self.correlation += 1
        self.events.append(span(call, self.host + 2, self.host + 6, "cuda_runtime", tid,
                                correlation=self.correlation))
        self.host += 10
        return self.run(kernel, cost, cat, stream)

    def run(self, kernel, cost, cat="kernel", stream=7):
        """One more kernel of the last launch."""
        start = max(self.device, self.host)
        self.device = start + cost
        if kernel:
            self.events.append(span(kernel, start, self.device, cat, stream, 0,
                                    correlation=self.correlation, stream=stream))
        return start, self.device

    def inside(self, name, action, cat="user_annotation", tid=MAIN, **args):
        """Wraps whatever `action` launches in a span."""
        start = self.host
        self.host += 2
        result = action()
        self.host += 2
        self.events.append(span(name, start, self.host, cat, tid, **args))
        self.host += 2
        return result

    def compute(self, cost, kernel="gemm", name="aten::mm", tid=MAIN):
        return self.inside(name, lambda: self.launch(kernel, cost, tid), "cpu_op", tid)

    def backward(self, cost, kernel="gemm"):
        return self.compute(cost, kernel, AUTOGRAD, ENGINE)

    def communicate(self, cost, name="nccl:coalesced", kernel=SEND_RECV, tid=MAIN):
        return self.inside(name, lambda: self.launch(kernel, cost, tid, stream=20), tid=tid)

    def all_reduce(self, cost, tid=MAIN):
        return self.communicate(cost, "nccl:all_reduce", ALL_REDUCE, tid)
