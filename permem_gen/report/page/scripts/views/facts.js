// One user's reference memories and, with results, what became of each.

import { isPartial } from "../about.js";
import { chartCard } from "../charts/chart.js";
import { STATES, historyChart } from "../charts/history.js";
import { firstGate, loadUser, typeOf } from "../data.js";
import { advice, card, el, notice, picker } from "../dom.js";
import { amendAddress, go, route, sessionAddress } from "../routes.js";
import { grid, ownTable, tableTools } from "../tables.js";
import { userHeading } from "./users.js";

const FACTS_A_PAGE = 80;
// Where no scores fit all of the reader's choices, the earlier of these are kept.
const CELL_FIELDS = { gate: "Gate", memory: "Memory", budget: "Budget", folder: "Folder" };

export async function factsView(summary, place) {
  const user = await loadUser(summary, place.user);
  if (!user.facts.size) return [userHeading(summary, user), notice("This user has no reference memories.")];
  const wanted = { ...place, gate: place.gate ?? firstGate(user.histories.map((cell) => cell.gate)) };
  const { cell, pickers } = chosenCell(user.histories, wanted, summary.results?.folders);
  if (cell && route().view === "facts") amendAddress({ gate: cell.gate }); // So that links lead to the same gate.
  const spans = new Map(cell?.facts);
  const facts = [...user.facts.values()].map((fact) => ({ ...fact, spans: spans.get(fact.id) ?? [] }));
  const starts = d3.range(0, facts.length, FACTS_A_PAGE);
  const start = starts[place.page] ?? 0;
  const shown = facts.slice(start, start + FACTS_A_PAGE);
  const pages = starts.map((from, page) => [page, `${from + 1} to ${Math.min(from + FACTS_A_PAGE, facts.length)}`]);
  const about = { ...summary.about, ...(cell && aboutCell(cell, summary.results.folders[cell.folder])), user: user.id };
  const drawn = {
    ...about,
    note: pages.length > 1 ? `facts ${start + 1} to ${start + shown.length} of ${facts.length}` : "",
  };
  const guide = "A row runs for as long as its fact is needed. It is thick while the fact is held.";
  const unscored = "This user has no fact histories. They come from `evaluate`, under the exact protocol.";
  const otherGate = cell && place.gate && ![cell.gate, "-"].includes(place.gate);
  return [
    userHeading(summary, user),
    summary.results && !cell && advice(unscored),
    otherGate && notice(`No memory system was scored on this user behind ${place.gate}, so this shows ${cell.gate}.`),
    el("div.controls", {}, pickers, pages.length > 1 && picker("Facts", pages, place.page, (page) => go({ page }))),
    cell && chartCard(`Fact histories of ${user.id}`, drawn, historyChart(user, shown), advice(guide)),
    factsCard(user, about, facts, shown, Boolean(cell)),
  ];
}

function chosenCell(cells, wanted, folders) {
  const pickers = [];
  for (const [field, label] of cells.length ? Object.entries(CELL_FIELDS) : []) {
    const values = [...new Set(cells.map((cell) => cell[field]))];
    const chosen = values.find((value) => String(value) === wanted[field]) ?? values[0];
    const options = values.map((value) => [value, field === "folder" ? folders[value].label : value]);
    if (field !== "folder" || values.length > 1)
      pickers.push(picker(label, options, chosen, (to) => go({ [field]: to })));
    cells = cells.filter((cell) => cell[field] === chosen);
  }
  return { cell: cells[0], pickers };
}

function aboutCell({ memory, gate, budget }, folder) {
  const { coverage, judge, protocol } = folder.about;
  return { ...(isPartial(folder.about) && { coverage }), memory, gate, budget, judge, protocol };
}

function factsCard(user, about, facts, shown, scored) {
  const header = ["Id", "Fact", "Type", "Session", ...(scored ? ["History, by session"] : [])];
  const row = (fact) =>
    [fact.id, fact.fact, typeOf(fact), fact.session.session_id, historyText(fact)].slice(0, header.length);
  const table = ownTable(`Facts of ${user.id}`, about, header, facts.map(row));
  const link = (fact) =>
    el("a.prose", { href: sessionAddress(fact.session, { fact: fact.id }), dir: "auto" }, fact.fact);
  const linked = shown.map((fact) => row(fact).map(String).with(1, link(fact)));
  return card(table.title, tableTools(table), grid({ ...table, rows: linked }));
}

function historyText({ spans }) {
  const told = spans.map(([state, first, last]) => `${STATES[state].name} ${first}${last > first ? `–${last}` : ""}`);
  return told.join(", ") || "Not scored";
}
