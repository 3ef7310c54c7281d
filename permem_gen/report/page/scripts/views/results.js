// What `gate` and `evaluate` measured: one like-for-like comparison at a time, and then one folder's own tables.

import { extentOf, isPartial } from "../about.js";
import { answersCard } from "../answers.js";
import { advice, capitalised, card, counted, el, notice, picker } from "../dom.js";
import { go } from "../routes.js";
import { tableCard } from "../tables.js";
import { explained } from "../terms.js";
import { scoreCharts } from "./score-charts.js";

const MOST_UNFOLDED = 2;

export function resultsView({ results }, place) {
  if (!results) {
    const remedy = "Run `permem-gen evaluate BENCH --out DIR`, then make the report again with `--results DIR`.";
    return [el("h1", {}, "Results"), card("This report holds no results", null, advice(remedy))];
  }
  const { groups, folders } = results;
  const group = groups[place.group] ?? groups[0];
  const choose = (index) => go({ group: index, behind: null, across: null, cost: null });
  // The users' names are long, and needed only where they alone tell two comparisons apart.
  const short = groups.map((own) => groupName(own).replace(/(?<=users) \([^)]*\)/, ""));
  const isUnique = (name) => short.indexOf(name) === short.lastIndexOf(name);
  const choices = short.map((name, index) => [index, isUnique(name) ? name : groupName(groups[index])]);
  return [
    el(
      "div.heading",
      {},
      el("h1", {}, "Results"),
      groups.length > 1 && picker("Compare", choices, place.group, choose),
    ),
    group && comparison(group, results, place),
    folderSection(folders, folders[place.folder] ?? folders[0]),
  ];
}

function groupName({ systems, gates, about }) {
  const count = new Set(systems.map((point) => point.name)).size;
  const entrants = [count && counted(count, "system"), gates.length && counted(gates.length, "gate")].filter(Boolean);
  const judge = about.judge ? `; ${about.judge} judge, ${about.protocol} protocol` : "";
  return `${entrants.join(" and ") || "Decisions"} on ${extentOf(about)}${judge}`;
}

function comparison(group, results, place) {
  const { about, judge, narrowed, left_out: leftOut, cautions } = group;
  const method = [
    !isPartial(about) && `Every figure in this comparison is on ${extentOf(about)}.`,
    judge && `Retention is under the ${about.protocol} protocol, by the ${judge}.`,
    `Brackets and whiskers are ${results.confidence} intervals over users.`,
  ];
  const cut = ` The scores of ${narrowed.join(", ")} are cut down to these users, so that all are like for like.`;
  return [
    el("p.muted", {}, explained(method.filter(Boolean).join(" "))),
    isPartial(about) && notice(`${capitalised(about.coverage)}.${narrowed.length ? cut : ""}`),
    leftOut.length && leftOutNote(leftOut),
    cautions.map(notice),
    answersCard([group.system_answer, group.gate_answer]),
    el("div.columns.charts", {}, scoreCharts(group, results, place)),
    group.tables.map((table) => tableCard(table)),
  ];
}

function leftOutNote(reasons) {
  const folders = counted(reasons.length, "folder");
  const summary = `Scores from ${folders} are not like for like, and are left out here. “Compare” leads to them.`;
  const items = reasons.map((reason) => el("li", {}, `${reason}.`));
  const details = el(
    "details",
    { open: reasons.length <= MOST_UNFOLDED },
    el("summary", {}, summary),
    el("ul", {}, items),
  );
  return el("div.notice", { role: "note" }, details);
}

function folderSection(folders, folder) {
  const choices = folders.map((own, index) => [index, own.label]);
  const chooser = picker("Folder", choices, folders.indexOf(folder), (index) => go({ folder: index }));
  return [
    el("div.heading.part", {}, el("h2", {}, `Every table of ${folder.label}`), folders.length > 1 && chooser),
    isPartial(folder.about) && notice(`${capitalised(folder.about.coverage)}.`),
    card(
      "How these were scored",
      null,
      folder.provenance.map((line) => el("p.muted", {}, line)),
    ),
    folder.tables.map((table) => tableCard(table)),
  ];
}
