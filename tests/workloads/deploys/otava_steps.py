"""Gives the series of the example `steps` to Apache Otava, and prints both tools' results as rows of a table."""

import json
import sys
from itertools import groupby

from otava.analysis import compute_change_points

*cases, last = map(json.loads, sys.stdin)
for case in cases:
    points, _ = compute_change_points(case["shares"], window_len=50, max_pvalue=0.001, min_magnitude=0.0)
    case["otava"] = [case["hours"][point.index] for point in points]
    case["ours"] = [row["hour"] for row in case["found"]]
    case["named"] = [row["hour"] for row in case["found"] if row["is_named"]]


def part_found(tries, tool, hours):
    return sum(any(abs(hour - case["hour"]) <= hours for hour in case[tool]) for case in tries) / len(tries)


for cores, of_size in groupby(cases, lambda case: case["cores"]):
    steps = {step: list(tries) for step, tries in groupby(of_size, lambda case: case["step"])}
    unchanged = steps.pop(0)
    cells = [f"{cores:g}"]
    for tool, hours in [("named", 1), ("named", 12), ("otava", 1), ("otava", 12)]:
        found = [step for step, tries in steps.items() if part_found(tries, tool, hours) >= 0.9]
        cells.append(f"{min(found):.0%}" if found else "none")
    cells.append(f"{part_found(steps[0.02], 'named', 1):.0%}")
    cells += [f"{sum(len(case[tool]) for case in unchanged) / len(unchanged):.2g}" for tool in ["ours", "otava"]]
    print("|", " | ".join(cells), "|")
months = last["unchanged_months"]
print(f"\nFindings in each of {len(months)} months of an unchanged host: {months}.")
