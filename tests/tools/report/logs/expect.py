#!/usr/bin/env python3
"""Prints expected.json: the figures of each jdk*.log, by regular expressions and brute force."""
import json
import math
import pathlib
import re
from datetime import datetime


def stamp(line):
    if uptime := re.search(r"\[([\d.]+)s\]", line):
        return float(uptime[1])
    return datetime.strptime(line[1:29], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def figures(path):
    text = path.read_text()
    lines = text.splitlines()
    lengths = [float(ms) for ms in
               re.findall(r"\[gc(?:,phases)? *\] GC\(\d+\) (?:.: )?Pause .* ([\d.]+)ms\n", text)]
    # A full collection that starts before the young one has ended is part of the young one's time.
    for gc in re.findall(r"start *\] GC.* Pause Young.*\n.*start *\] (GC\(\d+\)) Pause Full", text):
        inner = float(re.search(re.escape(gc) + r" Pause Full.* ([\d.]+)ms", text)[1])
        lengths.remove(inner)
    lengths.sort()
    elapsed = stamp(lines[-1]) - stamp(lines[0])
    stalls = re.findall(r"Stall \(.*\) ([\d.]+)ms", text)
    stalls += re.findall(r"([1-9]\d*) of .*%\): <total>", text)
    reaching = [int(ns) / 1e6 for ns in re.findall(r"Reaching safepoint: (\d+)", text)]
    reaching += [float(s) * 1e3 for s in re.findall(r"threads took: ([\d.]+)", text)]
    result = {
        "pauses": len(lengths),
        "pause_total_ms": sum(lengths),
        "pause_max_ms": lengths[-1],
        "pause_p50_ms": lengths[math.ceil(len(lengths) / 2) - 1],
        "pause_p90_ms": lengths[math.ceil(len(lengths) * 9 / 10) - 1],
        "elapsed_s": elapsed,
        "throughput_percent": 100 - sum(lengths) / 10 / elapsed,
        "full_collections": len(re.findall(r"Pause Full.*->.*ms", text)),
        "evacuation_failures": len(re.findall("To-space exhausted|Evacuation Failure", text)),
        "stalls": len(stalls),
        "stall_total_ms": sum(map(float, stalls)),
        "safepoints": len(reaching),
        "time_to_safepoint_max_ms": max(reaching),
    }
    if re.search("parallel|g1|jdk(17|25)-serial", path.name):
        sizes = [(stamp(line), int(found[1]), int(found[2])) for line in lines
                 if (found := re.search(r"Pause .* (\d+)M->(\d+)M", line))]
        allocated = sum(max(0, new[1] - old[2]) for old, new in zip(sizes, sizes[1:]))
        result["allocation_mib_per_s"] = allocated / (sizes[-1][0] - sizes[0][0])
        promoted = 0
        for gc in re.findall(r"(GC\(\d+\)) Pause Young (?!\(Mixed).*ms", text):
            sizes_of_old = r" (?:Old regions|ParOldGen|Tenured): (\d+)(K?).*->(\d+)"
            if old := re.search(re.escape(gc) + sizes_of_old, text):  # G1's regions are 1 MiB here
                promoted += max(0, int(old[3]) - int(old[1])) / (1024 if old[2] else 1)
        result["promotion_mib_per_s"] = promoted / elapsed
    return {key: round(value, 3) for key, value in result.items()}


logs = sorted(pathlib.Path(__file__).parent.glob("jdk*.log"))
print("{\n" + ",\n".join(f'"{log.name}": {json.dumps(figures(log))}' for log in logs) + "\n}")
