"""Writes synthetic XPlane files."""

from execution_traces import encode

EPOCH_NS = 1_750_000_000_000_000_000


def plane(name, lines, **own):
    """`lines` maps a name to events, each (name, start in us, length in us, stats).

    A stat whose name begins with "shared_" goes on the event's description, as a reference.
    """
    events, keys = {}, {}

    def number(table, entry):
        return table.setdefault(entry, len(table) + 1)

    def stat(key, value):
        if key.startswith("shared_"):
            return encode((1, number(keys, key[len("shared_"):])), (7, number(keys, value)))
        return encode((1, number(keys, key)),
                      (5, value.encode()) if isinstance(value, str) else (4, value))

    def event(title, start, length, stats):
        shared = tuple(stat(*pair) for pair in stats.items() if pair[0].startswith("shared_"))
        return encode((1, number(events, (title, shared))), (2, start * 10**6),
                      (3, length * 10**6 % 2**64),
                      *[(4, stat(*pair)) for pair in stats.items()
                        if not pair[0].startswith("shared_")])

    fields = [(3, encode((1, index), (2, title.encode()), (3, 1000),
                         *[(4, event(*one)) for one in line]))
              for index, (title, line) in enumerate(lines.items())]
    stats = [(6, stat(*pair)) for pair in own.items()]
    fields += [(4, encode((1, key), (2, encode((1, key), (2, title.encode()),
                                               *[(5, one) for one in shared]))))
               for (title, shared), key in events.items()]
    fields += [(5, encode((1, key), (2, encode((1, key), (2, title.encode())))))
               for title, key in keys.items()]
    return encode((1, encode((2, name.encode()), *fields, *stats)))


def environment():
    return plane("Task Environment", {}, profile_start_time=EPOCH_NS)


def gpu_host(devices=2, steps=(5, 6)):
    """Each step on each GPU: forward 100 us, backward 200, an all-reduce of 50 and a copy of 10."""
    host, planes = [], b""
    for device in range(devices):
        stream = []
        for step in steps:
            for name, start, length, stats in (
                    ("gemm", 100, 100, {"name": "jit(f)/jvp(mlp)/dot"}),
                    ("gemm", 200, 200, {"name": "jit(f)/transpose(jvp(mlp))/dot"}),
                    ("ncclDevKernel_Generic", 400, 50, {"hlo_op": "all-reduce-done.1"}),
                    ("MemcpyD2H", 450, 10, {"memcpy_details": "size:4"})):
                stats = {**stats, "correlation_id": len(host) + 1}
                host.append(("cuLaunchKernel", 1000 * step + len(stream) % 4 * 10 + device + 1, 1,
                             {"correlation_id": len(host) + 1}))
                stream.append((name, 1000 * step + start, length, stats))
        planes += plane(f"/device:GPU:{device}", {"Stream #7(Compute)": stream,
                                                  "Framework Ops": stream})
    host += [("train", 1000 * step, 900, {"step_num": step, "_r": 1}) for step in steps]
    host.append(("$profiler.py:213 stop_trace", 1000 * steps[-1] + 950, 50_000, {}))
    return planes + plane("/host:CPU", {"python": host}) + environment()


def tpu_host():
    """Three runs of a loop of 60 us: a fusion of 20, and 25 in an all-gather that began earlier."""
    ops, runs = [], []
    for start in (0, 100, 200):
        runs.append(("jit_step(123)", start, 60, {}))
        ops += [("while.2", start, 60, {"shared_hlo_category": "while"}),
                ("all-gather-start.1", start + 1, 1, {}),
                ("fusion.3", start + 5, 20, {"shared_hlo_category": "loop fusion"}),
                ("all-gather-done.1", start + 25, 25, {}),
                ("fusion.4", start + 50, 5, {"shared_hlo_category": "all-reduce"})]
    return plane("/device:TPU:0", {"XLA Modules": runs, "XLA Ops": ops}) + environment()
