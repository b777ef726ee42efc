"""Every view and export of a recording gives the same cost for each stack, function and line.

The truth is the chains that were written, as llvm-symbolizer describes their addresses. Each reader
below turns one view back into costs.
"""
import gzip
import html
import json
import os
import re
import shutil
from collections import Counter, defaultdict, namedtuple

import pytest

from support import named
from support.exports import data_of, export, folded, rows
from support.programs import backtrail, need, run
from support.reports import report

Frame = namedtuple("Frame", "name path line")
COUNTS = {"a": 3, "b": 7, "stir in a": 2, "stir in b": 5, "library": 11, "vendor": 13, "helper": 4,
          "cold": 6, "hot": 8}
LABELS = {("work", "a/util.c"): "work (a/util.c)", ("work", "b/util.c"): "work (b/util.c)",
          ("helper", "own/main.c"): "helper (program)",
          ("helper", "vendor/library.c"): "helper (libvendor.so)"}


def period_of(name):
    return 100 * (1 + list(COUNTS).index(name))


def frame(name, path, line):
    """Without what tells namesakes apart: here the path does."""
    name = re.sub(r"_\[i\]$| \(.*\)$|\.cold$", "", name)
    return Frame(name, os.path.normpath(path), int(line))


def tail(path):
    return "/".join(path.split("/")[-2:])


def label(one):
    return LABELS.get((one.name, tail(one.path)), one.name)


def describe(binary, address):
    answer = run(need("llvm-symbolizer-19"), "-i", "--output-style=JSON", "--obj", binary.path,
                 hex(address)).stdout
    return [frame(each["FunctionName"], each["FileName"], each["Line"])
            for each in json.loads(answer)[0]["Symbol"]]


def summed(pairs):
    sums = Counter()
    for key, period in pairs:
        sums[key] += period
    return +sums


@pytest.fixture(scope="module")
def recorded(namesakes, tmp_path_factory):
    """The recording, and its periods by stack, innermost first."""
    path = namesakes.record(COUNTS, tmp_path_factory.mktemp("agreement") / "perf.data", period_of)
    stacks = {name: tuple(one for depth, (binary, address) in enumerate(chain)
                          for one in describe(binary, address - (depth > 0)))
              for name, chain in namesakes.chains().items() if name in COUNTS}
    return path, {stacks[name]: count * period_of(name) for name, count in COUNTS.items()}


@pytest.fixture(params=["all", "mine", "filtered", "mine filtered"])
def case(request, recorded, namesakes):
    """The options, and the stacks that they leave."""
    path, truth = recorded
    shutil.copy(path, "perf.data")
    options, stacks = [], list(truth.items())
    if "mine" in request.param:
        options += ["--mine", namesakes.own]
        stacks = [(stack[next(i for i, one in enumerate(stack) if "/own/" in one.path):], period)
                  for stack, period in stacks]
    if "filtered" in request.param:
        options += ["-S", "work@b/util.c,stir,helper,check"]
        stacks = [(stack, period) for stack, period in stacks
                  if stack[0].name in ("stir", "helper", "check")
                  or label(stack[0]) == "work (b/util.c)"]
    return options, summed(stacks)


def placed(text):
    return frame(*re.fullmatch(r"(.*) (\S+):(\d+)(?:_\[i\]| \(inlined\))?", text).groups())


def stacks_of_report(options):
    text = backtrail("report", "--stdio", "-q", "--no-children", "-s", "sym", "-t", "\t", "-g",
                     "folded,0,callee,srcline,period", "--full-source-path", *options).stdout
    return summed((tuple(map(placed, chain.split("\t"))), int(period))
                  for period, chain in re.findall(r"^(\d+) (.*)", text, re.M))


def stacks_of_folded(options):
    return summed((tuple(map(placed, stack.split(";")[:0:-1])), period)
                  for stack, period in folded("--lines", "--full-source-path", *options).items())


def stacks_of_script(options):
    text = backtrail("script", "-F", "period,ip,sym,srcline", "--full-source-path", *options).stdout
    return summed((tuple(frame(*parts) for parts in
                         re.findall(r"\t +\w+ (\S+)\n  (\S+):(\d+)", sample)),
                   int(sample.split()[0])) for sample in text.strip().split("\n\n"))


