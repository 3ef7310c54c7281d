// The answers first, and then the benchmark's audit, ratings, size and cost.

import { extentOf, partialBadge } from "../about.js";
import { answersCard } from "../answers.js";
import { advice, counted, el, notice } from "../dom.js";
import { address } from "../routes.js";
import { tableCard } from "../tables.js";
import { explained } from "../terms.js";
import { auditCard } from "./audit.js";

const INTRODUCTION =
  "Each of a user's sessions with an assistant is long-horizon or transient. A gate chooses which to store, and a " +
  "memory system must keep their reference memories within a budget. Choose an underlined term for its meaning.";

export function overviewView(summary) {
  const { answers, quality, agreement, cost, results } = summary;
  const caveats = ({ caveats }) => caveats.map((caveat) => advice(caveat));
  return [
    el("h1", {}, "Overview"),
    el("p.muted", {}, explained(INTRODUCTION)),
    notice(summary.sampled),
    summary.notes.map(notice),
    answersCard([answers.audit, answers.history, ...leaderAnswers(results), answers.people]),
    el("dl.tiles", {}, summary.totals.map(tile)),
    auditCard(summary),
    agreement?.tables.map((table, index) => tableCard(table, !index && caveats(agreement))),
    el("div.columns.uneven", {}, tableCard(summary.size), quality && tableCard(quality.table, caveats(quality))),
    tableCard(cost),
    el("p.muted", {}, `Made by permem-gen ${summary.version}. This page makes no network request.`),
  ];
}

function tile([name, total]) {
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const figure = total < 1e5 ? total.toLocaleString("en") : compact.format(total);
  return el("div.card", {}, el("dt", {}, explained(name)), el("dd", {}, figure));
}

function leaderAnswers(results) {
  if (!results) {
    const remedy = "Run `permem-gen evaluate BENCH --out DIR`, and make the report again with `--results DIR`.";
    return [{ question: "Which system leads?", verdict: "No results came with this report.", details: [remedy] }];
  }
  return [
    leaderAnswer(results, "system_answer", "systems", "about"),
    leaderAnswer(results, "gate_answer", "gates", "gates_about"),
  ];
}

// The comparison that can say most about the first folder gives the answer. Others get a line if they add something.
function leaderAnswer({ groups }, answer, entrants, about) {
  const names = (group) => [...new Set(group[entrants].map((point) => point.name))].sort();
  const conditions = (group) => JSON.stringify([names(group), group[about].judge]);
  const answering = groups.filter((group) => group[answer]);
  const widest = d3.groups(answering, conditions).map(([, alike]) => d3.greatest(alike, (group) => group.users));
  const [first, ...others] = d3.sort(
    widest,
    (group) => !group.has_first_folder,
    (group) => names(group).length < 2,
    (group) => group.too_few_users,
    (group) => -names(group).length,
  );
  const scope = (group) => {
    const judge = entrants === "systems" ? `, by the ${group.about.judge} judge` : "";
    const href = address("results", { group: groups.indexOf(group) });
    const among = counted(names(group).length, entrants.slice(0, -1));
    return [partialBadge(group.about), " ", el("a", { href }, `${among} on ${extentOf(group.about)}${judge}`)];
  };
  if (!first) return null;
  const more = others.map((group) => el("p.muted.other", {}, scope(group), `: ${group[answer].verdict}`));
  return { ...first[answer], scope: el("p.muted", {}, scope(first)), more };
}
