"""Change a chapter's numbers, one at a time, and print what its cells then show.

    python -m tests.course.sweep [--full] [CHAPTER ...]

Each number that is named in capitals is set to zero, to half, to twice and to ten times as much.
`--full` also halves and doubles every keyword argument and default.
"""

import argparse
import ast
import faulthandler
import re
import sys
import time
import traceback

from tests.course.chapters import NOTEBOOKS, cells_of, run_cell

HANG = 90  # seconds for one cell, on a busy machine


def numbers_in(source, full):
    """Yield the name and the node of each number that a learner is invited to change."""
    tree = ast.parse(source)
    pairs = []
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Dict(keys, values)) if name.isupper():
                pairs += zip((f"{name}[{ast.unparse(k)}]" for k in keys), values, strict=True)
            case ast.Assign([ast.Name(name)], value) if name.isupper():
                pairs.append((name, value))
    for node in ast.walk(tree) if full else []:
        if isinstance(node, ast.keyword):
            pairs.append((node.arg, node.value))
        elif isinstance(node, ast.arguments):
            with_defaults = node.args[len(node.args) - len(node.defaults) :]
            pairs += zip((arg.arg for arg in with_defaults), node.defaults, strict=True)
    for name, node in pairs:
        if isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value:
            yield name, node


def variants(source, full):
    for name, node in numbers_in(source, full):
        half = node.value // 2 if isinstance(node.value, int) else node.value / 2
        values = [half, 2 * node.value] if half else [2 * node.value]
        for value in [0, *values, 10 * node.value] if name[0].isupper() else values:
            lines = source.split("\n")
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = (
                f"{line[: node.col_offset]}{value}{line[node.end_col_offset :]}"
            )
            yield f"{name} = {value}", "\n".join(lines)


def run_watched(source, names):
    faulthandler.dump_traceback_later(HANG, exit=True, file=sys.__stderr__)
    try:
        return run_cell(source, names)
    finally:
        faulthandler.cancel_dump_traceback_later()


def says_why(error, change):
    """Whether the number was refused in one line. A named number must be named there too."""
    if change[0].isupper():
        name = re.match(r"\w+", change)[0]
        return isinstance(error, AssertionError) and name in str(error) and "\n" not in str(error)
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    by_a_check = isinstance(error, ValueError) and raised_in != "<cell>" and "must be" in str(error)
    return by_a_check or (isinstance(error, AssertionError) and len(str(error).splitlines()) == 1)


def sweep(chapter, full):
    """Return how many changes were tried, and the ones that went wrong."""
    cells = [cell for cell in cells_of(chapter) if not cell.is_exercise]
    names, states = {"__name__": "__main__"}, []
    for cell in cells:
        states.append(dict(names))
        run_watched(cell.source, names)
    states.append(dict(names))

    tried, faults = 0, []
    for first, changed_cell in enumerate(cells):
        for change, source in variants(changed_cell.source, full):
            tried += 1
            print(f"\nChapter {chapter}, {change}", flush=True)
            names.clear()
            names.update(states[first])
            changed, began = set(), time.monotonic()
            try:
                for number, cell in enumerate(cells[first:], first):
                    if number == first or cell.needs & changed:
                        shown = run_watched(source if number == first else cell.source, names)
                        print("".join(f"    {s}\n" for s in shown.splitlines()[:8]), end="")
                        changed |= cell.binds
                    else:  # it would do as it did, so take its results from the first run
                        after = states[number + 1]
                        names.update({name: after[name] for name in cell.binds & after.keys()})
                        changed -= cell.binds
            except Exception as error:
                print(f"    {type(error).__name__}: {error}")
                if not says_why(error, change):
                    faults.append(f"Chapter {chapter}, {change}: {error!r}")
            print(f"    ({time.monotonic() - began:.1f} s)")
    return tried, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("chapters", nargs="*", type=int, default=range(len(NOTEBOOKS)))
    options = parser.parse_args()
    results = [sweep(chapter, options.full) for chapter in options.chapters]
    faults = [fault for _, found in results for fault in found]
    print(
        f"\n{sum(tried for tried, _ in results)} changes, {len(faults)} faults", *faults, sep="\n"
    )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
