"""The programs of flow_cases.cpp."""
import re

from support import traces
from support.programs import FIXTURES, backtrail

SOURCE = (FIXTURES / "flow_cases.cpp").read_text().splitlines()


def at(text):
    """The place of the one line that holds `text`."""
    number, = [number for number, line in enumerate(SOURCE, 1) if text in line]
    return f"flow_cases.cpp:{number}"


def record(build, *arguments, flags=("-O2",), options=()):
    traces.record(build("flow_cases.cpp", "-g", "-w", *flags), *arguments, options=options,
                  check=False)


def flow(*options, check=True):
    return backtrail("flow", *options, check=check).stdout


def calls(text):
    """Each call of a tree as "outer;inner", with how often it is made."""
    found, around = {}, []
    for line in text.splitlines():
        indent, rest = re.match(r"([ │]*)(.*)", line).groups()
        if not rest or rest[0] in "#-…":
            continue
        del around[len(indent) // 2:]
        repeats = re.search(r"× ([\d,]+)$", rest)
        times = int(repeats[1].replace(",", "")) if repeats else 1
        path, outer_times = around[-1] if around else ("", 1)
        if rest[0] != "×":
            path = f"{path};{rest.split()[0]}".lstrip(";")
            found[path] = found.get(path, 0) + times * outer_times
        around.append((path, times * outer_times))
    return found
