// CSV in which numbers are numbers, and text is nothing that a spreadsheet would run.

import { aboutTable } from "../about.js";

const FORMULA = /^[\t\r]|^\s*[=+\-@＝＋－＠]/;

// A table's `data` has each figure in columns of its own. What it is `about` follows, the same in every row.
export function tableAsCsv(table) {
  const [data, added] = [table.data, aboutTable(table)];
  return asCsv({
    header: [...data.header, ...Object.keys(added)],
    rows: data.rows.map((row) => [...row, ...Object.values(added)]),
  });
}

export function asCsv({ header, rows }) {
  const lines = [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
  return `\ufeff${lines.join("")}`; // Without the mark, Excel does not take the file for UTF-8.
}

function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const inert = cell !== "-" && FORMULA.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
