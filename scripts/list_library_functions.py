"""Prints src/sim/libraries/functions.h: list_library_functions.py FOLDER...

Each folder is the `nvidia` of a Python environment, whose wheels have the libraries' headers.
"""

import re
import sys
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Library:
    name: str
    prefix: str
    headers: tuple[str, ...]
    not_supported: int
    # What a stand-in makes, and so what the real library must not be given.
    made_up: str


LIBRARIES = (
    Library("cuBLAS", "cublas", ("cublas_api.h", "cublasLt.h"), 15, r"cublas(Lt)?Handle_t"),
    Library("cuDNN", "cudnn", ("cudnn_*.h",), 3000, r"(Handle|Descriptor)_t"),
    Library("cuFFT", "cufft", ("cufft.h", "cufftXt.h"), 16, r"cufftHandle"),
    Library("cuRAND", "curand", ("curand.h",), 102, r"curandGenerator_t"),
    Library("cuSOLVER", "cusolverDn", ("cusolverDn.h",), 9, r"(Handle|Params|Info)_t"),
    Library("cuSPARSE", "cusparse", ("cusparse.h",), 10, r"(Handle|Descr|Info|Plan)_t"),
    Library("cuSPARSELt", "cusparseLt", ("cusparseLt.h",), 10, r"cusparseLt\w+_t"),
)
# These ignore their handle, and only the real library knows the answer.
LEFT_TO_THE_LIBRARY = ("cublasGetVersion_v2",)
TYPES = "SDCZ"

COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
DECLARATION = re.compile(r"\b(cu\w+)\s*\(([^()]*)\)\s*;")


def functions_of(library: Library, folders: Iterable[Path]) -> dict[str, list[str]]:
    """Each function that takes something made up, with its parameters."""
    functions = {}
    for folder in folders:
        for header in (path for name in library.headers for path in folder.glob(f"*/*/{name}")):
            for name, parameters in DECLARATION.findall(COMMENT.sub("", header.read_text())):
                if re.search(library.made_up, parameters) and name not in LEFT_TO_THE_LIBRARY:
                    functions[name] = [" ".join(each.split()) for each in parameters.split(",")]
    return functions


def entries_for(prefix: str, names: set[str]) -> list[str]:
    routines = {name[len(prefix) + 1 :] for name in names}
    typed = {each for each in routines if {f"{prefix}{letter}{each}" for letter in TYPES} <= names}
    others = names - {f"{prefix}{letter}{each}" for each in typed for letter in TYPES}
    return [f"EACH({prefix},{each})" for each in sorted(typed)] + [
        f"ONE({name})" for name in sorted(others)
    ]


def main(folders: list[Path]) -> None:
    print("/* Made by scripts/list_library_functions.py, for unmodelled.c. */")
    print("/* clang-format off */")
    for library in LIBRARIES:
        names = set(functions_of(library, folders))
        if not names:
            sys.exit(f"No folder has the headers of {library.name}.")
        print(f'\n#define LIBRARY "{library.name}"\n#define NOT_SUPPORTED {library.not_supported}')
        print(textwrap.fill(" ".join(entries_for(library.prefix, names)), 100))
        print("#undef LIBRARY\n#undef NOT_SUPPORTED")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]] or sys.exit(__doc__))
