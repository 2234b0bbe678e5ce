"""For gdb: stops its program $STOPS times, and writes the stack of each stop to ./gdb-stacks.

A line has a stack's addresses from the leaf, as their binaries' linker counts, and ends in `?` if gdb
left the program's code or gave up before the root.
"""

import os
import random
import signal
import threading
import time

import gdb


def load_biases():
    """(start, end, bias) of each mapping of code."""
    firsts, found = {}, []
    for line in open(f"/proc/{gdb.selected_inferior().pid}/maps"):
        addresses, rights, offset, _, _, *path = line.split()
        start, end = (int(address, 16) for address in addresses.split("-"))
        if path and int(offset, 16) == 0 and "r" in rights and path[0] not in firsts:
            is_fixed = path[0].startswith("/") and start < 1 << 32
            firsts[path[0]] = 0 if is_fixed else start
        if path and "x" in rights:
            found.append((start, end, firsts.get(path[0], start)))
    return found


def stack():
    biases, addresses, frame, is_interrupted = load_biases(), [], gdb.newest_frame(), True
    while frame:
        if frame.type() in (gdb.NORMAL_FRAME, gdb.SIGTRAMP_FRAME):
            is_trampoline = frame.type() == gdb.SIGTRAMP_FRAME
            address = frame.pc() - (0 if is_interrupted or is_trampoline else 1)
            bias = next((bias for start, end, bias in biases if start <= address < end), None)
            if bias is None:
                return addresses + ["?"]
            addresses.append(hex(address - bias))
            is_interrupted = is_trampoline
        last, frame = frame, frame.older()
    is_whole = last.unwind_stop_reason() == gdb.FRAME_UNWIND_OUTERMOST
    return addresses + ([] if is_whole else ["?"])


def is_running(thread):
    """Whether it was stopped outside a system call."""
    with open(f"/proc/{thread.ptid[0]}/task/{thread.ptid[1]}/syscall") as call:
        return call.read().startswith("-1")


def stop_once():
    pid = gdb.selected_inferior().pid
    timer = threading.Timer(random.uniform(0.004, 0.012), os.kill, [pid, signal.SIGINT])
    timer.start()
    gdb.execute("continue", to_string=True)
    timer.cancel()


for setting in ["pagination off", "confirm off", "backtrace past-main on", "backtrace past-entry on"]:
    gdb.execute(f"set {setting}")
gdb.execute("handle SIGPIPE nostop noprint pass", to_string=True)
random.seed(1)
stacks = []
while len(stacks) < int(os.environ["STOPS"]):
    if not gdb.selected_inferior().pid:
        gdb.execute("starti", to_string=True)
    stop_once()
    threads = gdb.selected_inferior().threads()
    for thread in [thread for thread in threads if is_running(thread)] or threads[:1]:
        thread.switch()
        # gdb has moved the program counter back to its own breakpoint in the dynamic linker.
        if gdb.newest_frame().name() != "_dl_debug_state":
            stacks.append(" ".join(stack()))
    # A wait of over a millisecond always has its stack taken.
    time.sleep(0.002)
# The stack of a wait may be taken as it ends.
if gdb.selected_inferior().pid:
    stop_once()
with open("gdb-stacks", "w") as file:
    file.write("\n".join(stacks))
