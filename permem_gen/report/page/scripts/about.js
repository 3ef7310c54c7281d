// An `about` holds what figures were measured on: benchmark, coverage, gate, budget, judge and so on.
// Every table and chart has one, and so does every file that is saved from them.

import { capitalised, el } from "./dom.js";

const ABOUT_ORDER = ["benchmark", "coverage", "user", "memory", "gate", "budget", "judge", "protocol", "model", "note"];

function aboutEntries(about) {
  return ABOUT_ORDER.filter((key) => about[key]).map((key) => [key, about[key]]);
}

export function captionOf(about) {
  const sentence = ([key, value]) =>
    capitalised(["coverage", "note"].includes(key) ? `${value}.` : `${key}: ${value}.`);
  return aboutEntries(about).map(sentence).join(" ");
}

// What a table says in a column of its own, its caption leaves out.
export function aboutTable({ about, data }) {
  return Object.fromEntries(aboutEntries(about).filter(([key]) => !data.header.includes(key)));
}

export function isPartial({ coverage }) {
  return Boolean(coverage?.startsWith("partial"));
}

export function partialBadge(about) {
  return isPartial(about) && el("span.badge.warn", { title: capitalised(about.coverage) }, "Partial");
}

// The coverage without its first word: "all 20 users".
export function extentOf({ coverage }) {
  return coverage.replace(/^\w+: /, "");
}
