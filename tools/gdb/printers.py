"""The pretty-printers. Each type has a function that returns a View of a value."""

import itertools
import json
import struct

import gdb
import gdb.printing

from . import heap, values
from .values import bits, reference


class Depth(gdb.Parameter):
    """How many references in a row Tessera's printers follow."""

    set_doc = "Set how many references in a row Tessera's printers follow."
    show_doc = "Show how many references in a row Tessera's printers follow."

    def __init__(self):
        super().__init__("print tessera-depth", gdb.COMMAND_DATA, gdb.PARAM_ZUINTEGER)
        self.value = 2
        self.followed = 0

    def restart(self, _event):
        self.followed = 0


DEPTH = Depth()


class View:
    """A printer, as gdb defines one. `parts` returns the children, each with a name."""

    def __init__(self, summary, parts=tuple, hint=None):
        self.summary = summary
        self.parts = parts
        self.hint = hint

    def to_string(self):
        return self.summary

    def display_hint(self):
        return self.hint

    def children(self):
        try:
            yield from self.parts()
        except (gdb.error, gdb.GdbError, heap.Lost) as why:
            yield "error", str(why)


def sequence(summary, items):
    return View(summary, lambda: (("[%d]" % at, item) for at, item in enumerate(items())), "array")


def mapping(summary, pairs):
    flat = sequence(summary, lambda: itertools.chain.from_iterable(pairs()))
    return View(summary, flat.parts, "map")


def quoted(address, size):
    shown = min(size, gdb.parameter("print elements") or size)
    text = heap.read(address, shown).decode(errors="replace")
    return json.dumps(text, ensure_ascii=gdb.host_charset() != "UTF-8") + "..." * (shown < size)


# References


def immediate(word):
    signed = struct.unpack("q", struct.pack("Q", word))[0]
    top = word >> 48
    if word & 1 and top in (0, 0xFFFF):
        return "%d" % (signed >> 1)
    # Only the program knows which of these it means.
    readings = ["integer %d" % (signed >> 1)] * (word & 1)
    if 1 <= top <= 0xFFF1:
        readings.append("boxed %r" % struct.unpack("d", struct.pack("Q", word - 2**48)))
    return "immediate %#x" % word + (" (%s)" % " or ".join(readings) if readings else "")


def follow(word, declared=None, is_tagged=True):
    if word == 0:
        return View("null")
    if word & heap.IMMEDIATE and is_tagged:
        return View(immediate(word))
    try:
        found = heap.find(word)
    except heap.Lost as why:
        return View("%#x (%s)" % (word, why))
    if found is None:
        return View("%#x (outside the heap)" % word)
    view = object_view(found, declared)

    def parts():
        # gdb prints each child before it asks for the next.
        if DEPTH.followed >= DEPTH.value:
            return
        DEPTH.followed += 1
        try:
            yield from view.parts()
        finally:
            DEPTH.followed = max(0, DEPTH.followed - 1)

    return View("%s @%#x" % (view.summary, found.address), parts, view.hint)


def reference_view(value):
    kind = values.kind_of(value.type)
    word = values.WORD_OF[kind](value)
    is_checked = kind == "Ref" and value.type.sizeof > heap.WORD
    if is_checked and bits(value["word_"]["good_at_"]) == 2**64 - 1:
        return View("%#x (stale)" % word)
    return follow(word, *values.declared_target(value))


def members(value):
    for field in value.type.strip_typedefs().fields():
        if field.is_base_class:
            yield from members(value[field])
        elif hasattr(field, "bitpos") and not field.artificial:
            yield field.name or "", value[field]


def lists_fields(value_type):
    """Whether it is a managed type, whose static `fields` would only be noise."""
    value_type = value_type.strip_typedefs()
    return value_type.code == gdb.TYPE_CODE_STRUCT and any(
        field.name == "fields" and values.kind_of(field.type) == "detail::FieldList"
        for field in value_type.fields())


