#!/usr/bin/env python3
"""Shares memory between Tenon and NumPy (2.1 or later) or PyTorch, both ways, through DLPack."""
import argparse
import ctypes
import importlib.util
from ctypes import c_char_p, c_double, c_int, c_uint, c_void_p, py_object
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("library", help="the path of libtenon.so")
parser.add_argument("peer", choices=["numpy", "torch"])
arguments = parser.parse_args()
tenon = ctypes.CDLL(arguments.library)
if not importlib.util.find_spec(arguments.peer):
    parser.error(f"{arguments.peer} is not installed for this Python")
peer = importlib.import_module(arguments.peer)

# A capsule carries a pointer. Whoever takes the tensor out of it says so by changing its name.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def declare(function: Any, result: Any, *parameters: Any) -> Any:
    function.restype, function.argtypes = result, parameters
    return function


new_capsule = declare(ctypes.pythonapi.PyCapsule_New, py_object, c_void_p, c_char_p, c_void_p)
has_name = declare(ctypes.pythonapi.PyCapsule_IsValid, c_int, py_object, c_char_p)
pointer_in = declare(ctypes.pythonapi.PyCapsule_GetPointer, c_void_p, py_object, c_char_p)
rename = declare(ctypes.pythonapi.PyCapsule_SetName, c_int, py_object, c_char_p)
declare(tenon.tn_from_dlpack, c_void_p, c_void_p)
declare(tenon.tn_to_dlpack, c_void_p, c_void_p, c_uint)
declare(tenon.tn_num, c_void_p, c_double)
declare(tenon.tn_square, c_void_p, c_void_p)
declare(tenon.tn_assign_add, c_int, c_void_p, c_void_p)
declare(tenon.tn_release, None, c_void_p)
declare(tenon.tn_error_message, c_char_p)
declare(tenon.tn_live_bytes, ctypes.c_size_t)


def checked(result: Any) -> Any:
    if not result:
        raise RuntimeError(tenon.tn_error_message().decode())
    return result


def take(capsule: object) -> "Tensor":
    tensor = Tensor(tenon.tn_from_dlpack(pointer_in(capsule, FRESH)))
    rename(capsule, USED)  # only now: after a failure, the capsule still frees its tensor
    return tensor


def from_dlpack(array: Any) -> "Tensor":
    return take(array.__dlpack__(max_version=(1, 0)))


class Tensor:
    """Owns a handle, and any export of it that no library has taken."""

    def __init__(self, handle: int | None) -> None:
        self.handle = handle
        self.capsules: list[object] = []
        checked(handle)

    def __del__(self) -> None:
        for capsule in self.capsules:
            if has_name(capsule, FRESH):
                take(capsule)
        tenon.tn_release(self.handle)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU

    def __dlpack__(self, max_version: Any = None, copy: Any = None, **_: Any) -> object:
        if not max_version or max_version[0] < 1 or copy:
            raise BufferError("Tenon exports only DLPack 1.x, and shares its memory")
        self.capsules.append(new_capsule(checked(tenon.tn_to_dlpack(self.handle, 0)), FRESH, None))
        return self.capsules[-1]

    def square(self) -> "Tensor":
        return Tensor(tenon.tn_square(self.handle))

    def add_in_place(self, value: float) -> None:
        number = Tensor(tenon.tn_num(value))
        checked(tenon.tn_assign_add(self.handle, number.handle) == 0)


def main() -> None:
    theirs = peer.arange(6, dtype=peer.float32).reshape(2, 3)
    column = from_dlpack(theirs[:, 1])
    column.add_in_place(10)
    print("Tenon adds 10 to a column of theirs:", theirs.tolist())
    theirs[0, 1] = 3
    ours = column.square()
    view = peer.from_dlpack(ours)
    print("They set its top to 3, and Tenon squares it:", view.tolist())
    view[1] = 0
    ours.add_in_place(1)
    print("They clear the second square, and Tenon adds 1:", view.tolist())

    del ours, column
    print("Tenon keeps", tenon.tn_live_bytes(), "bytes for their view")
    del view
    print("and", tenon.tn_live_bytes(), "once that is gone")

    if arguments.peer == "numpy":  # PyTorch has no read-only tensors
        theirs.flags.writeable = False
        try:
            from_dlpack(theirs).add_in_place(1)
        except RuntimeError as error:
            print("Tenon refuses to write:", error)


main()
