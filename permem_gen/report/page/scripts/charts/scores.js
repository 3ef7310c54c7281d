// Scores with their 95% intervals. Each gate has a colour and a symbol, the same in every chart.

import { clipped, textWidth } from "../dom.js";
import { LETTER_WIDTH } from "./chart.js";

const SERIES_HUES = ["blue", "orange", "green", "pink", "red", "sky", "grey"];
const SERIES_SYMBOLS = ["circle", "square", "triangle", "diamond", "star", "cross"];
const CENTRED_LABEL = { labelAnchor: "center", labelArrow: false, labelOffset: 36 };

// `scores` are those of one memory system, and `gates` names every gate in the results.
export function retentionChart(scores, gates, unit) {
  const budgets = d3.sort(new Set(scores.map((score) => score.budget)));
  const series = d3.groups(
    d3.sort(scores, (score) => score.budget),
    (score) => score.gate,
  );

  return (width, colours) => {
    const lines = series.map(([gate, own], index) => {
      const look = lookOf(gates.indexOf(gate), colours);
      const beside = { x: "budget", dx: (index - (series.length - 1) / 2) * 6 }; // so that intervals do not overlap
      const y = (score) => score.retention.value;
      const title = (score) => `${gate} at ${score.budget}: ${withInterval(score.retention)}`;
      const bounds = { y1: (score) => score.retention.low, y2: (score) => score.retention.high };
      const marks = [
        Plot.ruleX(own, { ...beside, ...bounds, stroke: look.fill, strokeWidth: 1.5, marker: "tick" }),
        Plot.line(own, {
          ...beside,
          y,
          stroke: look.fill,
          strokeWidth: 2,
          strokeDasharray: own[0].hindsight ? "5 4" : null,
        }),
        Plot.dot(own, { ...beside, y, ...look, r: 4.5, title }),
      ];
      return { marks, entry: { label: labelOf(own[0]), ...look } };
    });
    const spread = budgets.at(-1) / budgets[0] >= 8;
    const label = `Budget (${unit}${spread ? ", log scale" : ""})`;
    const x = { type: spread ? "log" : "linear", inset: 30 };
    const y = { domain: [0, 1], grid: true, label: "Retention", labelArrow: false };
    const axis = Plot.axisX(budgets, { ...CENTRED_LABEL, label, text: (budget) => budget.toLocaleString("en") });
    const marks = [axis, lines.map((line) => line.marks)];
    const options = { height: Math.min(360, width * 0.9), marginTop: 30, marginBottom: 40, x, y, marks };
    return { options, legend: lines.map((line) => line.entry) };
  };
}

export function gateChart(scores, gates) {
  return (width, colours) => {
    const letters = Math.min(
      Math.floor(width / 3 / LETTER_WIDTH),
      d3.max(scores, (score) => textWidth(score.gate)),
    );
    const looks = scores.map((score) => lookOf(gates.indexOf(score.gate), colours));
    const marks = scores.map(({ gate, f1 }, index) => [
      Plot.ruleY([gate], {
        x1: f1.low ?? f1.value,
        x2: f1.high ?? f1.value,
        stroke: looks[index].fill,
        marker: "tick",
      }),
      Plot.dot([[f1.value, gate]], { ...looks[index], r: 4.5, title: () => `${gate}: ${withInterval(f1)}` }),
    ]);
    const x = { domain: [0, 1], grid: true, ticks: 5, label: "F1", ...CENTRED_LABEL };
    const domain = scores.map((score) => score.gate);
    const y = { domain, type: "point", label: null, tickSize: 0, tickFormat: (gate) => clipped(gate, letters) };
    const size = {
      height: Math.max(width < 480 ? 0 : 360, 60 + 34 * scores.length),
      marginLeft: 20 + letters * LETTER_WIDTH,
      marginBottom: 40,
    };
    const legend = scores.map((score, index) => ({ label: labelOf(score), ...looks[index] }));
    return { options: { ...size, x, y, marks }, legend };
  };
}

function lookOf(index, colours) {
  return {
    fill: colours[SERIES_HUES[index % SERIES_HUES.length]],
    symbol: SERIES_SYMBOLS[index % SERIES_SYMBOLS.length],
  };
}

function labelOf({ gate, hindsight }) {
  return hindsight ? `${gate} (hindsight)` : gate;
}

function withInterval({ value, low, high }) {
  return value.toFixed(3) + (low === null ? "" : ` [${low.toFixed(3)}, ${high.toFixed(3)}]`);
}