def stacks_of_firefox(options):
    (thread,) = json.loads(export("firefox", *options))["threads"]
    stacks, frames, functions = thread["stackTable"], thread["frameTable"], thread["funcTable"]

    def spell(stack):
        if stack is None:
            return ()
        number = stacks["frame"][stack]
        name, path = (thread["stringArray"][functions[column][frames["func"][number]]]
                      for column in ("name", "fileName"))
        return frame(name, path, frames["line"][number]), *spell(stacks["prefix"][stack])
    return summed((spell(stack), round(weight * 1e6)) for stack, weight in
                  zip(thread["samples"]["stack"], thread["samples"]["weight"]))


def take_number(data):
    size = next(i for i, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[:size])), data[size:]


def packed_numbers(data):
    while data:
        number, data = take_number(data)
        yield number


def protobuf_fields(data):
    fields = defaultdict(list)
    while data:
        key, data = take_number(data)
        value, data = take_number(data)
        if key & 7 == 2:
            value, data = data[:value], data[value:]
        fields[key >> 3].append(value)
    return fields


def stacks_of_pprof(options):
    profile = protobuf_fields(gzip.decompress(export("pprof", *options, binary=True)))
    texts = [text.decode() for text in profile[6]]
    functions = {each[1][0]: (texts[each[2][0]], texts[each[4][0]])
                 for each in map(protobuf_fields, profile[5])}
    locations = {each[1][0]: [frame(*functions[line[1][0]], line[2][0])
                              for line in map(protobuf_fields, each[4])]
                 for each in map(protobuf_fields, profile[4])}
    return summed((tuple(one for number in packed_numbers(each[1][0]) for one in locations[number]),
                   list(packed_numbers(each[2][0]))[1])
                  for each in map(protobuf_fields, profile[2]))


@pytest.mark.parametrize("read", [stacks_of_report, stacks_of_folded, stacks_of_script,
                                  stacks_of_firefox, stacks_of_pprof])
def test_stacks(case, read):
    options, truth = case
    assert read(options) == truth


def test_rows_have_the_stacks_and_the_sampled_line(case):
    options, truth = case
    assert summed(((frame(row["function"], row["path"], row["line"]),
                    tuple(zip(row["stack"], row["stack_files"], row["stack_lines"]))),
                   row["period"]) for row in rows(*options)) == summed(
        ((stack[0], tuple((name, os.path.basename(path), line) for name, path, line in stack)),
         period) for stack, period in truth.items())


def functions_of_report(options):
    return summed((row["Symbol"][4:].removesuffix(" (inlined)"), int(row["Period"])) for row in
                  report("--no-children", "-g", "none", "-F", "period,sym", *options))


def functions_of_folded(options):
    return summed((stack.split(";")[-1].removesuffix("_[i]"), period)
                  for stack, period in folded(*options).items())


def functions_of_page(options):
    data = json.loads(data_of(*options))
    return summed((data["texts"][entry["name"]], entry["self"]) for entry in data["entries"])


def functions_of_flame_graph(options):
    data = json.loads(data_of(*options))
    flame = data["flame"]
    return summed((data["texts"][flame["names"][name]], own) for name, own in
                  zip(flame["callersFirst"]["name"], flame["callersFirst"]["self"]) if own)


def diff_rows(table, options):
    return json.loads(backtrail("diff", "--json", *options, "perf.data", "perf.data").stdout)[table]


def functions_of_diff(options):
    def name(row):
        place = row["new"].get("file") or row["function"] == "helper" and row["new"]["object"]
        return row["function"] + (f" ({place})" if place else "")
    return summed((name(row), row["new"]["period"]) for row in diff_rows("functions", options))


@pytest.mark.parametrize("read", [functions_of_report, functions_of_folded, functions_of_page,
                                  functions_of_flame_graph, functions_of_diff])
def test_functions(case, read):
    options, truth = case
    assert read(options) == summed((label(stack[0]), period) for stack, period in truth.items())


