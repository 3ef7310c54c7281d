// Builds elements. Strings only ever become text nodes, so nothing in the data is read as markup.

export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key.slice("on".length), value);
    else if (value != null && value !== false) node.setAttribute(key, value);
  }
  fill(node, ...children);
  return node;
}

// Leaves out empty children, so that `condition && el(...)` can stand among them.
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

export function button(label, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, label);
}

export function card(title, tools, ...body) {
  const heading = el("div.heading", {}, el("h2", {}, title), tools && el("div.tools", {}, tools));
  return el("section.card", { "aria-label": title }, heading, body);
}

export function notice(text) {
  return text && el("p.notice", { role: "note" }, text);
}

// For the page's own words, in which backticks mark a command.
export function advice(text) {
  return el("p.muted", {}, withCommands(text));
}

export function withCommands(text, prose = (part) => part) {
  return text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : prose(part)));
}

// `options` are pairs of a value and its label.
export function picker(label, options, chosen, choose) {
  const id = `pick-${label.toLowerCase().replace(/\W+/g, "-")}`;
  const select = el(
    "select",
    { id, onchange: () => choose(select.value) },
    options.map(([value, text]) => el("option", { value, selected: String(value) === String(chosen) }, text)),
  );
  return el("span.picker", {}, el("label", { for: id }, label), select);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

// In Latin letters, of which a Chinese, Japanese or Korean character takes about two.
export function textWidth(text) {
  return text.replace(/[\u2e80-\ud7ff\uff00-\uff60]/g, "..").length;
}

export function clipped(text, width) {
  if (textWidth(text) <= width) return text;
  let used = 0;
  const kept = [...text].filter((character) => (used += textWidth(character)) < width);
  return `${kept.join("").trimEnd()}…`;
}

// Lines of at most `width`, but for a longer word.
export function wrapped(text, width) {
  const lines = [];
  for (const word of oneLine(text).split(" ")) {
    if (lines.length && textWidth(`${lines.at(-1)} ${word}`) <= width) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

export function oneLine(text) {
  return text.replace(/\s+/g, " ").trim();
}

export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
