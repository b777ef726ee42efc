/** @import { Finding, Input, Report } from "./report.js" */
/** @import { View } from "./state.js" */
import { make, withCode } from "./dom.js";

/** @param {Finding} finding */
function findingElement({ input, sentence, cure, searched, isSerious }) {
  return make(
    "article",
    isSerious ? "card finding serious" : "card finding",
    make("h3", {}, input && `${input}: `, ...withCode(sentence)),
    make("p", {}, ...withCode(cure)),
    searched.length > 0 &&
      make(
        "details",
        {},
        make("summary", {}, "Where it was looked for"),
        ...searched.map((path) => make("div", "place", path)),
      ),
  );
}

/** @param {Input} input */
function inputElement({ name, isLeftOut, command, host, system, processor, written }) {
  const time = written
    ? `${new Date(written * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`
    : "";
  const facts = {
    Command: command,
    Host: host,
    Kernel: system,
    Processor: processor,
    Written: time,
  };
  return make(
    "article",
    "card",
    make("h3", {}, name),
    isLeftOut &&
      make("p", "warning", "It is left out, as it lacks the event that this report shows."),
    make(
      "dl",
      {},
      ...Object.entries(facts).flatMap(([term, text]) =>
        text ? [make("dt", {}, term), make("dd", {}, text)] : [],
      ),
    ),
  );
}

/** What `doctor` finds, and where the recordings came from. @implements {View} */
export class RecordingView {
  /** @param {Report} report */
  constructor({ findings, inputs, summary, version }) {
    this.element = make(
      "section",
      "scroll",
      make(
        "div",
        "prose",
        make("h2", {}, "What is wrong with the recording"),
        ...findings.map(findingElement),
        summary.fewSamples && make("p", "card few", summary.fewSamples),
        findings.length === 0 &&
          !summary.fewSamples &&
          make("p", "card sound", "Nothing that touches 0.1% of the samples or more."),
        make("h2", {}, "Where it comes from"),
        ...inputs.map(inputElement),
        make("p", "hint", `Written by Backtrail ${version}.`),
      ),
    );
  }

  update() {
    // Nothing in the URL changes it.
  }
}
