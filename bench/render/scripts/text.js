// The page's data, and how figures and names are spelt. A page's scripts run as one.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);

const TIME_UNITS = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
const BYTE_UNITS = [["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]];

/** Returns the largest unit in which the value is at least one, as [name, size]. */
function unitFor(value, units) {
  return units.find(([, size]) => Math.abs(value) >= size) ?? units.at(-1);
}

function scaled(value, units) {
  const [name, size] = unitFor(value, units);
  const figure = value / size;
  return `${Math.abs(figure) >= 100 ? Math.round(figure) : Number(figure.toPrecision(3))} ${name}`;
}

const formatTime = (ns) => scaled(ns, TIME_UNITS);
const formatBytes = (bytes) => (bytes ? scaled(bytes, BYTE_UNITS) : "0");
const formatCount = (count) => count.toLocaleString("en");
const formatShare = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;

/** Spells out control characters and direction overrides. */
function printable(text) {
  const spelt = (char) => `\\u${char.codePointAt(0).toString(16).padStart(4, "0")}`;
  return String(text).replace(/[\p{Cc}\p{Cf}]/gu, spelt);
}

/** Plotly reads tags and %{fields} in its labels, so every name passes through here. */
function literal(text) {
  return printable(text).replace(/[&<>%]/g, (char) => `&#${char.charCodeAt(0)};`);
}

function elide(text, width) {
  return text.length <= width ? text : `${text.slice(0, Math.max(0, width - 1))}…`;
}

/** Shortens a name in its middle, since names often differ only at their ends. */
function elideMiddle(text, width) {
  if (text.length <= width) return text;
  const end = Math.floor((width - 1) / 2);
  return `${text.slice(0, width - 1 - end)}…${text.slice(text.length - end)}`;
}

function runningTotals(differences) {
  let total = 0;
  return differences.map((difference) => (total += difference));
}

const largestOf = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);

/** Fills a menu from [value, text] pairs. */
function fillMenu(menu, choices, chosen) {
  menu.replaceChildren(...choices.map(([value, text]) => new Option(printable(text), value)));
  menu.disabled = choices.length === 0;
  if (chosen !== undefined) menu.value = chosen;
}

/** Fills a <dl> from [name, lines] pairs, leaving out those with no lines. */
function fillPairs(list, pairs) {
  list.replaceChildren();
  for (const [name, lines] of pairs.filter(([, some]) => some.length)) {
    list.appendChild(document.createElement("dt")).textContent = name;
    list.appendChild(document.createElement("dd")).textContent = lines.map(printable).join("\n");
  }
}
