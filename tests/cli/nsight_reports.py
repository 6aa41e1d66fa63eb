"""Writes SYNTHETIC Nsight Systems exports, with the tables and columns that real ones have."""

import json
import re
import sqlite3
import struct
from decimal import Decimal

SCHEMA = """
CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, contextId, streamId, correlationId,
    globalPid, demangledName, gridX);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, correlationId, globalPid,
    bytes, copyKind);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid, textId, jsonText, binaryData);
CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES (schemaId, name, offset);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value);
CREATE TABLE META_DATA_CAPTURE (name, value);
"""
START_NS = 1_790_000_000_000_000_000
PAYLOAD_NAMES = ("NCCL communicator ID", "Message size [bytes]", "Peer rank")
PAYLOAD_SCHEMA = 0x1000009


def thread_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


class Report:
    """Times are nanoseconds from the report's start."""

    def __init__(self, path, start_ns=START_NS, command=("python",), host="node", page_bytes=4096,
                 **environment):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.strings = path, {}
        self.database = sqlite3.connect(path)
        self.database.executescript(f"PRAGMA page_size = {page_bytes}; PRAGMA synchronous = OFF;"
                                    + SCHEMA)
        self.add("TARGET_INFO_SESSION_START_TIME", start_ns)
        self.add("TARGET_INFO_SYSTEM_ENV", "Hostname", host)
        self.add("TARGET_INFO_SYSTEM_ENV", "DeviceEnvironment",
                 ";".join(f"{name}={value}" for name, value in environment.items()))
        for name, value in environment.items():
            self.add("META_DATA_CAPTURE", "PROCESS_0:ENVIRONMENT_VARIABLE", f'{name}="{value}"')
        for index, word in enumerate(command):
            self.add("META_DATA_CAPTURE",
                     f"PROCESS_0:ARGUMENT_{index - 1}" if index else "PROCESS_0:COMMAND", word)
        for name, offset in zip(PAYLOAD_NAMES, (None, 8, 16)):
            self.add("NVTX_PAYLOAD_SCHEMA_ENTRIES", PAYLOAD_SCHEMA, name, offset)

    def add(self, table, *values):
        self.database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings)
            self.add("StringIds", self.strings[text], text)
        return self.strings[text]

    def kernel(self, name, start, end, pid=1, device=0, stream=7, correlation=None):
        self.add("CUPTI_ACTIVITY_KIND_KERNEL", start, end, device, 1, stream, correlation,
                 thread_id(pid), self.string(name), 132)

    def call(self, name, start, end, pid=1, tid=1, correlation=None):
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start, end, thread_id(pid, tid), correlation,
                 self.string(f"{name}_v7000"))

    def range(self, name, start, end, pid=1, tid=1, kind=59):
        self.add("NVTX_EVENTS", start, end, kind, name, thread_id(pid, tid), None, None, None)

    def nccl(self, name, start, end, payload, pid=1, tid=1, binary=False):
        """A payload is the communicator, the bytes and the peer."""
        blob = struct.pack("<6Qi4x", 1, PAYLOAD_SCHEMA, 24, 32, *payload)
        text = json.dumps(dict(zip(PAYLOAD_NAMES, payload)))
        self.add("NVTX_EVENTS", start, end, 59, None, thread_id(pid, tid), self.string(name),
                 *((None, blob) if binary else (text, None)))

    def close(self):
        self.database.commit()
        self.database.close()
        return self.path


def smallest(path):
    """A report with one row of each kind, on the smallest pages."""
    report = Report(path, command=["torchrun", "--node-rank", "1"], page_bytes=512, RANK=0)
    for pid in (1, 2):
        report.range("AddBackward0, seq = 3, op_id = 4", 1, 90, pid)
        report.nccl("ncclSend", 5, 9, (7, 64, 1), pid, binary=pid == 1)
        report.call("cudaLaunchKernel", 10, 20, pid, correlation=1)
        report.kernel("ncclDevKernel_SendRecv", 30, 80, pid, correlation=1)
    return report.close()


def kineto_rows(path, pid, origin_ns=0):
    """The spans of a Kineto trace as calls of a report's methods, as emit_nvtx would name them."""
    trace = json.loads(path.read_text(), parse_float=Decimal)
    for index, event in enumerate(trace["traceEvents"]):
        if event["ph"] != "X" or event["cat"] == "gpu_user_annotation":
            continue
        name, args, tid = event["name"], event["args"], event["tid"]
        start = int(event["ts"] * 1000) + trace["baseTimeNanoseconds"] - origin_ns
        times = (start, start + int(event["dur"] * 1000))
        if event["cat"] == "kernel":
            yield "kernel", (name, *times, pid, args["device"], tid, args["correlation"])
        elif event["cat"] == "cuda_runtime":
            yield "call", (name, *times, pid, tid, args.get("correlation"))
        else:
            sequence = f", seq = {index}" if re.match("aten::", name) else ""
            yield "range", (f"{name}{sequence}, op_id = {index}", *times, pid, tid)
