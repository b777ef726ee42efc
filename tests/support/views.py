"""The program and the recordings that the tests of source views share."""
from .perfdata import CALLCHAIN, PLAIN, Branch, Event, Recording, branch_event
from .programs import FIXTURES
from .reports import line_of

SHAPES = FIXTURES / "views_shapes.c"
HEADER = FIXTURES / "views_shapes.h"
NAMES = FIXTURES / "views_names.cpp"


def at(marker):
    return line_of(SHAPES, marker)


def store(binary, function, constant):
    return next(i.address for i in binary.instructions(function) if f"${constant:#x}," in i.operands)


def record_shapes(binary, *other_events):
    """100 samples. In work: 10 on its own line, 20 in middle, 30 in inner and 25 in the rare store.
    In main: 15 in inner. Those of the rare store come through recursion, on a second thread."""
    recording = Recording(Event(fields=PLAIN | CALLCHAIN), *other_events)
    program = recording.load(binary)
    recording.fork(100, 101)
    recording.comm("worker", tid=101)

    def returns(*functions):
        return [program[binary.call(caller, callee).end]
                for callee, caller in zip(functions, functions[1:])]

    direct = returns("work", "main")
    for count, function, constant, callers in [
            (10, "work", 0x111, direct), (20, "work", 0x222, direct), (30, "work", 0x333, direct),
            (15, "main", 0x333, []),
            (10, "work", 0x555, returns("work", *["recurse"] * 3, "main")),
            (15, "work", 0x555, returns("work", *["recurse"] * 5, "main"))]:
        ip = program[store(binary, function, constant)]
        for _ in range(count):
            recording.sample(ip, [ip, *callers], tid=100 + (constant == 0x555))
    return recording, program


def record_branches(binary):
    """Of 40 samples, all jump into the loop's test and back to its body. Then 10 skip the rare
    store, 4 of them mispredicted, and 30 run through it. For GCC's -O0."""
    recording = Recording(branch_event(CALLCHAIN))
    program = recording.load(binary)
    enter, skip, loop = [i for i in binary.instructions("work") if i.mnemonic.startswith("j")]
    call = binary.call("main", "work")

    def taken(instruction, predicted=True, cycles=1):
        return Branch(program[instruction.address], program[instruction.target], predicted, cycles)

    ip = program[store(binary, "work", 0x222)]
    for index in range(40):
        skipped = [taken(skip, index >= 4, 7)] if index < 10 else [taken(loop)]
        recording.sample(ip, [ip, program[call.end]],
                         [*skipped, taken(loop), taken(enter), taken(call, cycles=3)])
    return recording, skip
