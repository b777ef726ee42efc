// A list of functions beside the lines of one of them, and the keys for both.
/** @import { Child } from "./dom.js" */
/** @import { SortedTable } from "./table.js" */
import { clampIndex, fill, make, selectRow, stepOf, turnOf } from "./dom.js";
import { SearchBox } from "./state.js";

export const LISTING_KEYS = [
  ["↑ ↓, PgUp PgDn, Home End", "select a line"],
  ["Enter", "open or close what is inlined there"],
  ["[, ]", "the previous or next function"],
];

/** @template Row */
export class Listing {
  /** @param {SortedTable<Row>} table of the functions */
  constructor(table) {
    this.table = table;
    this.search = new SearchBox("Filter functions", "sourceFilter", {
      src: null,
      file: null,
      line: null,
    });
    this.pane = make("div", "column");
    const list = make("div", "column", make("div", "tools", this.search.element), table.element);
    this.element = make("section", "split source", list, this.pane);
  }

  /**
   * @param {Child[]} top what stays in sight @param {Child[]} heading of the columns
   * @param {HTMLElement[]} lines @param {HTMLElement | undefined} first the one to select
   */
  show(top, heading, lines, first) {
    const listing = make("div", "lines", make("div", "line heading", ...heading), ...lines);
    fill(this.pane, [...top, make("div", "scroll listing", listing)]);
    (first?.querySelector(".line") ?? first)?.classList.add("selected");
    first?.scrollIntoView({ block: "center" });
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (event.key === "Escape") return this.search.clear();
    const lines = [...this.pane.querySelectorAll(".line:not(.heading)")].filter(
      (line) => !line.closest("details:not([open]) > :not(summary)"),
    );
    const position = lines.findIndex((line) => line.classList.contains("selected"));
    if (turnOf(event)) this.table.move(turnOf(event));
    else if (stepOf(event)) selectRow(lines, clampIndex(position + stepOf(event), lines.length));
    else if (event.key === "Enter") lines[position]?.closest("summary")?.click();
    else return false;
    return true;
  }
}