def test_costs_with_callees(recorded):
    path, truth = recorded
    shutil.copy(path, "perf.data")
    expected = summed((name, period) for stack, period in truth.items()
                      for name in set(map(label, stack)))
    whole = sum(truth.values())
    assert {row["Symbol"][4:].removesuffix(" (inlined)"): row["Children"]
            for row in report("-s", "sym", "-g", "none")} == {
        name: f"{100 * period / whole:.2f}%" for name, period in expected.items()}
    data = json.loads(data_of())
    assert {data["texts"][each["name"]]: each["total"] for each in data["entries"]} == expected
    assert functions_of_diff(["--children"]) == expected
    boxes = re.findall(r"<title>(.*?)(?: \(inlined\))?\n\S+ period (\d+)", export("svg"))
    assert summed((html.unescape(name), int(period)) for name, period in boxes) == {
        "all": whole, "program": whole, **expected}


def test_lines(case):
    options, truth = case
    expected = summed((stack[0][1:], period) for stack, period in truth.items())
    options = ["--full-source-path", *options]
    found = report("--no-children", "-g", "none", "-F", "period,srcline", *options)
    assert summed((frame("", *row["Source:Line"].split(":"))[1:], int(row["Period"]))
                  for row in found) == expected
    assert summed((frame("", row["new"]["file"], row["new"]["line"])[1:], row["new"]["period"])
                  for row in diff_rows("lines", options)) == expected


def test_the_callgrind_export_has_each_line(case):
    options, truth = case
    paths, found, path, is_call = {}, Counter(), None, False
    for row in export("callgrind", *options).splitlines():
        if named_file := re.fullmatch(r"(c?)f[lie]=\((\d+)\) ?(.*)", row):
            paths.setdefault(named_file[2], named_file[3])
            path = path if named_file[1] else paths[named_file[2]]
        elif row.startswith("0x") and not is_call:
            found[frame("", path, row.split()[1])[1:]] += int(row.split()[2])
        is_call = row.startswith("calls=")
    assert found == summed((stack[0][1:], period) for stack, period in truth.items())


@pytest.mark.parametrize("case", ["all", "mine"], indirect=True)
def test_annotations_have_each_line_with_what_is_inlined_there(case):
    options, truth = case
    expected = summed((next(one for one in stack if one.name not in ("stir", "vendor_inline")),
                       period) for stack, period in truth.items())
    text = backtrail("annotate", "--show-total-period", *options).stdout
    sheets = re.findall(r"^# (.*) in \S+: .*\n# (\S+)\n((?:.+\n)+)", text, re.M)
    assert summed((frame(name, path, line), int(period)) for name, path, body in sheets for
                  period, line in re.findall(r"^ +[\d.]+% +(\d+) +(\d+)", body, re.M)) == expected
    data = json.loads(data_of(*options))
    assert summed((frame(data["texts"][each["name"]], data["files"][line["file"]]["path"],
                         line["line"]), line["self"])
                  for each in data["annotations"] for line in each["lines"]
                  if data["texts"][each["name"]] not in ("stir", "vendor_inline")) == expected


def test_two_inputs_are_their_sum_in_every_view(recorded, namesakes):
    path, truth = recorded
    namesakes.record({"a": 9}, "other.data", period_of)
    both = ["-i", path, "-i", "other.data"]
    expected = {stack: period + 9 * period_of("a") * (label(stack[0]) == "work (a/util.c)")
                for stack, period in truth.items()}
    for read in (stacks_of_report, stacks_of_folded, stacks_of_pprof):
        assert read(both) == expected
    assert "(14 samples)" in backtrail("annotate", *both, "work@a/util.c").stdout
    assert json.loads(backtrail("doctor", "--json", *both).stdout)["samples"] == (
        sum(COUNTS.values()) + 9)
    assert named.chains_by("comm", *both).keys() == {"program"}


@pytest.mark.parametrize("command", ["script", "flow", "archive", "evlist", "buildid-list"])
def test_a_second_input_is_never_dropped(recorded, command):
    result = backtrail(command, "-i", recorded[0], "-i", recorded[0], check=False)
    assert result.returncode == 1 and "one recording" in result.stderr
