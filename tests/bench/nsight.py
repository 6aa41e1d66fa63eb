"""Writes a SYNTHETIC Nsight Systems export of many kernels, each with its launch."""

import sqlite3
from pathlib import Path

KERNEL_TABLE, CALL_TABLE = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME"
NAMES = 200

# The columns of schema 2.9.1, the narrowest, with values for row i of a process p.
KERNEL_COLUMNS = {
    "start": "9000 * i + 7000", "end": "9000 * i + 15000", "deviceId": "p", "contextId": "1",
    "streamId": "7", "correlationId": "i + 1", "globalPid": "(1 << 48) + ((100 + p) << 24)",
    "demangledName": f"1 + i % {NAMES}", "shortName": "1", "mangledName": "1", "launchType": "1",
    "cacheConfig": "1", "registersPerThread": "168", "gridX": "132", "gridY": "1", "gridZ": "1",
    "blockX": "384", "blockY": "1", "blockZ": "1", "staticSharedMemory": "0",
    "dynamicSharedMemory": "231424", "localMemoryPerThread": "0", "localMemoryTotal": "138412032",
    "gridId": "i", "sharedMemoryExecuted": "233472", "graphNodeId": "NULL",
    "sharedMemoryLimitConfig": "0"}
CALL_COLUMNS = {
    "start": "9000 * i + 1000", "end": "9000 * i + 5000", "eventClass": "0",
    "globalTid": "(1 << 48) + ((100 + p) << 24) + 100 + p", "correlationId": "i + 1",
    "nameId": "0", "returnValue": "0", "callchainId": "NULL"}


def write(path: Path, ranks: int, kernels_each: int) -> None:
    """The ranks' rows alternate, which is the dearest order to take apart."""
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)")
    database.executemany("INSERT INTO StringIds VALUES (?, ?)", enumerate(
        ["cudaLaunchKernel_v7000", *(f"synthetic_gemm_{index}" for index in range(NAMES))]))
    database.execute("CREATE TABLE TARGET_INFO_SESSION_START_TIME AS "
                     "SELECT 1790000000000000000 AS utcEpochNs")
    for table, columns in ((KERNEL_TABLE, KERNEL_COLUMNS), (CALL_TABLE, CALL_COLUMNS)):
        database.execute(f"CREATE TABLE {table} ({' INTEGER, '.join(columns)} INTEGER)")
        database.execute(f"""
            WITH RECURSIVE numbers(n) AS
                (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {ranks * kernels_each})
            INSERT INTO {table} SELECT {', '.join(columns.values())}
            FROM (SELECT n / {ranks} AS i, n % {ranks} AS p FROM numbers)""")
    database.commit()
    database.close()
