import { fill, make } from "./dom.js";
import { adjust, setting } from "./state.js";
import { grouped } from "./words.js";

const ROWS_AT_ONCE = 300;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} help
 * @property {string} kind its class
 * @property {(row: Row) => Node | string} cell
 * @property {(row: Row) => number | string} order figures sort downwards, texts upwards
 */

/**
 * A table that sorts by a click on a heading, and grows as it is scrolled.
 * @template Row
 */
export class SortedTable {
  /** @param {Column<Row>[]} columns @param {string} name in the URL @param {string} first the title that it starts sorted by */
  constructor(columns, name, first) {
    this.columns = columns;
    this.name = name;
    this.first = first;
    this.body = make("tbody");
    this.headings = columns.map(({ title, help, kind }) => {
      const onclick = () => adjust({ [name]: title });
      return make("th", { className: kind, title: help }, make("button", { onclick }, title));
    });
    this.more = make("button", { className: "more", onclick: () => this.grow(ROWS_AT_ONCE) });
    const table = make("table", {}, make("thead", {}, make("tr", {}, ...this.headings)), this.body);
    this.element = make("div", "scroll", table, this.more);
    new IntersectionObserver((seen) => seen[0].isIntersecting && this.grow(ROWS_AT_ONCE)).observe(
      this.more,
    );
    /** @type {Row[]} */
    this.rows = [];
    /** @type {(row: Row) => void} */
    this.clicked = () => undefined;
    this.shown = "";
  }

  /** @param {Row[]} rows @param {string} filter what chose them */
  show(rows, filter) {
    const wanted = [setting(this.name), this.first].map((title) =>
      this.columns.find((each) => each.title === title),
    );
    const column = wanted[0] ?? wanted[1] ?? this.columns[0];
    if (this.shown === `${column.title} ${filter}`) return;
    this.shown = `${column.title} ${filter}`;
    this.headings.forEach((heading, i) =>
      heading.classList.toggle("sorted", this.columns[i] === column),
    );
    this.rows = [...rows].sort((a, b) => {
      const [left, right] = [column.order(a), column.order(b)];
      return typeof left === "number" ? Number(right) - left : left.localeCompare(String(right));
    });
    fill(this.body, []);
    this.element.scrollTop = 0;
    this.grow(ROWS_AT_ONCE);
  }

  /** @param {number} count */
  grow(count) {
    const start = this.body.children.length;
    for (const row of this.rows.slice(start, start + count)) {
      const cells = this.columns.map(({ kind, cell }) => make("td", kind, cell(row)));
      this.body.append(make("tr", { onclick: () => this.clicked(row) }, ...cells));
    }
    const left = this.rows.length - this.body.children.length;
    this.more.hidden = left === 0;
    this.more.textContent = `${grouped(left)} more`;
  }

  /** The rows' elements, at least up to that position. @param {number} index */
  elementsThrough(index) {
    this.grow(Math.max(0, index + 1 - this.body.children.length));
    return [...this.body.children];
  }
}