def object_view(found, declared):
    name = values.short(found.type.name)
    own = values.type_of(found, declared)
    if own is None:
        return untyped_view(found, name)
    value = found.as_value(own)
    kind = values.kind_of(own)
    if kind in VIEWS:
        return VIEWS[kind](value)
    if own.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return View(name, lambda: [("value", value)])
    return View(name, lambda: itertools.chain(members(value), tail_parts(found)))


# Objects whose types the program's debugging information lacks, as all do that the C API makes


def tail_parts(found):
    layout = found.type
    if not layout.element_bytes:
        return
    start, length = layout.fixed_bytes - heap.WORD, found.word(0)
    if layout.element_bytes == 1:
        shown = min(length, gdb.parameter("print elements") or length)
        if shown:
            yield "tail", found.as_value(gdb.lookup_type("char").array(shown - 1), start)
        return
    for at in range(length):
        begin = start + at * layout.element_bytes
        if layout.element_slots:
            for offset in range(0, layout.element_bytes, heap.WORD):
                name = "[%d]" % at + ("+%d" % offset if offset else "")
                yield name, plain_or_slot(found, begin + offset, offset in layout.element_slots)
        else:
            yield "[%d]" % at, found.as_value(unsigned(layout.element_bytes), begin)


def unsigned(size):
    name = {2: "unsigned short", 4: "unsigned int", 8: "unsigned long"}.get(size)
    return gdb.lookup_type(name) if name else gdb.lookup_type("unsigned char").array(size - 1)


def plain_or_slot(found, offset, is_slot):
    return reference(found.word(offset)) if is_slot else found.as_value(unsigned(8), offset)


