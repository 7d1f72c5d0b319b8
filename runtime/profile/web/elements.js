// Builds the page's elements. Strings only ever become text nodes, so a kernel's names and source
// cannot turn into markup.

const WARP = 32;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(target, ...children) {
  target.replaceChildren();
  fill(target, {}, children);
}

const byId = (id) => document.getElementById(id);
const card = (title, ...children) => html("section", {}, html("h2", {}, title), children);
const note = (...children) => html("p", { class: "muted" }, children);
const link = (text, onclick) => html("button", { class: "link", type: "button", onclick }, text);
const label = (x, y, text, anchor = "middle", style = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: style }, text);
const box = (x, y, width, height, style, tip) =>
  svg("rect", { x, y, width, height, rx: 2, class: style }, tip && svg("title", {}, tip));

const figure = (width, height, description, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description }, children);

function table(heading, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("div", { class: "scrolls" }, html("table", {},
    html("thead", {}, row("th", heading)),
    html("tbody", {}, rows.map((cells) => row("td", cells)))));
}

/** One bar for each [name, value]. The one called `marked` stands out. */
function bars(entries, format, marked) {
  const most = Math.max(...entries.map(([, value]) => value));
  return html("div", { class: "bars" }, entries.map(([name, value]) => [
    html("span", {}, name),
    html("div", { class: name === marked ? "bar marked" : "bar", style: `width: ${100 * value / most}%` }),
    html("span", { class: "value" }, format(value)),
  ]));
}

/** Lets the arrow keys, Home and End move through `count` things. */
function stepWithKeys(element, count, current, choose) {
  element.addEventListener("keydown", (event) => {
    const steps = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, PageDown: 10,
                    PageUp: -10, End: count, Home: -count };
    if (!(event.key in steps) || count === 0) return;
    event.preventDefault();
    choose(Math.min(Math.max(current() + steps[event.key], 0), count - 1));
  });
}

function scaled(value, units, step) {
  const power = value > 0 ? Math.floor(Math.log(value * 1.0005) / Math.log(step)) : 0;
  const index = Math.min(Math.max(power, 0), units.length - 1);
  return `${Number((value / step ** index).toPrecision(3))} ${units[index]}`;
}

const timeText = (seconds) => scaled(seconds * 1e9, ["ns", "µs", "ms", "s"], 1000);
const bytesText = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB"], 1000);
const numberText = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
const percentText = (share) => `${Math.round(100 * share)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const descending = (object) => Object.entries(object).sort((a, b) => b[1] - a[1]);
const greatest = (list, value) => list.reduce((a, b) => (value(b) > value(a) ? b : a), list[0]);
const counted = (count, units) => `${numberText(count)} ${count === 1 ? units.replace(/(?<=ss)es$|s$/, "") : units}`;
const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
const fileName = (path) => path.split(/[\\/]/).pop();
const leftOut = (count, what) => count > 0 && note(`${numberText(count)} more ${what} are left out.`);
