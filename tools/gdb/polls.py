"""Runs the commands that keep gdb from halting at polls."""

import gdb


def register(commands):
    for line in commands.replace("\\\n", "").splitlines():
        if line and not line.startswith("#"):
            gdb.execute("with language c -- " + line, to_string=True)
    catchpoint = int(gdb.convenience_variable("bpnum"))

    # Without the catchpoint, a real fault would end the program unseen.
    def on_deleted(breakpoint):
        if breakpoint.number == catchpoint:
            gdb.execute("handle SIGSEGV stop print", to_string=True)

    gdb.events.breakpoint_deleted.connect(on_deleted)
