"""Tessera's types as gdb sees them: what each is called, and the word that a reference holds."""

import re

import gdb

from . import heap

_SCOPE = re.compile(r"\btessera::(v1::)?((fast|checked)_(page|flag)_\w+::)?")


def short(name):
    """A type's name without Tessera's namespaces, or those that have no name."""
    name = re.sub(r"(\(anonymous namespace\)|\{anonymous\})::", "", name)
    return re.sub(r"(?<=>) (?=>)", "", _SCOPE.sub("", name))


def without_arguments(name):
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name


def kind_of(value_type):
    """Such as "Ref", "HashMap::Entry", "tessera_slot" or "tessera_root*". None if it is not ours."""
    while value_type.code == gdb.TYPE_CODE_TYPEDEF:
        if value_type.name == "tessera_ref":
            return "tessera_ref"
        value_type = value_type.target()
    if value_type.code == gdb.TYPE_CODE_PTR:
        if value_type == _stand_in():
            return "tessera_ref"
        tag = value_type.target().strip_typedefs().tag or ""
        return tag + "*" if tag.startswith("tessera_") else None
    tag = value_type.tag or ""
    if tag.startswith("tessera::v1::"):
        return short(without_arguments(tag))
    return tag if tag.startswith("tessera_") else None


def _stand_in():
    """A type that every program has and none uses, for those that have no tessera_ref."""
    return gdb.lookup_type("void").const().volatile().pointer().pointer().pointer()


def reference(word):
    """A value that prints as whatever `word` refers to."""
    return gdb.Value(word.to_bytes(heap.WORD, "little"), lookup("tessera_ref") or _stand_in())


_types = {}


def forget_types(_event=None):
    _types.clear()


def _spellings(name):
    name = name.replace("{anonymous}", "(anonymous namespace)")
    yield from (name, "struct " + name)
    # Clang leaves inline namespaces out of the names that it gives the heap.
    for variant in ("fast_page", "checked_page", "fast_flag", "checked_flag"):
        full = re.sub(r"\btessera::(?=[A-Z])", "tessera::v1::%s_all::" % variant, name)
        if full != name:
            yield full


def lookup(name):
    """The type that the program's debugging information has by that name, or None."""
    if name not in _types:
        _types[name] = None
        for each in _spellings(name):
            try:
                _types[name] = gdb.lookup_type(each)
                break
            except gdb.error:
                continue
    return _types[name]


def bits(value):
    return int(value) % 2**64


def _slot(address):
    return heap.word(address) if address else 0


WORD_OF = {
    "Ref": lambda value: bits(value["word_"]["word_"]),
    "Field": lambda value: bits(value["word_"]),
    "AtomicField": lambda value: bits(value["word_"]),
    "StackSlot": lambda value: bits(value["word_"]),
    "Local": lambda value: _slot(bits(value["slot_"])),
    "Root": lambda value: _slot(bits(value["slot_"])),
    # The top bits of one that is being watched count the watches.
    "Handle": lambda value: _slot(bits(value["bits_"]) % 2**47),
    "tessera_ref": bits,
    "tessera_slot": lambda value: bits(value["word"]),
    "tessera_root*": lambda value: _slot(bits(value)),
}


def argument(value, position=0):
    return value.type.strip_typedefs().template_argument(position).strip_typedefs()


def declared_target(value):
    """The T of a Ref<T>, and whether it is tagged. T is None where any object may be there."""
    if "<" not in (value.type.strip_typedefs().tag or ""):
        return None, True
    target = argument(value)
    is_tagged = kind_of(target) == "Tagged"
    if is_tagged:
        # It may be only declared, and then its name is all that there is.
        target = lookup(target.tag[target.tag.index("<") + 1:-1].strip())
    if target is not None and kind_of(target) in ("Any", "DynamicObject"):
        target = None
    return target, is_tagged


def type_of(found, declared=None):
    """An object's own type if the program describes it, and otherwise the declared one."""
    own = lookup(found.type.name)
    if own is not None:
        own = own.strip_typedefs()
        # A type that was defined at run time may share no more than its name with a struct.
        padding = found.type.fixed_bytes - heap.WORD - own.sizeof
        if own.sizeof != 0 and 0 <= padding < heap.WORD:
            return own
    return declared


def target(value):
    """What a reference refers to, as a value of its declared type where it has one."""
    try:
        found = heap.find(WORD_OF[kind_of(value.type)](value))
    except heap.Lost as why:
        raise gdb.GdbError("The reference leads nowhere: %s." % why) from None
    if found is None:
        raise gdb.GdbError("The reference has no object.")
    target_type = type_of(found, declared_target(value)[0])
    return found.as_value(target_type or gdb.lookup_type("char"))


def elements(array):
    """A pointer to the first element of an Array."""
    return (array.address + 1).cast(argument(array).pointer())
