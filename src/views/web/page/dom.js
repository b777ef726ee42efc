/** @typedef {Node | string | null | false} Child */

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

/** @param {string} heading @param {...Child} explanation */
export function emptyState(heading, ...explanation) {
  return make("div", "empty", make("h2", {}, heading), make("p", {}, ...explanation));
}

/** @param {string} placeholder @param {(text: string) => void} changed */
export function searchBox(placeholder, changed) {
  const box = make("input", {
    type: "search",
    placeholder,
    ariaLabel: placeholder,
    spellcheck: false,
  });
  box.addEventListener("input", () => changed(box.value));
  return box;
}

/** @param {string} text @param {string} wanted */
export function matches(text, wanted) {
  return text.toLowerCase().includes(wanted.toLowerCase());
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

/** @param {number} index @param {number} length */
export function clampIndex(index, length) {
  return Math.max(0, Math.min(index, length - 1));
}

/** Marks one of the rows, and scrolls to it. @param {Element[]} rows @param {number} index */
export function selectRow(rows, index) {
  rows.forEach((row, position) => row.classList.toggle("selected", position === index));
  rows[index]?.scrollIntoView({ block: "nearest" });
}
