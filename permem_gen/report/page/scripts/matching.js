// Finds a typed phrase, whatever its case, accents, spacing, and kind of apostrophe, quote or dash.

import { el } from "./dom.js";

const ALIKE = ["'‘’‛ʼʻ`´′", '"“”„«»″', "-‐‑‒–—−", "oø", "lł", "dđ", "iı"];
const ACCENTED_RANGES = [
  [0xc0, 0x250],
  [0x1e00, 0x1f00],
];
const ACCENTS = "\\u0300-\\u036f";
const spellings = new Map(); // For each character, all that it matches.

export function pattern(query) {
  if (!spellings.size) learnSpellings();
  const parts = [...query.normalize("NFC").replace(/\s+/g, " ")].map((character) => {
    if (character === " ") return "\\s+";
    const alike = [...(spellings.get(character.toLowerCase()) ?? [character])];
    return `[${alike.map((one) => `\\u{${one.codePointAt(0).toString(16)}}`).join("")}][${ACCENTS}]*`;
  });
  return new RegExp(`(${parts.join("")})`, "iu");
}

export function highlighted(text, query) {
  if (!query) return text;
  return text.split(pattern(query)).map((part, index) => (index % 2 ? el("mark", {}, part) : part));
}

function learnSpellings() {
  const accented = ACCENTED_RANGES.flatMap(([from, to]) => d3.range(from, to).map((n) => String.fromCodePoint(n)));
  const pairs = accented.map((letter) => letter.normalize("NFD")[0].toLowerCase() + letter);
  for (const [plain, ...others] of [...ALIKE, ...pairs]) {
    const all = spellings.get(plain) ?? new Set([plain]);
    for (const one of [plain, ...others]) spellings.set(one, all.add(one));
  }
}
