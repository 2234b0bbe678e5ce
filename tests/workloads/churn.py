"""For MILLISECONDS, makes functions, runs each briefly, and frees it. `made_N` only ever calls `mark_K`
with K = N % 7, so any other pair has a wrong name. Secrets take the place of what is freed."""

import gc
import sys
import time

marks = {}
for k in range(7):
    exec(f"def mark_{k}(rounds):\n    for _ in range(rounds): pass", marks)

end, number = time.monotonic() + int(sys.argv[1]) / 1000, 1000000
while time.monotonic() < end:
    number += 1
    names = dict(marks)
    # Some run for long enough to have their names read.
    source = f"def made_{number}():\n    mark_{number % 7}({400000 if number % 64 == 0 else 4000})"
    exec(compile(source, f"file_{number}.py", "exec"), names)
    names[f"made_{number}"]()
    names.clear()
    secrets = [f"SECRET{number}"[: 12 + at % 4].ljust(12 + at % 4, "x") for at in range(20)]
    if number % 50 == 0:
        gc.collect(1)
