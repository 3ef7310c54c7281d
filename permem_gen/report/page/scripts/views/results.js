// What `gate` or `evaluate` measured.

import { chartCard } from "../charts/chart.js";
import { gateChart, retentionChart } from "../charts/scores.js";
import { advice, card, el } from "../dom.js";
import { tableCard } from "../tables.js";

export function resultsView({ results }) {
  const heading = el("h1", {}, "Results");
  if (!results) {
    const remedy = "Run `permem-gen evaluate BENCH --out DIR`, then make the report again with `--results DIR`.";
    return [heading, card("This report holds no results", null, advice(remedy))];
  }
  const gates = [...new Set([...results.gates, ...results.retention].map((score) => score.gate))];
  const scored = results.retention.filter((score) => score.retention);
  const unit = scored.some((score) => score.token_budget) ? "tokens" : "entries";
  const charts = d3
    .flatGroup(
      scored.filter((score) => score.token_budget ?? score.budget),
      (score) => score.memory,
      (score) => (unit === "tokens" ? score.budget : null),
    )
    .map(([memory, entries, own]) => {
      const title = `Retention against budget, ${memory}${entries ? `, at most ${entries} entries` : ""}`;
      const points = own.map((score) => ({ ...score, budget: score.token_budget ?? score.budget }));
      return chartCard(title, retentionChart(points, gates, unit));
    });
  const withF1 = results.gates.filter((score) => score.f1);
  if (withF1.length) charts.push(chartCard("F1 of each gate", gateChart(withF1, gates)));
  const guide =
    `Whiskers are ${results.confidence} intervals over users. A hindsight gate sees more than an online one can.` +
    (scored.length ? ` Retention is by the ${results.judge}.` : "");
  return [
    heading,
    charts.length && [advice(guide), el("div.columns", {}, charts)],
    results.tables.map((table) => tableCard(table)),
    card(
      "How these were scored",
      null,
      results.provenance.map((line) => el("p.muted", {}, line)),
    ),
  ];
}