def records(table):
    """The words of each element of the array that a slot holds."""
    found = heap.find(table)
    for at in range(found.word(0) if found else 0):
        size = found.type.element_bytes
        yield heap.words(found.at + 2 * heap.WORD + at * size, size // heap.WORD)


def untyped_view(found, name):
    kind = values.without_arguments(name)
    if kind == "String":
        return View(quoted(found.at + 2 * heap.WORD, found.word(0)))
    if kind in ("Weak", "Soft", "Ephemeron"):
        return referrer(kind, found.word(0))
    if kind == "WeakMap":
        return weak_map(found.word(0))
    if kind == "InternTable":
        return intern_table(found.word(0))
    if kind in ("Vector", "HashMap"):
        table = heap.find(found.word(0))
        shape = table and (table.type.element_bytes, table.type.element_slots)
        if kind == "Vector" and shape in (None, (8, (0,))):
            size = found.word(8)
            items = lambda: (reference(item) for item, in records(found.word(0)))
            return sequence("Vector of %d" % size, lambda: itertools.islice(items(), size))
        if kind == "HashMap" and shape in (None, (24, (0, 16))):
            return mapping("HashMap of %d" % (found.word(24) % 2**32), lambda: (
                (reference(key), reference(value))
                for key, tag, value in records(found.word(0)) if tag % 2**32))

    def parts():
        for offset in range(0, found.type.fixed_bytes - heap.WORD, heap.WORD):
            label = "length" if offset == 0 and found.type.element_bytes else "+%d" % offset
            yield label, plain_or_slot(found, offset, offset + heap.WORD in found.type.slots)
        yield from tail_parts(found)

    return View(name, parts)


# Containers


def string(value):
    return View(quoted(bits(value.address) + heap.WORD, int(value["size_"])))


def array(value):
    size, first = int(value["size_"]), values.elements(value)
    if first.type.target().name == "char":
        return View("Array of %d, %s" % (size, quoted(bits(first), size)))
    return sequence("Array of %d" % size, lambda: (first[at] for at in range(size)))


def vector(value):
    size = int(value["size_"])

    def items():
        first = size and values.elements(values.target(value["items_"]))
        return (first[at] for at in range(size))

    return sequence("Vector of %d" % size, items)


def hash_map(value):
    def pairs():
        if not int(value["size_"]):
            return
        table = values.target(value["table_"])
        first = values.elements(table)
        for at in range(int(table["size_"])):
            if int(first[at]["tag_"]):
                yield first[at]["key_"], first[at]["value"]

    return mapping("HashMap of %d" % int(value["size_"]), pairs)


def ordered_map(value):
    def below(link, height):
        if not bits(link["word_"]):
            return
        if height == 0:
            raise heap.Lost("the tree has a cycle")
        node = values.target(link)
        children = node["children_"].address.cast(link.type.pointer())
        yield from below(children[0], height - 1)
        yield node["key_"], node["value"]
        yield from below(children[1], height - 1)

    tallest = 64  # No balanced tree that fits in a heap is taller.
    return mapping("OrderedMap of %d" % int(value["size_"]),
                   lambda: below(value["tree_"]["root_"], tallest))


def entry(value):
    return View("Entry", lambda: [("key", value["key_"]), ("value", value["value"])])


def hash_map_iterator(value):
    return entry(value["entry_"].dereference()) if bits(value["entry_"]) else View("end")


def ordered_map_iterator(value):
    link = value["entry_"]
    return entry(values.target(link)) if values.WORD_OF["Ref"](link) else View("end")


def weak_map(table):
    def pairs():
        for ephemeron, _tag in records(table):
            key, held = heap.weak_entry(ephemeron and heap.find(ephemeron).word(0))
            if key:
                yield reference(key), reference(held)

    return mapping("WeakMap", pairs)


def intern_table(table):
    keys = lambda: (heap.weak_entry(weak and heap.find(weak).word(0)).key for weak, _ in records(table))
    return sequence("InternTable", lambda: (reference(key) for key in keys() if key))


def referrer(kind, address):
    key, held = heap.weak_entry(address)
    if not key:
        return View("%s (cleared)" % kind)
    parts = [("key", key), ("value", held)] if kind == "Ephemeron" else [("object", key)]
    return View(kind, lambda: [(name, reference(word)) for name, word in parts])


def variant(tag, is_object, payload):
    held = ("object", reference(payload)) if is_object else ("plain", gdb.Value(payload))
    return View("Variant with tag %d" % (tag % 2**32), lambda: [held])


def stored_variant(first, second):
    return variant(first >> 1, False, second) if first & 1 else variant(second, True, first)


# The rest


def pointer_in(unique_ptr):
    return heap.word(bits(unique_ptr.address))


def native(value):
    held = gdb.Value(pointer_in(value["value_"])).cast(values.argument(value).pointer())
    return View("Native", lambda: [("value", held.dereference())])


def pin(address):
    root, _count, data, size = heap.words(address, 4)
    return View("Pin of %d bytes at %#x" % (size, data) if root else "Pin of nothing")


def heap_view(runtime):
    for each in heap.heaps():
        if each.runtime == runtime:
            return View("Heap of %d MiB under %s" % (each.max_bytes >> 20, each.collector()))
    return View("Heap (not open)")


def mutator(block):
    top, limit = heap.words(block, 2)
    return View("Mutator with %d bytes in its buffer" % max(0, limit - top))


def mutex(address):
    is_locked, _count, owner = heap.unpack("3i", address)
    return View("Mutex held by LWP %d" % owner if is_locked else "Mutex (free)")


def native_memory(address):
    runtime, size = heap.words(address, 2)
    return View("NativeMemory of %d bytes" % (size if runtime else 0))


def dynamic_type(address):
    layout = heap.Type(heap.word(address + heap.WORD))
    tail = " and %d for each element" % layout.element_bytes if layout.element_bytes else ""
    return View("type %s of %d bytes%s" % (layout.name, layout.fixed_bytes - heap.WORD, tail))


def dynamic_object(value):
    found = heap.find(bits(value.address) - heap.WORD)
    return found and object_view(found, None)


def in_place(view):
    return lambda value: value.address and view(bits(value.address))


def handle(view):
    """For a pointer of the C API."""

    def of(value):
        if not bits(value):
            return None
        return View("%#x <%s>" % (bits(value), view(bits(value)).summary))

    return of


def named(name):
    """For a type that has nothing to show but that it is there."""
    return lambda _value: View(name)


def holding(name, has_any):
    return lambda value: View(name if has_any(value) else name + " (empty)")


def of_referrer(kind):
    return lambda value: referrer(kind, bits(value["entry_"]))


VIEWS = {
    **dict.fromkeys(values.WORD_OF, reference_view),
    "String": string,
    "Array": array,
    "Vector": vector,
    "HashMap": hash_map,
    "HashMap::Entry": entry,
    "HashMap::Iterator": hash_map_iterator,
    "HashedText": lambda value: View(json.dumps(heap.string_view(bits(value["text_"].address)))),
    "OrderedMap": ordered_map,
    "OrderedMap::Entry": entry,
    "OrderedMap::Iterator": ordered_map_iterator,
    "WeakMap": lambda value: weak_map(bits(value["table_"]["word_"])),
    "InternTable": lambda value: intern_table(bits(value["table_"]["word_"])),
    **{kind: of_referrer(kind) for kind in ("Weak", "Soft", "Ephemeron")},
    "Variant": lambda value: stored_variant(bits(value["first_"]["word_"]), bits(value["second_"])),
    "DynamicObject": dynamic_object,
    "DynamicType": in_place(dynamic_type),
    "Native": native,
    "NativeMemory": in_place(native_memory),
    "Pin": in_place(pin),
    "Heap": lambda value: heap_view(bits(value["runtime_"])),
    "Heap::Subscription": holding("Subscription", lambda value: bits(value["runtime_"])),
    **dict.fromkeys(("Mutator", "detail::Enter", "detail::Borrowed"),
                    lambda value: mutator(bits(value["entry_"]["block"]))),
    "Mutex": in_place(mutex),
    "Lock": lambda value: View("Lock of %#x" % bits(value["mutex_"].referenced_value().address)),
    "FiberStack": holding("FiberStack", lambda value: pointer_in(value["ranges_"])),
    **{name: named(name) for name in ("ConditionVariable", "NoMove", "RootCallback", "CounterScope")},
    "OutOfMemory": lambda value: View("OutOfMemory %s" % json.dumps(
        value["message_"].address.cast(gdb.lookup_type("char").pointer()).string())),
    "tessera_variant": lambda value: variant(
        int(value["tag"]), bool(value["is_object"]), bits(value["payload"])),
    "tessera_variant_slot": lambda value: stored_variant(
        bits(value["first"]["word"]), bits(value["second"])),
    "tessera_heap*": handle(lambda address: heap_view(heap.word(address))),
    "tessera_mutator*": handle(mutator),
    "tessera_type*": handle(dynamic_type),
    "tessera_pin*": handle(pin),
    "tessera_mutex*": handle(mutex),
    "tessera_native_memory*": handle(native_memory),
}


class Printers(gdb.printing.PrettyPrinter):
    def __init__(self):
        super().__init__("tessera")

    def __call__(self, value):
        # What cannot be read, as before a variable is initialised, gdb prints in its own way.
        try:
            if value.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
                return None
            view = VIEWS.get(values.kind_of(value.type))
            if view is None and lists_fields(value.type):
                return View(None, lambda: members(value))
            return view and view(value) or None
        except (gdb.error, gdb.GdbError, heap.Lost, TypeError, OverflowError, MemoryError):
            return None


def register():
    gdb.printing.register_pretty_printer(None, Printers())
    gdb.events.stop.connect(DEPTH.restart)
    for event in (gdb.events.new_objfile, gdb.events.clear_objfiles):
        event.connect(values.forget_types)
    for event in (gdb.events.new_objfile, gdb.events.clear_objfiles, gdb.events.cont):
        event.connect(heap.forget_addresses)
