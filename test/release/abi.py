"""Prints the binary interface of a build, one fact to a line, or holds the build to a record.

Usage: abi.py BUILD [RECORD]. Every line of the record must still be true; new ones may appear.
"""
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

Node = dict[str, Any]

HEADERS = "".join(f'#include "{path}"\n' for path in sorted(Path("include").rglob("*.h")))
CLANG = ["clang", "-std=c11", "-Iinclude", "-I.", "-x", "c", "-"]
PUBLIC = re.compile("tn_|TN_|DL|kDL")
# Only the library makes these, so they may grow at the end.
GROWING = {"tn_backward_call", "tn_profile_row"}
# These leave nothing in a program that the library relies on.
FREE_MACROS = re.compile(r"TN_(VERSION|BEGIN_API|END_API|\w+_)\b")


def output_of(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def declaration(node: Node) -> str:
    return f"{node['type']['qualType']} {node.get('name', '')}".replace("* ", "*").strip()


def functions(unit: Node, build: Path) -> Iterator[str]:
    """Each prototype, with the library that exports it. Names show a swap of two like arguments."""
    homes = {}
    for library in build.glob("libtenon*.so"):
        soname = re.findall(r"soname: \[(.*)\]", output_of(["readelf", "-d", str(library)]))[0]
        for name in output_of(["nm", "-Dj", "--defined-only", str(library)]).split():
            homes[name] = soname
    for node in children(unit, "FunctionDecl"):
        if PUBLIC.match(node["name"]):
            arguments = [declaration(argument) for argument in children(node, "ParmVarDecl")]
            arguments += ["..."] * node.get("variadic", False)
            result = node["type"]["qualType"].split("(")[0].strip()
            home = homes.get(node["name"], "no library")
            yield f"function {node['name']}({', '.join(arguments)}) -> {result}, in {home}"


def measures(unit: Node) -> Iterator[tuple[str, str]]:
    """Facts that end in a number, each with the C expression for that number."""
    for enum in children(unit, "EnumDecl"):
        for constant in children(enum, "EnumConstantDecl"):
            if PUBLIC.match(constant["name"]):
                yield f"constant {constant['name']} =", constant["name"]
    bodies = {node["id"]: node for node in unit["inner"]
              if node["kind"] == "EnumDecl" or node.get("completeDefinition")}
    for alias in children(unit, "TypedefDecl"):
        name, body = alias["name"], bodies.get(alias["inner"][0].get("ownedTagDecl", {}).get("id"))
        if not PUBLIC.match(name) or not body:
            continue
        yield f"type {name} has alignment", f"_Alignof({name})"
        if name not in GROWING:
            yield f"type {name} has size", f"sizeof({name})"
        for field in children(body, "FieldDecl"):
            if field["name"] != "reserved":
                offset = f"offsetof({name}, {field['name']})"
                yield f"type {name} has {declaration(field)} at", offset


def evaluated(facts: Iterator[tuple[str, str]]) -> list[str]:
    lines = "".join(f'printf("{text} %lld\\n", (long long){value});\n' for text, value in facts)
    program = f"{HEADERS}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        output_of([*CLANG, "-o", f"{folder}/measure"], program)
        return output_of([f"{folder}/measure"]).splitlines()


def aliases(unit: Node) -> Iterator[str]:
    for node in children(unit, "TypedefDecl"):
        if PUBLIC.match(node["name"]):
            yield f"type {node['name']} is {node['type']['qualType']}"


def macros() -> Iterator[str]:
    for line in output_of([*CLANG, "-E", "-dM"], HEADERS).splitlines():
        definition = line.removeprefix("#define ").strip()
        if PUBLIC.match(definition) and not FREE_MACROS.match(definition):
            yield f"macro {definition}"


def interface(build: Path) -> list[str]:
    unit = json.loads(output_of([*CLANG, "-fsyntax-only", "-Xclang", "-ast-dump=json"], HEADERS))
    return sorted({*functions(unit, build), *evaluated(measures(unit)), *aliases(unit), *macros()})


def check(facts: list[str], record: list[str]) -> int:
    broken, added = sorted(set(record) - set(facts)), sorted(set(facts) - set(record))
    if not broken:
        print(f"abi: all {len(record)} recorded facts hold, and {len(added)} are new")
        return 0
    print("abi: recorded (-) and now (+):", *(f"- {fact}" for fact in broken),
          *(f"+ {fact}" for fact in added), sep="\n")
    return 1


if __name__ == "__main__":
    found = interface(Path(sys.argv[1]))
    if len(sys.argv) > 2:
        sys.exit(check(found, Path(sys.argv[2]).read_text().splitlines()))
    print(*found, sep="\n")
