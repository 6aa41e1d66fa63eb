"""A synthetic execution trace with its Kineto partner, and a reader of Chakra's wire format."""

import gzip
import json

PID = 4242
TENSOR = [5, 6, 0, 256, 4, "cuda:0"]

# name, thread, start, duration, parent's index, kernels as (name, stream, start, duration)
OPERATORS = [
    ("Forward 0", 1, 1000, 500, None, []),
    ("aten::linear", 1, 1100, 300, 0, []),
    ("aten::mm", 1, 1150, 100, 1, [("gemm", 7, 1300, 400), ("bias", 7, 1700, 50)]),
    ("aten::relu", 1, 1420, 50, 0, [("relu", 7, 1750, 30)]),
    ("MmBackward0", 2, 1600, 2400, None, []),
    ("aten::mm", 2, 1650, 100, 4, [("gemm", 7, 1800, 800)]),
    ("c10d::allreduce_", 2, 3800, 150, 4, []),
    ("nccl:all_reduce", 2, 3850, 50, 6, [("ncclDevKernel_AllReduce_Sum_f32", 20, 3900, 700)]),
    ("c10d::send", 1, 4100, 100, None, []),
    ("nccl:send 0->1", 1, 4120, 50, 8, [("ncclDevKernel_SendRecv", 21, 4200, 90)]),
    ("c10d::alltoall_base_", 1, 4300, 100, None, []),
    ("nccl:all_to_all", 1, 4320, 50, 10, [("ncclDevKernel_SendRecv", 20, 4600, 60)]),
]


def node(number, name, parent, rf_id, tid, flat, seq_id=-1):
    values, shapes, types = ([TENSOR], [[4, 64]], ["Tensor(float)"]) if rf_id else ([], [], [])
    if name == "c10d::send":
        values, shapes = [[TENSOR], "<Object>", 1, 0], [[[4, 64]], [], [], []]
        types = ["GenericList[Tensor(float)]", "Object", "Int", "Int"]
    attrs = {"rf_id": rf_id, "fw_parent": 0, "seq_id": seq_id, "tid": tid, "fw_tid": 0,
             "scope": 0 if "::" in name else 7, "op_schema": ""}
    if flat:
        return {"name": name, "id": number, "parent": parent, **attrs, "inputs": values,
                "input_shapes": shapes, "input_types": types, "outputs": [], "output_shapes": [],
                "output_types": []}
    return {"id": number, "name": name, "ctrl_deps": parent,
            "inputs": {"values": values, "shapes": shapes, "types": types},
            "outputs": {"values": [], "shapes": [], "types": []},
            "attrs": [{"name": key, "type": "int64", "value": value}
                      for key, value in attrs.items()]}


def execution_trace(flat=False, operators=OPERATORS, iteration=0, pid=PID):
    """Children come before their parents and the root last, as PyTorch writes them."""
    nodes = [node(1, "[pytorch|profiler|execution_trace|process]", 1, 0, 0, flat)]
    nodes += [node(1 + tid, "[pytorch|profiler|execution_trace|thread]", 1, 0, tid, flat)
              for tid in (1, 2)]
    for index, (name, tid, _, _, parent, _) in enumerate(operators):
        parent_id = 1 + tid if parent is None else 10 + 3 * parent
        nodes.append(node(10 + 3 * index, name, parent_id, index + 1, tid, flat,
                          100 * iteration + index))
    return {"schema": "1.0.1" if flat else "1.1.1-chakra.0.0.4", "pid": pid, "time": "today",
            "start_ts": 1, "nodes": nodes[::-1], "finish_ts": 2}


def kineto(ids="Record function id", rank=0, iterations=1, pid=PID):
    """With `ids` None, the external ids are out of step, as in older PyTorch."""
    events = []

    def add(category, name, process, thread, start, duration, **arguments):
        events.append({"ph": "X", "cat": category, "name": name, "pid": process, "tid": thread,
                       "ts": start + 10000 * iteration, "dur": duration, "args": arguments})

    for iteration in range(iterations):
        for index, (name, tid, start, duration, _, kernels) in enumerate(OPERATORS):
            arguments = {"External id": 100 * iteration + index + 3,
                         "Sequence number": 100 * iteration + index}
            if ids:
                arguments[ids] = index + 1
            add("cpu_op" if "::" in name else "user_annotation", name, pid, pid + tid, start,
                duration, **arguments)
            for order, (kernel, stream, began, took) in enumerate(kernels):
                correlation = len(events) + 1
                add("cuda_runtime", "cudaLaunchKernel", pid, pid + tid, start + 10 + 10 * order, 5,
                    correlation=correlation)
                add("kernel", kernel, 0, stream, began, took, correlation=correlation,
                    stream=stream)
    group = {"pg_name": "0", "pg_desc": "default_pg", "ranks": [0, 1]}
    return {"distributedInfo": {"rank": rank, "world_size": 2, "pg_config": [group]},
            "baseTimeNanoseconds": 1711964646000000000, "traceEvents": events}


def load(path):
    with (gzip.open if path.suffix == ".gz" else open)(path) as stream:
        return json.load(stream)


def attribute(linked_node, key):
    return {a["name"]: a["value"] for a in linked_node.get("attrs", [])}.get(
        key, linked_node.get(key))


def varint(data, at):
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return value, at


def fields(message):
    at = 0
    while at < len(message):
        tag, at = varint(message, at)
        value, at = varint(message, at)
        if tag & 7 == 2:
            value, at = message[at:at + value], at + value
        yield tag >> 3, value


def chakra_messages(path):
    data, at, messages = path.read_bytes(), 0, []
    while at < len(data):
        length, at = varint(data, at)
        messages.append(data[at:at + length])
        at += length
    return messages


def chakra_nodes(path):
    """Each node as a dictionary of its fields and attributes."""
    keys = {1: "id", 2: "name", 3: "type", 4: "ctrl", 5: "data", 7: "us", 8: "in", 9: "out"}
    nodes = []
    for message in chakra_messages(path)[1:]:
        found = {"id": 0, "us": 0, "ctrl": [], "data": []}
        for number, value in fields(message):
            if number == 10:
                (_, key), (_, content) = fields(value)
                found[key.decode()] = content
            elif number in (4, 5):
                at = 0
                while at < len(value):
                    dependency, at = varint(value, at)
                    found[keys[number]].append(dependency)
            else:
                found[keys[number]] = value.decode() if number == 2 else value
        nodes.append(found)
    return nodes


def encode(*pairs):
    """A message from (field number, integer or bytes) pairs; number 0 has no tag."""
    def number(value):
        return bytes([value & 127 | 128]) + number(value >> 7) if value > 127 else bytes([value])

    def field(key, value):
        nested = isinstance(value, bytes)
        tag = number(key << 3 | 2 * nested) if key else b""
        return tag + (number(len(value)) + value if nested else number(value))

    return b"".join(field(key, value) for key, value in pairs)


def chakra_file(*nodes):
    """From nodes given as (id, type, microseconds, ids it waits for, attributes)."""
    messages = [encode((1, b"0.0.4"))]
    for number, kind, duration, waits_for, attributes in nodes:
        messages.append(encode(
            (1, number), (2, b"node %d" % number), (3, kind), (7, duration),
            *[(5, other) for other in waits_for],
            *[(10, encode((1, key.encode()), (9, value))) for key, value in attributes.items()]))
    return encode(*[(0, message) for message in messages])
