// Elements are only ever made here, and strings only ever become text, so nobody's text is markup.

const make = namespace => (tag, attributes, ...children) => {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter(child => child || child === 0));
  return element;
};
export const html = make("http://www.w3.org/1999/xhtml");
export const svg = make("http://www.w3.org/2000/svg");

// The API sends text that is not UTF-8 as base64.
export const bytesOf = text => text?.base64 ? Uint8Array.from(atob(text.base64), c => c.charCodeAt(0)) : new TextEncoder().encode(text ?? "");
export const textOf = text => new TextDecoder().decode(bytesOf(text));
export const escaped = bytes => Array.from(bytes, b => b === 47 ? "/" : "%" + b.toString(16).padStart(2, "0")).join("");

export const faint = (...children) => html("span", {class: "faint"}, ...children);
export const state = (name, label = name) => html("span", {class: `state ${name}`}, label);
export const section = (title, ...children) => html("section", {}, html("h2", {}, title), ...children);
export const table = (headings, rows, ifEmpty) => rows.length === 0 ? faint(ifEmpty) : html("table", {},
  html("tr", {}, headings.map(heading => html("th", {}, heading))),
  rows.map(cells => html("tr", {}, cells.map(cell => html("td", {}, cell)))));
export const bar = (part, whole, kind, label) =>
  [svg("svg", {class: `bar ${kind}`}, svg("rect", {width: `${100 * part / (whole || 1)}%`, height: 6, rx: 3})), label];

export const count = n => n.toLocaleString("en");
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5), value = bytes / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120e3) return `${(ms / 1000).toFixed(ms < 10e3 ? 1 : 0)} s`;
  return ms < 7200e3 ? `${Math.round(ms / 60e3)} min` : `${(ms / 3600e3).toFixed(1)} h`;
}
export const moment = time => new Date(time).toLocaleString([], {dateStyle: "medium", timeStyle: "medium"});
