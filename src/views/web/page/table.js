/** @import { Child } from "./dom.js" */
/** @import { Changes } from "./state.js" */
import { clampIndex, fill, make, stepOf } from "./dom.js";
import { adjust, go, setting } from "./state.js";

// style.css has the same figure.
const ROW_HEIGHT = 25;
const SPARE_ROWS = 16;

export const TABLE_KEYS = [
  ["↑ ↓, PgUp PgDn, Home End", "select a row"],
  ["Enter", "its source"],
  ["s, S", "sort by the next column; turn the order round"],
];

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} help
 * @property {string} kind its class
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string | null} order figures sort downwards and texts upwards; null comes last
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} name of its order in the URL
 * @property {string} first the title that it starts sorted by; without one, rows keep their order
 * @property {(row: Row | null) => Changes} select the settings that select a row, or the first
 * @property {(row: Row) => Changes | null} open those that Enter leads to
 */

/**
 * A table that sorts by a click on a heading. Only the rows in sight are in the page, so its size
 * costs nothing but the sorting.
 * @template Row
 */
export class SortedTable {
  /** @param {Column<Row>[]} columns @param {TableOptions<Row>} options */
  constructor(columns, options) {
    this.columns = columns;
    this.options = options;
    this.headings = columns.map((column) =>
      make(
        "th",
        { className: column.kind, title: column.help },
        make("button", { onclick: () => this.sortBy(column) }, column.title),
      ),
    );
    this.body = make("tbody");
    this.foot = make("tfoot");
    this.message = make("p", { className: "nothing-found", role: "status" });
    const head = make("thead", {}, make("tr", {}, ...this.headings));
    this.element = make(
      "div",
      "scroll rows",
      make("table", {}, head, this.body, this.foot),
      this.message,
    );
    this.element.addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => this.draw());
    /** @type {Row[]} */
    this.rows = [];
    this.position = -1;
    this.shown = "";
    this.drawn = { first: 0, end: 0 };
  }

  order() {
    const wanted = setting(this.options.name);
    const column =
      this.columns.find(({ title }) => title === wanted.replace(/^-/, "")) ??
      this.columns.find(({ title }) => title === this.options.first);
    return { column, isTurned: wanted === `-${column?.title}` };
  }

  /** A second time turns the order round. @param {Column<Row>} column */
  sortBy(column) {
    const now = this.order();
    const sign = column === now.column && !now.isTurned ? "-" : "";
    go({ [this.options.name]: sign + column.title, ...this.options.select(null) });
  }

  /**
   * @param {string} choice names the rows, which are asked for only if it or the order is new
   * @param {() => Row[]} rows @param {string} ifNone
   */
  show(choice, rows, ifNone) {
    const { column, isTurned } = this.order();
    const shown = JSON.stringify([column?.title, isTurned, choice]);
    if (shown === this.shown) return;
    this.shown = shown;
    const keyed = rows().map((row) => ({ row, key: column ? column.order(row) : 0 }));
    const isDownwards = keyed.some(({ key }) => typeof key === "number") !== isTurned;
    keyed.sort(({ key: a }, { key: b }) => {
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return a === b ? 0 : a < b === isDownwards ? 1 : -1;
    });
    this.rows = keyed.map(({ row }) => row);
    this.headings.forEach((heading, i) => {
      const direction = isDownwards ? "descending" : "ascending";
      heading.setAttribute("aria-sort", this.columns[i] === column ? direction : "none");
    });
    this.message.textContent = this.rows.length ? "" : ifNone;
    this.position = -1;
    this.drawn = { first: 0, end: -1 };
    this.element.scrollTop = 0;
    this.draw();
  }

  /** Rows below the others, for what they leave of the whole. @param {Record<string, Child>[]} rows cells by title */
  showRest(rows) {
    const cellsOf = (/** @type {Record<string, Child>} */ row) =>
      this.columns.map(({ title, kind }) => make("td", kind, row[title]));
    fill(
      this.foot,
      rows.map((row) => make("tr", {}, ...cellsOf(row))),
    );
  }

  draw() {
    const top = Math.floor(this.element.scrollTop / ROW_HEIGHT / SPARE_ROWS) * SPARE_ROWS;
    const first = Math.max(0, top - SPARE_ROWS);
    const end = Math.min(
      this.rows.length,
      top + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS,
    );
    if (first !== this.drawn.first || end !== this.drawn.end) {
      this.drawn = { first, end };
      this.body.style.setProperty("--above", `${first * ROW_HEIGHT}px`);
      this.body.style.setProperty("--below", `${(this.rows.length - end) * ROW_HEIGHT}px`);
      fill(
        this.body,
        this.rows.slice(first, end).map((row) => this.rowElement(row)),
      );
    }
    [...this.body.children].forEach((row, i) =>
      row.classList.toggle("selected", first + i === this.position),
    );
  }

  /** @param {Row} row */
  rowElement(row) {
    const onclick = () => row !== this.rows[this.position] && go(this.options.select(row));
    const cells = this.columns.map(({ kind, cell }) => make("td", kind, cell(row)));
    return make("tr", { onclick }, ...cells);
  }

  /** Marks the row at that position, if there is one, and scrolls to it. @param {number} position */
  select(position) {
    const { scrollTop, clientHeight } = this.element;
    const top = position * ROW_HEIGHT;
    // The headings and the rows of the rest stay in sight.
    const room = clientHeight - ROW_HEIGHT - 40 - this.foot.offsetHeight;
    if (position >= 0 && position !== this.position)
      this.element.scrollTop = Math.min(top, Math.max(scrollTop, top - room));
    this.position = position;
    this.draw();
    return /** @type {Row | undefined} */ (this.rows[position]);
  }

  /** @param {number} step */
  move(step) {
    const next = clampIndex(this.position + step, this.rows.length);
    if (this.rows.length && next !== this.position) adjust(this.options.select(this.rows[next]));
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { column } = this.order();
    const row = this.rows[this.position];
    if (stepOf(event)) this.move(stepOf(event));
    else if (event.key === "Enter" && row) go(this.options.open(row) ?? {});
    else if (event.key === "S" && column) this.sortBy(column);
    else if (event.key !== "s") return false;
    else
      this.sortBy(
        this.columns[(column ? this.columns.indexOf(column) + 1 : 0) % this.columns.length],
      );
    return true;
  }
}
