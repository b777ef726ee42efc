// The view lives in the URL's fragment, so a link or a reload brings it back.
import { make } from "./dom.js";

/** @typedef {Record<string, string | number | null>} Changes */

/**
 * A tab's content. `update` makes it show what the URL says.
 * @typedef {{element: HTMLElement, update: () => void, key?: (event: KeyboardEvent) => boolean}} View
 */

const parameters = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export function setting(name) {
  return parameters().get(name) ?? "";
}

/** 0 unless the URL has a whole number below `limit`. @param {string} name @param {number} limit */
export function indexSetting(name, limit) {
  const value = Number(setting(name));
  return Number.isInteger(value) && value >= 0 && value < limit ? value : 0;
}

/** @param {Changes} changes */
function fragmentWith(changes) {
  const next = parameters();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === "") next.delete(name);
    else next.set(name, String(value));
  }
  return `#${next}`;
}

/** A step that the browser's Back undoes. @param {Changes} changes */
export function go(changes) {
  history.pushState(null, "", fragmentWith(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** A small change, such as a letter typed, that needs no place in the history. @param {Changes} changes */
export function adjust(changes) {
  history.replaceState(null, "", fragmentWith(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** @param {string} className @param {string} text @param {Changes} changes */
export function button(className, text, changes) {
  return make("button", { className, onclick: () => go(changes) }, text);
}

/** @param {number} source an annotation @param {number | null} line null for its hottest */
export function toSource(source, line) {
  return { view: "source", source, line, sourceFilter: null };
}
