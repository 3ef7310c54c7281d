// A table on the page. Its first `labels` columns are names, and the rest are figures.

import { aboutTable, captionOf, partialBadge } from "./about.js";
import { button, card, el } from "./dom.js";
import { tableAsCsv } from "./saving/csv.js";
import { saveFigure } from "./saving/files.js";
import { tableAsLatex } from "./saving/latex.js";
import { tableAsMarkdown } from "./saving/markdown.js";
import { explainer, isTerm } from "./terms.js";

const ROWS_UNFOLDED = 12;
const LEAST_FOLDED = 5;

export function tableCard(table, ...below) {
  if (!table) return null;
  const folded = table.rows.length >= ROWS_UNFOLDED + LEAST_FOLDED;
  const body = grid(table);
  if (folded) for (const row of [...body.querySelectorAll("tbody tr")].slice(ROWS_UNFOLDED)) row.className = "folded";
  const unfold = folded && el("details.unfold", {}, el("summary", {}, `All ${table.rows.length} rows`));
  const caption = el("p.muted.caption.printed", {}, captionOf(aboutTable(table)));
  return card(table.title, tableTools(table), body, unfold, caption, below);
}

export function tableTools(table) {
  const formats = [
    ["CSV", "csv", tableAsCsv],
    ["Markdown", "md", tableAsMarkdown],
    ["LaTeX", "tex", tableAsLatex],
  ];
  const tools = formats.map(([name, extension, format]) =>
    button(name, () => saveFigure(table.title, table.about, extension, format(table)), { title: `Save as ${name}` }),
  );
  return [partialBadge(table.about), tools];
}

// For a table that the page makes itself, in which numbers are numbers.
export function ownTable(title, about, header, rows) {
  const data = { header: header.map((name) => name.toLowerCase().replace(/\W+/g, "_")), rows };
  const cells = rows.map((row) => row.map((cell) => String(cell ?? "-")));
  return { title, about, header, rows: cells, labels: header.length, data };
}

export function grid({ title, header, rows, labels }) {
  const explained = explainer();
  const cells = (tag, row, content) =>
    row.map((cell, column) => el(column < labels ? tag : `${tag}.figure`, {}, content(cell)));
  const head = el("thead", {}, el("tr", {}, cells("th", header, explained)));
  const value = (cell) => (typeof cell === "string" && isTerm(cell) && !/^f\d/.test(cell) ? explained(cell) : cell);
  const body = el(
    "tbody",
    {},
    rows.map((row) => el("tr", {}, cells("td", row, value))),
  );
  return el("div.scroll", { tabindex: 0, role: "group", "aria-label": title }, el("table", {}, head, body));
}
