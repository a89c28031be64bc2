"""Plays both jaxlib and a plug-in, for what no tested release of JAX does: CASE PLUGIN [ARGUMENT].

Its structs are pypjrt's, which are generated from PJRT's own header.
"""

import ctypes
import json
import sys

from pypjrt._abi import pjrt_0_114 as abi

FUNCTION = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
HEAD_WORDS = abi.VTABLE_OFFSET // 8
MIB = 1 << 20
kept = []


def address_of(data):
    kept.append(data)
    return ctypes.addressof(data)


def make_table(answers, major=0, minor=114, entries=None):
    """An entry without an answer succeeds, and says nothing."""
    entries = entries or len(abi.SLOT)
    table = (ctypes.c_uint64 * (HEAD_WORDS + entries))()
    table[0], table[4] = ctypes.sizeof(table), minor << 32 | major

    def entry(name):
        struct, answer = getattr(abi, f"{name}_Args"), answers.get(name[len("PJRT_") :])
        return FUNCTION(lambda address: answer and answer(struct.from_address(address)))

    for name, place in abi.SLOT.items():
        if place < entries:
            kept.append(entry(name))
            table[HEAD_WORDS + place] = ctypes.cast(kept[-1], ctypes.c_void_p).value
    return address_of(table)


def load(plugin, table):
    """Returns the table that jaxlib would get."""
    library = ctypes.CDLL(plugin)
    ctypes.c_void_p.in_dll(library, "table").value = table
    library.GetPjrtApi.restype = ctypes.c_void_p
    return library.GetPjrtApi()


def fill(struct, **fields):
    """Every field that these cases set is a word, or begins one."""
    for name, value in fields.items():
        at = ctypes.addressof(struct) + getattr(type(struct), name).offset
        ctypes.c_uint64.from_address(at).value = value


def call(table, name, **fields):
    struct = getattr(abi, f"PJRT_{name}_Args")()
    fill(struct, struct_size=ctypes.sizeof(struct), **fields)
    entry = table + abi.VTABLE_OFFSET + 8 * abi.SLOT[f"PJRT_{name}"]
    return FUNCTION(ctypes.c_void_p.from_address(entry).value)(ctypes.addressof(struct))


def take_from_driver(size):
    driver = ctypes.CDLL("libcuda.so.1")
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    return driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size * MIB))


def offer(plugin, **version):
    table = make_table({}, **version)
    print("left alone" if load(plugin, table) == table else "replaced")
    take_from_driver(100)


def refuse(plugin, message, entry="LoadedExecutable_Execute"):
    """As releases did whose steps returned their error at once."""
    error, device, text = 8, 16, message.encode()

    def one(kind, value):
        return address_of((kind * 1)(value))

    def text_at(data):
        return address_of(ctypes.create_string_buffer(data))

    devices = {"addressable_devices": one(ctypes.c_uint64, device), "num_addressable_devices": 1}
    answers = {
        entry: lambda _: error,
        "Error_Message": lambda s: fill(s, message=text_at(text), message_size=len(text)),
        "Client_Create": lambda s: fill(s, client=24),
        "Client_AddressableDevices": lambda s: fill(s, **devices),
        "LoadedExecutable_AddressableDevices": lambda s: fill(s, **devices),
        "LoadedExecutable_GetExecutable": lambda s: fill(s, executable=32),
        "Executable_Name": lambda s: fill(
            s, executable_name=text_at(b"jit_f"), executable_name_size=5
        ),
        "Executable_OutputElementTypes": lambda s: fill(
            s, output_types=one(ctypes.c_int, abi.PJRT_Buffer_Type_F32), num_output_types=1
        ),
        "Executable_OutputDimensions": lambda s: fill(
            s,
            num_outputs=1,
            dims=one(ctypes.c_int64, 2_500_000_001),
            dim_sizes=one(ctypes.c_size_t, 1),
        ),
    }
    table = load(plugin, make_table(answers, minor=70, entries=abi.SLOT["PJRT_Client_DmaMap"]))
    take_from_driver(100)
    call(table, "Client_Create")
    fields = {"executable": 40, "num_devices": 1} if entry.endswith("Execute") else {}
    print("passed on" if call(table, entry, **fields) == error else "changed")


def layouts(_):
    structs = {name: getattr(abi, f"{name}_Args") for name in abi.SLOT} | {
        "option": abi.PJRT_NamedValue
    }
    offsets = {
        name: {field[0]: getattr(struct, field[0]).offset for field in struct._fields_}
        for name, struct in structs.items()
    }
    types = {
        k.rpartition("_")[2]: v for k, v in vars(abi).items() if k.startswith("PJRT_Buffer_Type_")
    }
    print(
        json.dumps(
            {"places": abi.SLOT, "start": abi.VTABLE_OFFSET, "offsets": offsets, "types": types}
        )
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2], **json.loads(sys.argv[3]))
