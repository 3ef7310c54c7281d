// The charts of one comparison, and the reader's choices of what they show.

import { chartCard } from "../charts/chart.js";
import { costChart, gateChart, retentionChart } from "../charts/scores.js";
import { capitalised, el, picker } from "../dom.js";
import { go } from "../routes.js";
import { explained } from "../terms.js";

const SIZES = { token_budget: "Token budget", tokens_held: "Tokens held", entry_budget: "Entry budget" };
const COSTS = { dollars: "US dollars", tokens: "Model tokens", calls: "Model calls" };
const SYSTEM_COST = { measure: "Retention", key: "cost", label: "Cost in" };
const GATE_COST = { measure: "F1", key: "gate_cost", label: "Gates' cost in" };

export function scoreCharts({ systems, gates, about, gates_about: gatesAbout }, results, place) {
  const [names, gateNames] = [distinct(systems, "name"), distinct(gates, "name")];
  // With one memory system a series is a gate, and looks the same in every chart.
  const byGate = { of: "gate", all: distinct([...gates, ...systems], "gate") };
  const looks = distinct(systems, "memory").length === 1 ? byGate : { of: "name", all: names };
  const gateLooks = { of: "name", all: gateNames };
  const inFront = distinct(systems, "gate");
  const behind = inFront.includes(place.behind) ? place.behind : "";
  const shown = systems.filter((point) => !behind || point.gate === behind);
  const gatePicker =
    inFront.length > 1 &&
    names.length > inFront.length &&
    picker("Behind", [["", "Every gate"], ...inFront.map(twice)], behind, (gate) => go({ behind: gate }));
  const ofGates = { ...gatesAbout, gate: gateNames.join("; ") };
  const priced = results.sessions_priced;
  const gatesCall = gates.some((gate) => gate.calls);
  return [
    shown.length && retentionCard(shown, looks, about, place, gatePicker),
    shown.length && systemCostCard(shown, looks, about, place, priced),
    gates.length && chartCard("F1 of each gate", ofGates, gateChart(gates, gateLooks, gatesCall)),
    gatesCall && costCard(GATE_COST, gates, gateLooks, ofGates, place, priced),
  ];
}

function retentionCard(points, looks, about, place, gatePicker) {
  const known = (size) => points.filter((point) => point[size]);
  const offered = Object.keys(SIZES).filter((size) => known(size).length);
  if (!offered.length) return null;
  const size = offered.includes(place.across) ? place.across : d3.greatest(offered, (own) => known(own).length);
  const options = offered.map((own) => [own, SIZES[own]]);
  const absent = points.filter((point) => !point[size]).map((point) => `${point.name} at ${point.budget}`);
  const note = absent.length ? `not drawn, for want of a figure on this axis: ${absent.join("; ")}` : "";
  return chartCard(
    `Retention against ${size === "entry_budget" ? "entries" : "tokens"}`,
    { ...about, ...namedIn(known(size)), note },
    retentionChart(known(size), looks, size, SIZES[size]),
    el(
      "div.controls",
      {},
      options.length > 1 && picker("Across", options, size, (across) => go({ across })),
      gatePicker,
    ),
  );
}

// Retention depends on the budget, so this shows one at a time: at first the middle one of those that most share.
function systemCostCard(points, looks, about, place, priced) {
  const byBudget = d3.group(points, (point) => point.budget);
  const budgets = [...byBudget.keys()].filter((own) => byBudget.get(own).some((point) => point.calls));
  if (!budgets.length) return heldCostCard(points, looks, about);
  const most = d3.max(budgets, (own) => byBudget.get(own).length);
  const shared = budgets.filter((own) => byBudget.get(own).length === most);
  const budget = budgets.includes(place.budget) ? place.budget : shared[Math.floor((shared.length - 1) / 2)];
  const chooser = budgets.length > 1 && picker("Budget", budgets.map(twice), budget, (own) => go({ budget: own }));
  const own = byBudget.get(budget);
  return costCard({ ...SYSTEM_COST, chooser }, own, looks, { ...about, ...namedIn(own) }, place, priced);
}

function heldCostCard(points, looks, about) {
  const known = points.filter((point) => point.tokens_held);
  if (!known.length) return null;
  const unseen = points.filter((point) => point.calls === null);
  const note = unseen.length ? `model calls are unknown for: ${distinct(unseen, "name").join("; ")}` : "";
  const why = "No system here is known to call a model. What is left to pay for is the tokens held, in every prompt.";
  return chartCard(
    "Retention against cost",
    { ...about, ...namedIn(known), note },
    retentionChart(known, looks, "tokens_held", SIZES.tokens_held),
    el("p.muted", {}, explained(why)),
  );
}

// Some of the `points` call a model. Dollars tell them apart only if each has a price, and unknown is never zero.
function costCard({ measure, key, label, chooser }, points, looks, about, place, priced) {
  const offered = Object.keys(COSTS).filter((unit) => points.some((point) => point[unit]));
  const allPriced = points.every((point) => !point.calls || point.dollars);
  const fitting = offered.find((unit) => allPriced || unit !== "dollars");
  const unit = offered.includes(place[key]) ? place[key] : fitting;
  const known = points.filter((point) => point[unit] !== null);
  const unknown = points.filter((point) => point[unit] === null).map((point) => point.name);
  const notes = [
    about.note,
    `cost is a mean over all the sessions that each was run on${points[0].memory ? ", and includes the gate's" : ""}`,
    unknown.length && `not drawn, as the cost is unknown: ${unknown.join("; ")}`,
  ];
  const options = offered.map((own) => [own, COSTS[own]]);
  const why = `A model here is free or has no known price, so cost is in ${COSTS[unit].toLowerCase()}.`;
  return chartCard(
    `${measure} against cost`,
    { ...about, note: notes.filter(Boolean).map(capitalised).join(". ") },
    costChart(known, looks, unit, `${COSTS[unit]} per ${priced} sessions`, measure),
    el("div.controls", {}, chooser, options.length > 1 && picker(label, options, unit, (own) => go({ [key]: own }))),
    !allPriced && unit !== "dollars" && el("p.muted", {}, explained(why)),
  );
}

function namedIn(points) {
  return Object.fromEntries(["memory", "gate", "budget"].map((key) => [key, distinct(points, key).join("; ")]));
}

function distinct(points, key) {
  return [...new Set(points.map((point) => point[key]))];
}

function twice(name) {
  return [name, name];
}
