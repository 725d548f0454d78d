"""Runs a host in gdb, with nothing loaded but what gdb finds by itself.

The comments above each call of `look` are `// EXPRESSION => OUTPUT`. In OUTPUT, `@` stands for `@` and
an address, and `*` for anything. The host's polls must not stop it, and it ends with a
real fault, which must."""

import re

import gdb


def expectations(frame):
    place = frame.find_sal()
    with open(place.symtab.fullname()) as source:
        above = source.read().splitlines()[:place.line - 1]
    while above[-1].strip().startswith("// "):
        yield above.pop().strip()[3:].split(" => ")


def printed(expression):
    try:
        return gdb.execute("output " + expression, to_string=True)
    except gdb.error as error:
        return "error: %s" % error


def is_match(expected, actual):
    pattern = re.escape(expected).replace("@", "@0x[0-9a-f]+").replace(r"\*", ".*")
    return re.fullmatch(pattern, actual)


def check():
    for setting in ("may-call-functions off", "width 0", "print thread-events off", "print repeats 0"):
        gdb.execute("set " + setting)
    gdb.Breakpoint("look", internal=True).silent = True
    gdb.execute("run")
    right = wrong = 0
    while gdb.newest_frame().name().endswith("look"):
        caller = gdb.newest_frame().older()
        caller.select()
        for expression, expected in expectations(caller):
            actual = printed(expression)
            if is_match(expected, actual):
                right += 1
            else:
                wrong += 1
                print("%s\n  is        %s\n  should be %s" % (expression, actual, expected))
        gdb.execute("continue")
    assert gdb.newest_frame().name().endswith("real_fault"), "it stopped at something else"
    assert right > 0 and wrong == 0, "%d are wrong" % wrong

    gdb.execute("delete")
    stops = gdb.execute("info signals SIGSEGV", to_string=True).splitlines()[1].split()[1]
    assert stops == "Yes", "with the catchpoint deleted, no fault would stop the program"
    print("\nAll %d are right" % right)


check()
