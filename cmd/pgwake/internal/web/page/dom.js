// Builds elements and formats figures. Children are appended as text or nodes,
// never parsed as HTML, so names and values from the database stay text.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...present(children));
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Leaves alone the children that have not changed, so that a fix stays selected
// while it is being copied.
export function fill(id, ...children) {
  const parent = byId(id);
  const fresh = el("div", "", ...children).childNodes;
  if (fresh.length !== parent.childNodes.length) return parent.replaceChildren(...fresh);
  [...fresh].forEach((node, i) => {
    if (!node.isEqualNode(parent.childNodes[i])) parent.childNodes[i].replaceWith(node);
  });
}

export const tag = (tone, text) => el("span", `tag ${tone}`, text);

export function table(headings, rows) {
  const row = (cell) => (values) => el("tr", "", values.map((value) => el(cell, "", value)));
  return el("table", "", headings && row("th")(headings), rows.map(row("td")));
}

export const count = (n) => Math.round(n).toLocaleString("en-US");

export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function span(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${+seconds.toFixed(1)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${+(seconds / 3600).toFixed(1)} h`;
}

export const stamp = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ") + " UTC";
