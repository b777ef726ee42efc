/** @import { AnnotatedFunction, AnnotatedLine, Annotation, Report } from "./report.js" */
/** @import { View } from "./state.js" */
import {
  clampIndex,
  emptyState,
  fill,
  make,
  matches,
  searchBox,
  selectRow,
  stepOf,
} from "./dom.js";
import { adjust, indexSetting, setting } from "./state.js";
import { costCell, lineText, nameElement, percent, placeText, tag } from "./words.js";

const RATES_ON_A_LINE = 3;

/** What the commonest conditional branches of each line did. @param {Report} report */
function ratesByLine({ branches }) {
  /** @type {Map<string, string[]>} */
  const rates = new Map();
  for (const { file, line, target, taken, mispredicted, trips } of branches?.rows ?? []) {
    const known = rates.get(`${file} ${line}`) ?? [];
    if (file < 0 || taken.value === null || known.length === RATES_ON_A_LINE) continue;
    const figures = [
      `${taken.text}${target.replace("->", "→")}`,
      mispredicted.value && `${mispredicted.text.replace("*", " modelled as")} mispredicted`,
      trips.value && `${trips.text} trips`,
    ];
    rates.set(`${file} ${line}`, [...known, figures.filter(Boolean).join(", ")]);
  }
  return rates;
}

/** @implements {View} */
export class SourceView {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.search = searchBox("Filter functions", (sourceFilter) => adjust({ sourceFilter }));
    this.rows = report.annotations.map(({ name, self }, source) =>
      make(
        "div",
        { className: "row item", onclick: () => adjust({ source, line: null }) },
        costCell(self, report.event.period),
        nameElement(report.texts[name]),
      ),
    );
    this.listing = make("div", "column");
    this.rates = ratesByLine(report);
    this.shown = "";
    this.element = report.annotations.length
      ? make(
          "section",
          "split source",
          make(
            "div",
            "column",
            make("div", "tools", this.search),
            make("div", "scroll", ...this.rows),
          ),
          this.listing,
        )
      : emptyState(
          "No source lines",
          "No sampled function has debug information. Build with -g, or install debug symbols.",
        );
  }

  update() {
    const { annotations, texts } = this.report;
    if (!annotations.length) return;
    const wanted = (this.search.value = setting("sourceFilter"));
    this.rows.forEach((row, i) => (row.hidden = !matches(texts[annotations[i].name], wanted)));
    const index = indexSetting("source", annotations.length);
    selectRow(this.rows, index);
    if (this.shown === `${index} ${setting("line")}`) return;
    this.shown = `${index} ${setting("line")}`;
    this.show(annotations[index], Number(setting("line")));
  }

  /** @param {Annotation} annotation @param {number} wanted a line, or 0 for the hottest */
  show(annotation, wanted) {
    const { files, texts, event, withSource } = this.report;
    const { lines } = annotation;
    const file = files[lines[0].file];
    const hottest = lines.reduce((a, b) => ((b.self - a.self || b.total - a.total) > 0 ? b : a));
    const marked = lines.find(({ line }) => wanted && line === wanted);
    const rows = lines.map((line) => this.lineElement(line, lines[0].file, hottest.self));
    const problem = withSource ? file?.problem : "This report was written without source text.";
    const figures =
      `${percent(annotation.self, event.period)} here and in what is inlined` +
      (event.hasChains ? ` · ${percent(annotation.total, event.period)} with callees` : "");
    fill(this.listing, [
      make(
        "div",
        "tools",
        make("h2", { className: "name", title: texts[annotation.name] }, texts[annotation.name]),
        make("span", "hint", figures),
      ),
      problem ? make("p", "warning", problem) : null,
      make(
        "div",
        "scroll listing",
        make(
          "div",
          "line heading",
          make(
            "span",
            { className: "cost", title: "This line, and what is inlined into it" },
            "Here",
          ),
          event.hasChains &&
            make("span", { className: "cost", title: "With what it calls" }, "Total"),
          make("span", "number"),
          make("span", {}, `${file?.path ?? ""} in ${texts[annotation.object]}`),
        ),
        make("div", "lines", ...rows),
      ),
    ]);
    const row = rows[lines.indexOf(marked ?? hottest)];
    row.classList.toggle("marked", Boolean(marked));
    row.scrollIntoView({ block: "center" });
  }

  /** @param {AnnotatedLine} line @param {number} ownFile @param {number} hottest @returns {HTMLElement} */
  lineElement(line, ownFile, hottest) {
    const { report } = this;
    const { period, hasChains } = report.event;
    const rates = this.rates.get(`${line.file} ${line.line}`)?.join(" · ") ?? null;
    const inlined = line.inlined.map(({ name }) => report.texts[name]);
    const row = make(
      "div",
      "line",
      costCell(line.self, period, hottest),
      hasChains && costCell(line.total, period),
      make("span", "number", line.line > 0 && String(line.line)),
      make("code", {}, lineText(report, line)),
      rates &&
        make("span", { className: "rate", title: "How often its branches were taken" }, rates),
      line.file !== ownFile &&
        make("span", "place", placeText(report, line) || "code without a line"),
      inlined.length > 0 &&
        make(
          "span",
          { className: "opener", title: inlined.join("\n") },
          `${inlined.length} inlined`,
        ),
    );
    row.style.setProperty("--heat", String(hottest ? line.self / hottest : 0));
    if (!inlined.length) return row;
    const details = make("details", {}, make("summary", {}, row));
    details.addEventListener("toggle", () => {
      if (details.children.length === 1)
        details.append(...line.inlined.map((each) => this.inlinedElement(each, hottest)));
    });
    return details;
  }

  /** @param {AnnotatedFunction} callee @param {number} hottest */
  inlinedElement({ name, lines }, hottest) {
    const { texts, files } = this.report;
    const heading = make(
      "div",
      "row callee",
      tag("inlined"),
      nameElement(texts[name]),
      make("span", "place", files[lines[0].file]?.path.replace(/.*\//, "") ?? ""),
    );
    return make(
      "div",
      "inlined-body",
      heading,
      ...lines.map((line) => this.lineElement(line, lines[0].file, hottest)),
    );
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const visible = this.rows.filter((row) => !row.hidden);
    if (!stepOf(event) || !visible.length) return false;
    const position = visible.indexOf(this.rows[indexSetting("source", this.rows.length)]);
    visible[clampIndex(position + stepOf(event), visible.length)].click();
    return true;
  }
}
