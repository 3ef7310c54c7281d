// A table as Markdown, in which every cell stays text.

import { aboutTable, captionOf } from "../about.js";
import { oneLine } from "../dom.js";

export function tableAsMarkdown(table) {
  const { title, header, rows, labels } = table;
  const escaped = (cell) => oneLine(cell).replace(/[\\`*_[\]<>|&~$]/g, "\\$&");
  const line = (cells) => `| ${cells.join(" | ")} |\n`;
  const rule = header.map((_, column) => (column < labels ? ":--" : "--:"));
  const lines = [header.map(escaped), rule, ...rows.map((row) => row.map(escaped))].map(line).join("");
  return `**${escaped(title)}.** ${escaped(captionOf(aboutTable(table)))}\n\n${lines}`;
}
