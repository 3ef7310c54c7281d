// Any text as LaTeX that pdfLaTeX, XeLaTeX and LuaLaTeX all compile, and that runs no command of its own.

import { oneLine } from "../dom.js";

const LATEX_SIGNS = {
  "\\": "\\textbackslash{}",
  "~": "\\textasciitilde{}",
  "^": "\\textasciicircum{}",
  "<": "\\textless{}",
  ">": "\\textgreater{}",
  "|": "\\textbar{}",
  "−": "$-$",
  ʻ: "`",
  ʼ: "'",
};
const LATEX_ACCENTS = {
  "\u0300": "`",
  "\u0301": "'",
  "\u0302": "^",
  "\u0303": "~",
  "\u0304": "=",
  "\u0306": "u",
  "\u0307": ".",
  "\u0308": '"',
  "\u030a": "r",
  "\u030b": "H",
  "\u030c": "v",
  "\u0323": "d",
  "\u0327": "c",
};
const IN_EVERY_ENGINE = /[ -~‘’“”–—…¡¿£€§°×ßæÆœŒøØłŁı]/;
const LONGEST_UNBROKEN = 13;
const CODE_POINT_WIDTH = 10;

// pdfLaTeX stops at a character that it has no font for, so there its code point is printed.
export const CHARACTER_MACRO =
  "\\providecommand{\\permemchar}[2]{\\ifdefined\\Umathcode#2\\else[U+#1]\\fi\\allowbreak}";

// `breakable` is for a paragraph, from which a long word would stick out.
export function latexText(text, breakable = false) {
  const characters = (part) => [...part].map(latexCharacter).join("");
  const word = (part) =>
    part
      .match(new RegExp(`.{1,${LONGEST_UNBROKEN}}`, "gu"))
      .map(characters)
      .join("\\penalty500{}");
  return oneLine(text.normalize("NFC").replace(/(?!\s)\p{C}/gu, ""))
    .replace(/[^ -]+/g, breakable ? word : characters)
    .replace(/^[[*]/, "{$&}"); // The `\\` that ends the row before would take these for its argument.
}

// In letters, as pdfLaTeX prints it.
export function latexWidth(text) {
  const width = (character) => (latexCharacter(character).startsWith("\\permemchar") ? CODE_POINT_WIDTH : 1);
  return d3.sum(oneLine(text.normalize("NFC")), width);
}

function latexCharacter(character) {
  if (LATEX_SIGNS[character]) return LATEX_SIGNS[character];
  if ("&%$#_{}".includes(character)) return `\\${character}`;
  if (IN_EVERY_ENGINE.test(character)) return character;
  const [letter, accent, another] = character.normalize("NFD");
  if (/[a-z]/i.test(letter) && LATEX_ACCENTS[accent] && !another) return `\\${LATEX_ACCENTS[accent]}{${letter}}`;
  return `\\permemchar{${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}}{${character}}`;
}
