/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Makes an element. Strings become text nodes: nothing in a report is ever parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties or just its classes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, children);
  return element;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
export function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** What stands in `backticks` becomes code. @param {string} sentence @returns {Child[]} */
export function withCode(sentence) {
  return sentence.split("`").map((part, i) => (i % 2 ? make("code", {}, part) : part));
}

/** @param {string} heading @param {string} explanation */
export function emptyState(heading, explanation) {
  return make("div", "empty", make("h2", {}, heading), make("p", {}, ...withCode(explanation)));
}

/**
 * Tells whether a text in lower case has each of the words. They may be copied from what is shown.
 * @param {string} wanted @returns {(text: string) => boolean}
 */
export function matcherOf(wanted) {
  const words = wanted
    .toLowerCase()
    .replaceAll(/(?<=^|\s)->/g, "→")
    .split(/[\s…]+/)
    .filter(Boolean);
  return (text) => words.every((word) => text.includes(word));
}

/** How far a key moves a selection in a list; 0 for other keys. @param {KeyboardEvent} event */
export function stepOf(event) {
  /** @type {Record<string, number>} */
  const steps = {
    ArrowDown: 1,
    j: 1,
    ArrowUp: -1,
    k: -1,
    PageDown: 10,
    PageUp: -10,
    End: 1e9,
    Home: -1e9,
  };
  return steps[event.key] ?? 0;
}

/** How far a key moves to another subject, such as the next function. @param {KeyboardEvent} event */
export function turnOf({ key }) {
  return Number(key === "]") - Number(key === "[");
}

/** @param {number} index @param {number} length */
export function clampIndex(index, length) {
  return Math.max(0, Math.min(index, length - 1));
}

/** Marks one of the rows, and scrolls to it. @param {Element[]} rows @param {number} index */
export function selectRow(rows, index) {
  rows.forEach((row, position) => row.classList.toggle("selected", position === index));
  rows[index]?.scrollIntoView({ block: "nearest" });
}
