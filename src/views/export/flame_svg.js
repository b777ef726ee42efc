// Zoom and search for a flame graph in SVG. flame_svg.cpp has the same figures.
const MARGIN = 10;
const WIDTH = 1200 - 2 * MARGIN;
const LETTER_WIDTH = 7.3;

const searchButton = /** @type {Element} */ (document.querySelector("#search"));
const resetButton = /** @type {Element} */ (document.querySelector("#reset"));
const details = /** @type {Element} */ (document.querySelector("#details"));
const boxes = [...document.querySelectorAll("#boxes g")].map((group) => {
  const [title, rect, text] = group.children;
  const tooltip = title.textContent ?? "";
  return {
    group,
    rect,
    text,
    tooltip,
    name: tooltip.split("\n")[0].replace(/ \(inlined\)$/, ""),
    start: Number(group.getAttribute("data-start")),
    width: Number(group.getAttribute("data-width")),
  };
});

/** @param {{start: number, width: number}} focus */
function zoom(focus) {
  resetButton.textContent = focus.width < boxes[0].width ? "Reset zoom" : "";
  for (const box of boxes) {
    const left = Math.max(box.start, focus.start);
    const right = Math.min(box.start + box.width, focus.start + focus.width);
    box.group.setAttribute("display", left < right ? "inline" : "none");
    if (left >= right) continue;
    const x = MARGIN + (WIDTH * (left - focus.start)) / focus.width;
    const width = (WIDTH * (right - left)) / focus.width;
    const room = Math.floor((width - 6) / LETTER_WIDTH);
    box.rect.setAttribute("x", String(x));
    box.rect.setAttribute("width", String(width));
    box.text.setAttribute("x", String(x + 3));
    const label = box.text.getAttribute("data-label") ?? box.name;
    box.text.textContent =
      room < 3 ? "" : label.length <= room ? label : `${label.slice(0, room - 1)}…`;
  }
}

/** @param {string} wanted */
function search(wanted) {
  let matched = 0;
  let covered = 0;
  for (const box of boxes) {
    const found = wanted !== "" && box.name.toLowerCase().includes(wanted.toLowerCase());
    box.group.classList.toggle("found", found);
    if (found && box.start >= covered) {
      matched += box.width;
      covered = box.start + box.width;
    }
  }
  const percent = ((100 * matched) / boxes[0].width).toFixed(2);
  searchButton.textContent = wanted ? `Search: ${percent}% in matching boxes` : "Search";
}

for (const box of boxes) {
  box.group.addEventListener("click", () => zoom(box));
  box.group.addEventListener("mouseover", () => {
    // The figures come first, as a name can be longer than the picture is wide.
    details.textContent = box.tooltip.split("\n").reverse().join("  ");
  });
}
resetButton.addEventListener("click", () => zoom(boxes[0]));
addEventListener("keydown", ({ key }) => key === "Escape" && zoom(boxes[0]));
searchButton.addEventListener("click", () => search(prompt("Search for") ?? ""));
search("");
