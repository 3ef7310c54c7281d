// A table as LaTeX that fits the page. Headings and long text wrap, intervals go under their values if need be,
// what is still too wide is scaled down, and a long table comes in parts.

import { aboutTable, captionOf } from "../about.js";
import { wrapped } from "../dom.js";
import { CHARACTER_MACRO, latexText, latexWidth } from "./latex-text.js";

// Widths are in letters of \footnotesize, which are about half an em.
const PAGE_LETTERS = 100; // A conference paper's page takes more. The article class scales this to about 85%.
const STACKED_FROM = 120;
const COLUMN_LETTERS = 52; // One of a paper's two.
const COLUMN_GAP = 2;
const NARROWEST_PARAGRAPH = 20;
const PAGE_LINES = 34;
const WAITING_FLOATS = 10;
const STACK_MACRO = "\\providecommand{\\permemstack}[2][b]{\\begin{tabular}[#1]{@{}r@{}}#2\\end{tabular}}";

export function tableAsLatex(table) {
  const { title, header, rows, labels } = table;
  const plain = columnsOf(header, rows, labels, false);
  const columns = totalWidth(plain) < STACKED_FROM ? plain : columnsOf(header, rows, labels, true);
  const float = totalWidth(columns) > COLUMN_LETTERS ? "table*" : "table";
  const line = (cells) => `${cells.join(" & ")} \\\\`;
  const parts = pagesOf(rows, columns).map((own, index, all) => {
    const part = all.length > 1 ? `, part ${index + 1} of ${all.length}` : "";
    // LaTeX can hold back only so many floats.
    const flush = index + 1 === all.length ? all.length > 2 : (index + 1) % WAITING_FLOATS === 0;
    return [
      `\\begin{${float}}[tp]`,
      "\\centering\\sloppy\\setlength{\\belowcaptionskip}{4pt}",
      `\\caption{${latexText(`${title}${part}. ${captionOf(aboutTable(table))}`, true)}}`,
      "\\footnotesize\\setlength{\\tabcolsep}{4pt}",
      "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%",
      `\\begin{tabular}{@{}${columns.map((column) => column.type).join("")}@{}}`,
      "\\toprule",
      line(columns.map((column) => column.heading)),
      "\\midrule",
      ...own.map((row) => line(row.map((cell, at) => columns[at].latex(cell)))),
      "\\bottomrule",
      "\\end{tabular}}",
      `\\end{${float}}${flush ? "\n\\clearpage" : ""}\n`,
    ].join("\n");
  });
  const body = parts.join("\n");
  const macros = [body.includes("\\permemstack") && STACK_MACRO, body.includes("\\permemchar") && CHARACTER_MACRO];
  return ["% Needs \\usepackage{array,booktabs,graphicx}", ...macros.filter(Boolean), body].join("\n");
}

// A column has its `type`, `heading` and `width`, and gives a cell's `latex` and how many `lines` it takes.
function columnsOf(header, rows, labels, stacked) {
  const cells = (at) => rows.map((row) => row[at]);
  const figures = header.slice(labels).map((heading, at) => figureColumn(heading, cells(labels + at), stacked));
  const widths = header.slice(0, labels).map((heading, at) => d3.max([heading, ...cells(at)], latexWidth));
  const room = PAGE_LETTERS - totalWidth(figures) - COLUMN_GAP * labels;
  let most = PAGE_LETTERS;
  while (most > NARROWEST_PARAGRAPH && d3.sum(widths, (width) => Math.min(width, most)) > room) most--;
  return [...widths.map((width, at) => textColumn(header[at], width, most)), ...figures];
}

function textColumn(heading, width, most) {
  if (width <= most) return { type: "l", heading: latexText(heading), width, latex: latexText, lines: () => 1 };
  return {
    type: `>{\\raggedright\\arraybackslash}p{${most / 2}em}`,
    heading: latexText(heading, true),
    width: most,
    latex: (cell) => latexText(cell, true),
    lines: (cell) => Math.ceil((1.15 * latexWidth(cell)) / most),
  };
}

function figureColumn(heading, cells, stacked) {
  const linesOf = (cell) => (stacked ? cell.split(/ (?=[[(])/) : [cell]);
  const longestWord = d3.max(heading.split(" "), latexWidth);
  const width = d3.max([longestWord, ...cells.flatMap(linesOf).map(latexWidth)]);
  const figure = (text) => latexText(text).replace(/-(?=\d)/g, () => "$-$");
  const stack = (lines, anchor) => (lines.length > 1 ? `\\permemstack${anchor}{${lines.join("\\\\")}}` : lines[0]);
  return {
    type: "r",
    heading: stack(
      wrapped(heading, width).map((text) => latexText(text)),
      "",
    ),
    width,
    latex: (cell) => stack(linesOf(cell).map(figure), "[t]"),
    lines: (cell) => linesOf(cell).length,
  };
}

function totalWidth(columns) {
  return d3.sum(columns, (column) => column.width + COLUMN_GAP);
}

function pagesOf(rows, columns) {
  const pages = [[]];
  let used = 0;
  for (const row of rows) {
    const lines = d3.max(row, (cell, at) => columns[at].lines(cell));
    if (used && used + lines > PAGE_LINES) [used, pages[pages.length]] = [0, []];
    pages.at(-1).push(row);
    used += lines;
  }
  return pages;
}
