// Hands the reader a file.

import { isPartial } from "../about.js";
import { el } from "../dom.js";

const LONGEST_NAME = 120;

export function save(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The name tells apart the files that one table or chart gives under different choices.
export function saveFigure(title, about, extension, content) {
  const chosen = [about.memory, about.gate, about.budget].filter((value) => value && !value.includes("; "));
  const name = fileName(about.benchmark, title.split(/[:(]/)[0], ...chosen);
  save(`${name}${isPartial(about) ? "-partial" : ""}.${extension}`, content);
}

export function fileName(...parts) {
  const text = parts.join(" ").replace(/(?<=\d),(?=\d)/g, "");
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu);
  return [...words.join("-")].slice(0, LONGEST_NAME).join("");
}
