// What is around the views: the title, the tabs, the theme, and the keys that work everywhere.
/** @import { Child } from "./dom.js" */
/** @import { View } from "./state.js" */
import { fill, make } from "./dom.js";
import { chooseTheme, followSettings, go, setting } from "./state.js";
import { TIMELINE_KEYS } from "./timeline.js";

/**
 * @typedef {object} Tab
 * @property {string} id
 * @property {string} key
 * @property {string} title
 * @property {() => View} open
 * @property {number} [badge]
 * @property {() => {element: HTMLElement, update?: () => void}} [strip] what stands above the view
 */

/** @param {string} title @param {string[][]} keys */
function keyList(title, keys) {
  const rows = keys.flatMap(([key, meaning]) => [make("dt", {}, key), make("dd", {}, meaning)]);
  return rows.length ? [make("h2", {}, title), make("dl", {}, ...rows)] : [];
}

export class Frame {
  /** @param {string} subject @param {Child[]} facts @param {Tab[]} tabs the first opens */
  constructor(subject, facts, tabs) {
    this.tabs = tabs;
    this.tab = tabs[0];
    /** @type {Map<Tab, View>} */
    this.views = new Map();
    this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
    this.theme = make("button", {
      className: "toggle theme",
      onclick: () => chooseTheme(this.isDark() ? "light" : "dark"),
    });
    this.buttons = tabs.map((tab) =>
      make(
        "button",
        {
          id: `tab-${tab.id}`,
          role: "tab",
          title: `Key ${tab.key}`,
          onclick: () => this.turnTo(tab),
        },
        tab.title,
        Boolean(tab.badge) && make("span", "badge", String(tab.badge)),
      ),
    );
    this.strip = make("div", "strip");
    this.content = make("main");
    this.help = make("dialog", { className: "keys", onclick: () => this.help.close() });
    const hint = facts.filter(Boolean).join(" · ");
    document.title = `${subject} – Backtrail`;
    fill(document.body, [
      make(
        "header",
        {},
        make(
          "div",
          { className: "subject", title: `${subject}\n${hint}` },
          make("h1", {}, subject),
          make("span", "hint", hint),
        ),
        make("nav", { role: "tablist" }, ...this.buttons),
        make(
          "button",
          { className: "toggle", title: "The keys", onclick: () => this.showKeys() },
          "?",
        ),
        this.theme,
      ),
      this.strip,
      this.content,
      this.help,
    ]);
  }

  start() {
    this.prefersDark.addEventListener("change", () => this.update());
    // A control that kept the focus after a click would take keys from the view.
    let isByPointer = false;
    addEventListener("pointerdown", () => (isByPointer = true), true);
    addEventListener("keydown", () => (isByPointer = false), true);
    for (const [type, controls] of [
      ["click", "button, summary"],
      ["change", "select"],
    ])
      addEventListener(
        type,
        ({ target }) => {
          const control = target instanceof Element && target.closest(controls);
          if (isByPointer && control instanceof HTMLElement) control.blur();
        },
        true,
      );
    addEventListener("keydown", (event) => this.key(event) && event.preventDefault());
    followSettings(() => this.update());
  }

  isDark() {
    return setting("theme") ? setting("theme") === "dark" : this.prefersDark.matches;
  }

  /** @param {Tab} tab */
  turnTo(tab) {
    if (tab !== this.tab) go({ view: tab.id });
  }

  view() {
    const view = this.views.get(this.tab) ?? this.tab.open();
    if (!this.views.has(this.tab)) this.content.append(view.element);
    this.views.set(this.tab, view);
    return view;
  }

  update() {
    document.documentElement.dataset.theme = this.isDark() ? "dark" : "light";
    this.theme.textContent = this.isDark() ? "Light" : "Dark";
    this.tab = this.tabs.find(({ id }) => id === setting("view")) ?? this.tabs[0];
    this.buttons.forEach((button, i) =>
      button.setAttribute("aria-selected", String(this.tabs[i] === this.tab)),
    );
    const strip = this.tab.strip?.();
    if (this.strip.firstChild !== strip?.element) fill(this.strip, [strip?.element]);
    strip?.update?.();
    const shown = this.view();
    for (const view of this.views.values()) view.element.hidden = view !== shown;
    shown.update();
  }

  timeline() {
    const timeline = this.strip.querySelector(".timeline");
    return timeline instanceof HTMLElement ? timeline : null;
  }

  showKeys() {
    const everywhere = [
      [`${this.tabs[0].key} to ${this.tabs.at(-1)?.key}`, "choose a tab"],
      ["/, Escape", "search or filter; end that"],
      ["Tab, Enter", "go to the next link; follow it"],
      ["?", "show or hide these keys"],
    ];
    fill(this.help, [
      ...keyList(this.tab.title, this.view().keys ?? []),
      ...keyList("Timeline", this.timeline() ? TIMELINE_KEYS : []),
      ...keyList("Everywhere", everywhere),
    ]);
    this.help.showModal();
  }

  /** True if it took the key. @param {KeyboardEvent} event */
  key(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof HTMLElement))
      return false;
    if (this.help.open) {
      if (key === "?") this.help.close();
      return false;
    }
    const isTyped = target instanceof HTMLInputElement;
    if (isTyped || target instanceof HTMLSelectElement) {
      const leaves = key === "Escape" || key === "Enter" || (isTyped && key === "ArrowDown");
      if (leaves) target.blur();
      return leaves;
    }
    if (key === "Enter" && target.matches("button, summary")) return false;
    const tab = this.tabs.find((each) => each.key === key);
    if (tab) this.turnTo(tab);
    else if (key === "?") this.showKeys();
    else if (key === "/") this.view().element.querySelector("input")?.focus();
    else if (key === "t") this.timeline()?.focus();
    else if (!this.view().key?.(event)) return false;
    // The keys are now the view's, and so is the next Enter.
    if (target.matches("button, summary")) target.blur();
    return true;
  }
}
