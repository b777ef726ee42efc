// The view lives in the URL's fragment, so a link or a reload brings it back. Each entry of the
// browser's history differs visibly from the one before it, and the theme is no part of that.
import { make } from "./dom.js";

/** @typedef {Record<string, string | number | null>} Changes */

/**
 * A tab's content. `update` makes it show what the URL says.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => void} update
 * @property {(event: KeyboardEvent) => boolean} [key] true if it took the key
 * @property {string[][]} [keys] each with its meaning
 */

// Safari allows a page 100 changes of its URL in 30 seconds, and a held key makes more.
const WRITES_IN_A_BURST = 20;
const BURST_MILLISECONDS = 10_000;
const PAUSE_MILLISECONDS = 500;

let settings = new URLSearchParams(location.hash.slice(1));
// What the newest entry of the history adjusts, and the fragment that Back would return to.
let adjusted = { names: "", from: "" };
/** @type {number[]} */
let writeTimes = [];
let waitingWrite = 0;
/** @type {() => void} */
let showSettings = () => undefined;

/** @param {string} name */
export function setting(name) {
  return settings.get(name) ?? "";
}

/** -1 unless the URL has a whole number below `limit`. @param {string} name @param {number} limit */
export function optionalIndex(name, limit) {
  const value = /^\d+$/.test(setting(name)) ? Number(setting(name)) : -1;
  return value < limit ? value : -1;
}

/** The same, but 0 in place of -1. @param {string} name @param {number} limit */
export function indexSetting(name, limit) {
  return Math.max(0, optionalIndex(name, limit));
}

/** @param {Changes} changes */
function settingsWith(changes) {
  const next = new URLSearchParams(settings);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === "") next.delete(name);
    else next.set(name, String(value));
  }
  return next;
}

/** @param {URLSearchParams} some */
function canonical(some) {
  return [...some]
    .filter(([name]) => name !== "theme")
    .sort()
    .join("&");
}

function rewriteUrl() {
  clearTimeout(waitingWrite);
  waitingWrite = 0;
  writeTimes.push(performance.now());
  history.replaceState(null, "", `#${settings}`);
}

function rewriteUrlSoon() {
  writeTimes = writeTimes.filter((time) => performance.now() - time < BURST_MILLISECONDS);
  if (writeTimes.length < WRITES_IN_A_BURST) rewriteUrl();
  else waitingWrite ||= setTimeout(rewriteUrl, PAUSE_MILLISECONDS);
}

/** A step that the browser's Back undoes. @param {Changes} changes */
export function go(changes) {
  const next = settingsWith(changes);
  if (canonical(next) === canonical(settings)) return;
  if (waitingWrite) rewriteUrl();
  adjusted = { names: "", from: canonical(settings) };
  settings = next;
  history.pushState(null, "", `#${settings}`);
  showSettings();
}

/** A small change, such as a letter typed. A run of them is one step. @param {Changes} changes */
export function adjust(changes) {
  const names = Object.keys(changes).join();
  const next = settingsWith(changes);
  if (canonical(next) === canonical(settings)) return;
  if (names !== adjusted.names || canonical(next) === adjusted.from) {
    go(changes);
    adjusted.names = names;
    return;
  }
  settings = next;
  rewriteUrlSoon();
  showSettings();
}

/** @param {"light" | "dark"} theme */
export function chooseTheme(theme) {
  settings.set("theme", theme);
  rewriteUrl();
  showSettings();
}

/** Calls `show` now, and after each change. @param {() => void} show */
export function followSettings(show) {
  showSettings = show;
  addEventListener("popstate", () => {
    const theme = setting("theme");
    clearTimeout(waitingWrite);
    waitingWrite = 0;
    adjusted = { names: "", from: "" };
    settings = new URLSearchParams(location.hash.slice(1));
    if (theme && theme !== setting("theme")) {
      settings.set("theme", theme);
      rewriteUrlSoon();
    }
    show();
  });
  show();
}

/** @param {string} className @param {string} text @param {Changes} changes */
export function button(className, text, changes) {
  /** @param {Event} event */
  const onclick = (event) => {
    // It may stand in a row that a click selects or opens.
    event.stopPropagation();
    event.preventDefault();
    go(changes);
  };
  return make("button", { className, onclick }, text);
}

/** A box for the setting `name`, which Escape ends. */
export class SearchBox {
  /** @param {string} placeholder @param {string} name @param {Changes} also what typing resets */
  constructor(placeholder, name, also = {}) {
    this.name = name;
    this.element = make("input", {
      type: "search",
      placeholder,
      ariaLabel: placeholder,
      spellcheck: false,
      oninput: () => adjust({ [name]: this.element.value, ...also }),
      onkeydown: (event) => {
        if (event.key !== "Escape") return;
        event.preventDefault();
        this.clear();
      },
    });
  }

  /** Shows the setting, and returns it. */
  update() {
    if (this.element.value !== setting(this.name)) this.element.value = setting(this.name);
    return setting(this.name).trim();
  }

  /** False if there was nothing to end. */
  clear() {
    const wasOn = setting(this.name) !== "";
    go({ [this.name]: null });
    return wasOn;
  }
}
