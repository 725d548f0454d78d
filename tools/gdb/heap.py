"""Finds objects by reading the program's memory, with no need of the library's debugging
information. runtime/api/debugger.hpp has the records that this starts from."""

import collections
import struct

import gdb

WORD = 8
IMMEDIATE = 0xFFFF_0000_0000_0007
YOUNG, OLD = 0, 1
LAST_FILLER = 2


def read(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def unpack(form, address):
    return struct.unpack(form, read(address, struct.calcsize(form)))


def word(address):
    return unpack("Q", address)[0]


def words(address, count):
    return unpack("%dQ" % count, address)


def vector(address, element_bytes=WORD):
    """The start and the length of a std::vector."""
    begin, end = words(address, 2)
    return begin, (end - begin) // element_bytes


def string_view(address):
    # Standard libraries differ in which comes first.
    size, data = sorted(words(address, 2))
    return read(data, size).decode(errors="replace")


Index = collections.namedtuple(
    "Index", "heaps type_table type_bytes fixed_bytes element_bytes details name slots element_slots")

_index_addresses = {}  # By inferior.


def forget_addresses(_event=None):
    _index_addresses.clear()


def index():
    """None if the program has no such symbol."""
    inferior = gdb.selected_inferior().num
    if inferior not in _index_addresses:
        try:
            _index_addresses[inferior] = int(gdb.parse_and_eval("&tessera_debugger_v1"))
        except gdb.error:
            _index_addresses[inferior] = None
    address = _index_addresses[inferior]
    return address and Index(*words(address, len(Index._fields)))


class Type:
    """An entry of the table of types."""

    def __init__(self, header):
        at = index()
        self.number = (header & 0xFFFF_FFFF) >> 12
        entry = word(at.type_table) + self.number * at.type_bytes
        self.fixed_bytes = word(entry + at.fixed_bytes)
        if not self.fixed_bytes:
            raise gdb.MemoryError("no such type")
        self.element_bytes = unpack("I", entry + at.element_bytes)[0]
        details = word(entry + at.details)
        self.name = string_view(details + at.name)
        self.slots = self._span(details + at.slots)
        self.element_slots = self._span(details + at.element_slots)

    @staticmethod
    def _span(address):
        return words(*words(address, 2))


class Object:
    """`address` is what the program would know it by, and `at` is where it can be read."""

    def __init__(self, address, at):
        self.address = address
        self.at = at
        self.type = Type(word(at))

    def word(self, offset):
        """The offset is from the end of the header."""
        return word(self.at + WORD + offset)

    def as_value(self, value_type, offset=0):
        return gdb.Value(self.at + WORD + offset).cast(value_type.pointer()).dereference()


class Lost(Exception):
    """A reference leads to no object. Its text says why."""


class Heap:
    def __init__(self, record):
        fields = words(record, 14)
        (self.next, self.runtime, self.max_bytes, self._collector, self.base, self.offset_mask,
         self.region_shift, self._colours) = fields[:8]
        self._off_colour, self._has_stale, self._moves = fields[8:10], fields[10:12], fields[12:]
        self.view_bytes = self.offset_mask + 1

    def collector(self):
        return string_view(self._collector)

    def contains(self, address):
        return address & ~(0xF * self.view_bytes | self.offset_mask) == self.base

    def find(self, reference):
        address = self._heal(reference)
        found = self._read(address)
        # In the middle of a pause, the old copy's header may lead to the new.
        return found if isinstance(found, Object) else self._read(found)

    def _read(self, address):
        """An Object, or the address that it was forwarded to. A core dump has each region in only
        one view, and ThreadSanitizer's heap has only the plain one."""
        plain = self.base | address & self.offset_mask
        for at in [address, plain] + [plain | self.view_bytes << colour for colour in range(4)]:
            try:
                header = word(at)
                if header & 1 and self.contains(header):
                    return header - 1
                found = Object(address, at)
            except gdb.MemoryError:
                continue
            if found.type.number > LAST_FILLER:
                return found
        raise Lost("no object")

    def _good_bit(self, generation):
        return self.view_bytes << unpack("2B", self._colours)[generation]

    def _good(self, offset, generation):
        present = self.base | self._good_bit(generation) | offset
        other = present ^ 3 * self.view_bytes << 2 * generation
        return other if self._is_off_colour(other, generation) else present

    def _is_off_colour(self, address, generation):
        """As AddressSet::contains."""
        entries, size = vector(self._off_colour[generation])
        home = address * 0x9E37_79B9_7F4A_7C15 % 2**64 >> 32
        for step in range(size):
            entry = word(entries + (home + step) % size * WORD)
            if entry in (0, address):
                return entry == address
        return False

    def _heal(self, reference):
        """As Relocator::resolve, except that an object which has yet to move stays put."""
        colour = reference & 0xF * self.view_bytes
        generation = YOUNG if colour & 3 * self.view_bytes else OLD
        if colour in (0, self._good_bit(generation)) or self._is_off_colour(reference, generation):
            return reference
        if not self._has_stale[generation] or not unpack("?", self._has_stale[generation])[0]:
            raise Lost("stale")
        offset = reference & self.offset_mask
        move = word(vector(self._moves[generation])[0] + (offset >> self.region_shift) * WORD)
        if not move:
            return self._good(offset, generation)
        is_promoted = unpack("B", move + 4)[0] == 1
        if is_promoted:
            return self._good(offset, OLD)
        entry = forwarding_entry(word(move + WORD), offset)
        return self._good(entry & ~IMMEDIATE, entry >> 1 & 1) if entry else reference


def forwarding_entry(table, offset):
    """As Forwarding::find. Zero for an object that has not been copied."""
    granule_bytes, block_bytes = 16, 512
    block, within = divmod(offset - word(table), block_bytes)
    blocks, count = vector(table + WORD)
    starts, before = unpack("2I", blocks + block * WORD) if 0 <= block < count else (0, 0)
    bit = 1 << within // granule_bytes
    if not starts & bit:
        raise Lost("stale")
    return word(vector(table + 4 * WORD)[0] + (before + bin(starts & bit - 1).count("1")) * WORD)


def heaps():
    at = index()
    record = at.heaps if at else 0
    while record:
        heap = Heap(record)
        yield heap
        record = heap.next


def find(reference):
    """The object, or None for a word that is in no heap. Raises Lost."""
    if reference & IMMEDIATE:
        return None
    return next((heap.find(reference) for heap in heaps() if heap.contains(reference)), None)


WeakEntry = collections.namedtuple("WeakEntry", "key value")


def weak_entry(address):
    """Both words are zero once it has been cleared."""
    if not address:
        return WeakEntry(0, 0)
    _owner, key, value, _cleanup, _kind, is_cleared = unpack("4QB?", address)
    return WeakEntry(key, value) if key and not is_cleared else WeakEntry(0, 0)
