"""Synthetic 1F1B runs of four stages and two replicas, timed here without rankline's engine."""

from collections import namedtuple

Item = namedtuple("Item", "step replica stage kind batch")
STAGES, REPLICAS = 4, 2
BASE_US = {"forward": 1000, "backward": 2000}


def order(step, replica, stage, batches):
    forwards = [Item(step, replica, stage, "forward", batch) for batch in range(batches)]
    items = forwards[:STAGES - stage]
    for batch in range(batches):
        items.append(Item(step, replica, stage, "backward", batch))
        items += forwards[STAGES - stage + batch:][:1]
    return items


def time_pipeline(queues, origin, factor, latency_us, stall_us):
    """Sweep over the stages until every item has a start and an end."""
    times, free = {}, [origin] * STAGES
    while any(queues):
        for stage, queue in enumerate(queues):
            while queue:
                item = queue[0]
                source = item._replace(stage=stage + (1 if item.kind == "backward" else -1))
                needed = 0 <= source.stage < STAGES
                if needed and source not in times:
                    break
                start = max(free[stage], times[source][1] + latency_us if needed else 0)
                start += stall_us(item)
                free[stage] = start + round(BASE_US[item.kind] * factor(item))
                times[queue.pop(0)] = start, free[stage]
    return times


def write_run(case, factor=lambda item: 1, steps=1, batches=8, latency_us=0,
              stall_us=lambda item: 0, lost=lambda item: False, name="run.json"):
    """Write one file in the style of ByteDance's timelines; rank = 2 x stage + replica."""
    events = [{"ph": "M", "name": "process_name", "pid": replica,
               "args": {"name": f"DP rank [{replica}]"}} for replica in range(REPLICAS)]
    events += [{"ph": "M", "name": "thread_name", "pid": replica, "tid": stage,
                "args": {"name": f"PP rank {stage}, TP rank 0, compute"}}
               for replica in range(REPLICAS) for stage in range(STAGES)]
    origin = 1000
    for step in range(steps):
        times = {}
        for replica in range(REPLICAS):
            queues = [order(step, replica, stage, batches) for stage in range(STAGES)]
            times |= time_pipeline(queues, origin, factor, latency_us, stall_us)
        events += [{"ph": "X", "name": f"{item.kind}-compute", "pid": item.replica,
                    "tid": item.stage, "ts": start, "dur": end - start,
                    "args": {"step": step, "mb_id": item.batch, "model_chunk": 0}}
                   for item, (start, end) in times.items() if not lost(item)]
        origin = max(end for _, end in times.values()) + 5000
    return case.write(name, events)
