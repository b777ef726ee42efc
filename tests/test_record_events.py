"""What `backtrail record` asks of the kernel. perf 7.3 gives the expected attributes."""
import os
import re
from pathlib import Path

import pytest

from support.programs import need, run
from support.recorder import calls, fake_kernel, record, script, symbols

CPUS = sorted(int(path.name[3:]) for path in Path("/sys/devices/system/cpu").glob("cpu[0-9]*"))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def sampling_attrs(log):
    """The attributes in the output of -vv that take samples, without repeats."""
    attrs = []
    for block in re.findall(r"^perf_event_attr:\n((?:  .*\n)+)", log, re.MULTILINE):
        fields = dict(re.findall(r"  (\{.*\}|\w+) +(\S+)", block))
        attr = {name: value for name, value in fields.items() if name != "size" and value != "0"}
        is_dummy = (attr.get("type"), attr.get("config")) == ("1", "0x9")
        if "sample_type" in attr and not is_dummy and attr not in attrs:
            attrs.append(attr)
    return attrs


def machine(build, kind, **pmus):
    """An environment whose sysfs has the given PMUs, each as (type, cpus)."""
    files = {f"devices/system/cpu/{name}": Path("/sys/devices/system/cpu", name).read_text()
             for name in ("online", "present", "possible")}
    files["bus/event_source/devices/software/type"] = "1"
    for name, (number, cpus) in pmus.items():
        described = {"type": number, "format/event": "config:0-7,32-35", "caps/branches": 32,
                     "format/umask": "config:8-15", "format/inv": "config:23",
                     "format/ldlat": "config1:0-15", "events/loads": "event=0xcd,umask=0x1,ldlat=3"}
        if cpus is not None:
            described["cpus"] = cpus
        files |= {f"bus/event_source/devices/{name}/{key}": text for key, text in described.items()}
    for path, text in files.items():
        Path("sys", path).parent.mkdir(parents=True, exist_ok=True)
        Path("sys", path).write_text(f"{text}\n")
    # A model without event tables: perf would check the real CPU's against these PMUs, and print
    # its complaints amid the attributes.
    return dict(fake_kernel(build, kind), SYSFS_PATH=os.path.abspath("sys"),
                PERF_CPUID="GenuineIntel-0-0-0")


def opened():
    """Each request to the kernel, as (type, config, pid, cpu)."""
    rows = [line.split() for line in Path("opened").read_text().splitlines()]
    return [(int(kind), int(config, 16), int(pid), int(cpu)) for kind, config, pid, cpu in rows]


@pytest.mark.parametrize("flags", [
    "",
    "-b",
    "-e branches:u -c 1 -d",
    "-e cycles:u -j any,u",
    "-e cycles:pp -j any_call,any_ret,u,save_type --call-graph fp -c 100003",
    "-e instructions:k -j any,k -F 999",
    "-e cycles:u --call-graph lbr",
    "-e cycles --call-graph dwarf,4099",
    "-e branch-misses:ppp --call-graph fp,20 -i",
    "-e r20c4:u -c 400009",
    "-e cycles,faults -k mono",
    "-e cycles -k CLOCK_MONOTONIC_RAW",
    "-e LLC-load-misses,dTLB-stores:u,faults",
    "-e cpu/event=0x1c4,umask=0x20,inv,period=1009/upp",
    "-e cpu/loads,inv/p -d",
    "-e cycles -T -P -W -c 1000 --all-user --user-regs=ax,sp,r9",
    "-e cycles --all-kernel --call-graph fp --kernel-callchains",
    "-e cycles --call-graph fp --user-callchains --switch-events",
    "-e cpu/config=0x1234,freq=50/,task-clock",
])
def test_attributes_equal_perfs(build, newest_perf, flags):
    environment = machine(build, "pmu", cpu=(4, None))
    clock = [] if re.search("-[kc] |period=", flags) else ["-k", "mono"]
    theirs = run(newest_perf, "record", "-vv", "-B", "--no-bpf-event", "--buildid-mmap", *clock,
                 *flags.split(), "true", env=environment)
    expected = sampling_attrs(theirs.stderr)
    expected[0]["bpf_event"] = "1"  # left out only to spare perf its thread for them
    assert sampling_attrs(record("-v", *flags.split(), "true", env=environment).stderr) == expected


@needs_two_cpus
def test_hybrid_cpu_opens_each_pmu_on_its_own_cores(build, perf):
    environment = machine(build, "pmu", cpu_core=(4, CPUS[0]), cpu_atom=(10, CPUS[1]))
    record(need("taskset"), "-c", CPUS[1], calls(build), env=environment)
    requests = [(kind, config, cpu) for kind, config, _, cpu in opened()]
    # linux/perf_event.h: the PMU's type goes into the upper half of config.
    assert requests == [(0, 4 << 32, CPUS[0]), (0, 10 << 32, CPUS[1]), *((1, 9, c) for c in CPUS)]
    assert ["cpu_atom/cycles/P:", "leaf"] in [row[::2] for row in script(perf, "event,ip,sym")]

    os.remove("opened")
    record("-e", "r1234,loads,cpu_atom/instructions/", "true", env=environment)
    assert [request[:2] for request in opened()[:5]] == [
        (4, 0x1234), (10, 0x1234), (4, 0x1cd), (10, 0x1cd), (0, 10 << 32 | 1)]


