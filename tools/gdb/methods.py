"""Stand-ins for the operators that expressions such as `list->next->value` need. The real ones are
inlined away, and their barriers would change the heap."""

import gdb
import gdb.xmethod

from . import values


def item(container, position):
    kind = values.kind_of(container.type)
    if kind not in ("Array", "Vector", "String"):
        raise gdb.GdbError("Only an Array, a Vector or a String has elements.")
    if not 0 <= int(position) < int(container["size_"]):
        raise gdb.GdbError("The index is out of range.")
    if kind == "String":
        return (container.address + 1).cast(gdb.lookup_type("char").pointer())[position]
    array = values.target(container["items_"]) if kind == "Vector" else container
    return values.elements(array)[position]


_OF_REFERENCES = {
    "operator->": lambda this: values.target(this).address,
    "operator*": values.target,
    "operator[]": lambda this, position: item(values.target(this), position),
    "get": lambda this: this,
}
_OF_MAPS = {"size": lambda this: this["size_"], "empty": lambda this: this["size_"] == 0}
_OF_SEQUENCES = {**_OF_MAPS, "operator[]": item}
_METHODS = {
    **dict.fromkeys(("Ref", "Field", "Local", "Root", "Handle", "StackSlot"), _OF_REFERENCES),
    "AtomicField": {**_OF_REFERENCES, "load": _OF_REFERENCES["get"]},
    **dict.fromkeys(("Array", "Vector", "String"), _OF_SEQUENCES),
    **dict.fromkeys(("HashMap", "OrderedMap"), _OF_MAPS),
}


class Worker(gdb.xmethod.XMethodWorker):
    def __init__(self, name, method):
        self.name = name
        self.method = method

    def get_arg_types(self):
        return gdb.lookup_type("unsigned long") if self.name == "operator[]" else None

    def get_result_type(self, this, *arguments):
        return self(this, *arguments).type

    def __call__(self, this, *arguments):
        return self.method(this.dereference(), *arguments)


class Matcher(gdb.xmethod.XMethodMatcher):
    def __init__(self):
        super().__init__("tessera")

    def match(self, class_type, name):
        method = _METHODS.get(values.kind_of(class_type), {}).get(name)
        return method and Worker(name, method)


class ObjectOf(gdb.Function):
    """$tessera(REFERENCE) is a pointer to the object of any of Tessera's references, in C or C++."""

    def __init__(self):
        super().__init__("tessera")

    def invoke(self, value):
        if value.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
        if values.kind_of(value.type) not in values.WORD_OF:
            if value.type.strip_typedefs().code not in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR):
                raise gdb.GdbError("That is neither a reference nor a word.")
            value = values.reference(values.bits(value))
        return values.target(value).address


def register():
    gdb.xmethod.register_xmethod_matcher(None, Matcher())
    ObjectOf()
