"""How soon the web report of jvm-fp answers in Chromium, and what exporting a long trace costs."""
import importlib
import os
import statistics
import subprocess
import sys
from pathlib import Path

import measure
import workloads
from trace_recording import record

BUDGET_MILLISECONDS = 200
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]

# From the event until the frame that shows its result has been painted. A step that changed
# nothing would be quick, so it is an error.
TIMED = """
const [action, done] = arguments;
const shown = (selector) =>
  [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
const press = (key) =>
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
const steps = {
  press,
  click: (text) => shown("button").find((button) => button.textContent === text).click(),
  type: (text) => Object.assign(shown("input")[0], {value: text}).dispatchEvent(new Event("input")),
  follow: (fragment) => (location.hash = fragment),
};
const before = location.hash;
requestAnimationFrame(() => setTimeout(() => {
  const start = performance.now();
  steps[action[0]](action[1]);
  requestAnimationFrame(() => setTimeout(
    () => done(location.hash === before ? null : performance.now() - start)));
}));
"""

# In this order, on a page that was just opened, so each tab is built when it is first chosen.
STEPS = [
    ("open Flame graph", "press", "1"),
    ("search it", "type", "e"),
    ("invert it", "press", "i"),
    ("open Functions", "press", "2"),
    ("sort by Total", "click", "Total"),
    ("sort by Function", "click", "Function"),
    ("filter them", "type", "node"),
    ("end the filter", "press", "Escape"),
    ("open Source", "press", "3"),
    ("filter its functions", "type", "phase"),
    ("go back to Flame graph", "press", "1"),
    ("narrow it to 100 slices of time", "follow", "view=flame&time=1-100"),
    ("open Functions, narrowed", "press", "2"),
    ("sort them", "click", "Total"),
    ("go back to Flame graph, narrowed", "press", "1"),
    ("invert it, narrowed", "press", "i"),
]


def time_steps(page: Path) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    browser = importlib.import_module("support.browser").Browser()
    loads: list[float] = []
    times: dict[str, list[float]] = {title: [] for title, *_ in STEPS}
    work: dict[str, list[float]] = {title: [] for title in times}

    def busy_milliseconds() -> float:
        """The CPU time of the page's thread, which other programs on the machine hardly change."""
        metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return 1000 * float({each["name"]: each["value"] for each in metrics}["TaskDuration"])

    try:
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(measure.ROUNDS):
            browser.open(page)
            loads.append(browser.script(
                "return performance.getEntriesByName('shown')[0].startTime"))
            for title, *action in STEPS:
                before = busy_milliseconds()
                milliseconds = browser.driver.execute_async_script(TIMED, action)
                if milliseconds is None or browser.complaints():
                    raise SystemExit(f"the page failed to {title}")
                times[title].append(milliseconds)
                work[title].append(busy_milliseconds() - before)
    finally:
        browser.driver.quit()
    measure.print_head("in the web report of jvm-fp", "answers in", "CPU time of the page")
    measure.print_row("load the page", f"{statistics.median(loads):.0f} ms", "-")
    medians = {title: statistics.median(each) for title, each in times.items()}
    for title, median in medians.items():
        measure.print_row(title, f"{median:.0f} ms", f"{statistics.median(work[title]):.0f} ms")
    slow = [title for title, median in medians.items() if median > BUDGET_MILLISECONDS]
    print(f"\nOver {BUDGET_MILLISECONDS} ms: {'; '.join(slow) or 'no step'}.")


def export_traces(backtrail: Path, work: Path) -> None:
    os.environ["PERF_BUILDID_DIR"] = str(work / "cache")
    subprocess.run(["javac", "-d", work, workloads.HERE / "programs" / "Greet.java"], check=True)
    measure.print_head("Java trace", "branches", "`export -o report.html`")
    for lines in 1, 300_000:
        _, branches = record(backtrail, [*JAVA, "-cp", str(work), "Greet", str(lines)], work)
        trace = work / "perf.data"
        measure.print_row(f"{trace.stat().st_size / 1e6:.0f} MB", f"{branches / 1e6:.0f} M",
                          measure.once([backtrail, "export", "-o", "report.html", trace]))
        trace.unlink()


def run(backtrail: Path, work: Path) -> None:
    page = work / "exported.html"
    cost = measure.median([backtrail, "export", "-o", page, workloads.recording(work, "jvm-fp")])
    print(f"The export takes {cost}, and the page has {page.stat().st_size / 1e6:.1f} MB.\n")
    time_steps(page)
    print()
    export_traces(backtrail, work)