def test_own_term_replaces_that_of_a_named_event(build):
    result = record("-v", "-e", "cpu/loads,ldlat=30/", "true",
                    env=machine(build, "pmu", cpu=(4, None)))
    assert sampling_attrs(result.stderr)[0]["{ bp_addr, config1 }"] == hex(30)


def test_term_that_does_not_fit_is_refused(build):
    result = record("-e", "cpu/umask=0x100/", "true", env=machine(build, "pmu", cpu=(4, None)),
                    check=False)
    assert "0x100 does not fit the 8 bits of 'umask'" in result.stderr


def test_branch_hardware_is_used_where_it_exists(build, perf):
    result = record("-b", "true", env=machine(build, "pmu", cpu=(4, None)))
    assert "software" not in result.stderr
    assert "BRANCH_STACK" in run(perf, "evlist", "-v").stdout


def test_chosen_depth_is_not_left_to_the_hardware(build, perf):
    record("-b", "--branch-depth", 5, calls(build), env=machine(build, "pmu", cpu=(4, None)))
    assert max(map(len, script(perf, "brstack"))) == 5


def test_without_a_pmu(build, perf):
    environment = machine(build, "no-pmu")
    stderr = record(calls(build), env=environment).stderr
    assert "warning" not in stderr.replace("warning: the kernel hides", "")
    assert run(perf, "evlist").stdout.split()[0] in ("cpu-clock", "cpu-clock:u")
    assert "takes the place of cycles" in record("-e", "cycles", "true", env=environment).stderr
    assert "recorded in software" in record("-e", "cycles:u", "-j", "any,u", "true",
                                            env=environment).stderr
    for flags in ["-e cache-misses", "-e instructions,branches", "-b --branch-source hardware"]:
        result = record(*flags.split(), "true", env=environment, check=False)
        assert result.returncode == 1 and "no hardware PMU" in result.stderr


@needs_two_cpus
@pytest.mark.parametrize("flags, sampled, tracked", [
    (["-a"], CPUS, []),
    (["-C", CPUS[-1]], CPUS[-1:], CPUS),
])
def test_whole_cpus(build, perf, flags, sampled, tracked):
    record("-e", "cpu-clock", *flags, "true", env=fake_kernel(build, "pmu"))
    requests = list(dict.fromkeys(opened()))
    assert requests == [(1, 0, -1, cpu) for cpu in sampled] + [(1, 9, -1, cpu) for cpu in tracked]
    assert re.search(r"sample_type: \S*CPU", run(perf, "evlist", "-v").stdout)
    assert f":{os.getpid()}/{os.getpid()}" in run(perf, "script", "--show-task-events").stdout


@needs_two_cpus
def test_mappings_made_on_another_cpu_are_known(build, perf):
    """The program starts on one CPU, and is sampled only after it has moved to the other."""
    program = ("import os; os.sched_setaffinity(0, [%d]); sum(i for i in range(2000000))" % CPUS[1])
    environment = machine(build, "pmu", cpu_core=(4, CPUS[0]), cpu_atom=(10, CPUS[1]))
    record("-e", "cpu_atom/cycles/u", "taskset", "-c", CPUS[0], "/usr/bin/python3", "-c", program,
           env=environment)
    assert "_PyEval_EvalFrameDefault" in symbols(perf)


TRACE = ("-e", "branches:u", "-c", 1, "-d")


def test_counting_every_branch_is_no_trace_on_amd(build):
    amd = dict(machine(build, "pmu", cpu=(4, None)), PERF_CPUID="AuthenticAMD-25-1-1")
    assert "recorded in software" in record(*TRACE, "true", env=amd).stderr
    refused = record(*TRACE, "--branch-source=hardware", "true", env=amd, check=False)
    assert refused.returncode == 1 and "only Intel's CPUs" in refused.stderr


def test_branch_stacks_stay_away_from_ibs(build):
    amd = machine(build, "pmu", cpu=(4, None), ibs_op=(11, None))
    (attr,) = sampling_attrs(record("-vv", "-b", "true", env=amd).stderr)
    assert "branch_sample_type" in attr and "precise_ip" not in attr
    assert "recorded in software" in record("-e", "cycles:p", "-b", "true", env=amd).stderr


@pytest.mark.parametrize("kernel, options, message", [
    ("empty-stacks", ["-b"], "every branch stack is empty"),
    ("pmu", TRACE, "the hardware never gave a sample"),
])
def test_hardware_that_yields_nothing_is_a_failure(build, kernel, options, message):
    busy = "import time\nwhile time.process_time() < 0.4: sum(range(99999))"
    result = record(*options, "/usr/bin/python3", "-c", busy, check=False,
                    env=machine(build, kernel, cpu=(4, None)))
    assert result.returncode == 1 and message in result.stderr


def test_refused_option_is_not_taken_for_missing_hardware(build):
    result = record("-b", "-k", "real", "true", check=False,
                    env=machine(build, "pmu", cpu=(4, None)))
    assert result.returncode == 1 and "not with these options" in result.stderr
