// Scores with their 95% intervals. A point is a gate, or a memory system behind a gate under one budget.
// `looks` gives each series its colour and symbol: the place of a point's field `of` among `all`.

import { clipped, textWidth } from "../dom.js";
import { LETTER_WIDTH } from "./chart.js";

const SERIES_HUES = ["blue", "orange", "green", "pink", "red", "sky", "grey"];
const SERIES_SYMBOLS = ["circle", "square", "triangle", "diamond", "star", "cross"];
const CENTRED_LABEL = { labelAnchor: "center", labelArrow: false, labelOffset: 36 };
const LOG_FROM = 8; // The ratio of the largest figure to the smallest.
const MOST_TICKS = 8;

// `size` is the field that goes across.
export function retentionChart(points, looks, size, label) {
  // A line joins budgets that differ in one limit only.
  const otherLimit = ({ token_budget: tokens, entry_budget: entries }) => {
    if (size === "entry_budget") return tokens ? `at most ${tokens} tokens` : "no limit on tokens";
    if (!tokens) return "no limit on tokens";
    return entries ? `at most ${entries} entries` : "no limit on entries";
  };
  const series = d3.flatGroup(points, (point) => point.name, otherLimit);
  const sizes = d3.sort(new Set(points.map((point) => point[size])));
  const log = sizes.at(-1) / sizes[0] >= LOG_FROM;
  const fromZero = size === "tokens_held" && !log;

  return (width, colours) => {
    const lines = series.map(([name, limit, unsorted], index) => {
      const own = d3.sort(unsorted, (point) => point[size]);
      const look = lookOf(own[0], looks, colours);
      const beside = { x: size, dx: size === "tokens_held" ? 0 : nudge(index, series.length) };
      const line = { y: scoreOf, stroke: look.fill, strokeWidth: 2, strokeDasharray: own[0].hindsight ? "5 4" : null };
      const alone = series.filter(([other]) => other === name).length === 1;
      return {
        marks: [Plot.line(own, { ...beside, ...line }), scoreMarks(own, beside, look)],
        entry: { label: labelOf(own[0]) + (alone ? "" : `, ${limit}`), ...look },
      };
    });
    const axis = { ...CENTRED_LABEL, label: `${label}${log ? " (log scale)" : ""}` };
    const marks = [Plot.axisX({ ...axis, ...sizeTicks(sizes, size, log) }), lines.map((line) => line.marks)];
    const x = { type: log ? "log" : "linear", inset: 30, zero: fromZero };
    return { options: { ...scoreFrame(width, "Retention"), x, marks }, legend: lines.map((line) => line.entry) };
  };
}

function sizeTicks(sizes, size, log) {
  if (size !== "tokens_held" && sizes.length <= MOST_TICKS) return { ticks: sizes, tickFormat: wholeNumber };
  const steps = sizes.at(-1) / sizes[0] > 200 ? [1] : [1, 2, 5];
  const round = d3.cross(d3.range(10), steps, (power, step) => step * 10 ** power);
  return { ticks: log ? round.filter((tick) => tick >= sizes[0] && tick <= sizes.at(-1)) : 4, tickFormat: shortNumber };
}

// `unit` is the field that goes across. Zero is a common cost, so a wide range gets a scale that is log only above it.
export function costChart(points, looks, unit, label, measure) {
  const [least, most] = d3.extent(points.map((point) => point[unit]).filter(Boolean));
  const log = most / least >= LOG_FROM * 4;
  const powers = log
    ? d3.range(Math.floor(Math.log10(least)), Math.ceil(Math.log10(most)) + 1).map((n) => 10 ** n)
    : [];

  return (width, colours) => {
    const dots = points.map((point) => {
      const level = points.filter((other) => other[unit] === point[unit]);
      const look = lookOf(point, looks, colours);
      const beside = { x: unit, dx: nudge(level.indexOf(point), level.length) };
      const cost = `; ${label}: ${point[unit].toLocaleString("en", { maximumSignificantDigits: 3 })}`;
      return { marks: scoreMarks([point], beside, look, cost), entry: { label: labelOf(point), ...look } };
    });
    const text = unit === "dollars" ? (value) => `$${shortNumber(value)}` : shortNumber;
    const axis = { ...CENTRED_LABEL, label: `${label}${log ? " (log scale above 0)" : ""}` };
    const x = log
      ? { type: "symlog", constant: powers[0] / 3, domain: [0, powers.at(-1)] }
      : { domain: [0, most], nice: true };
    const ticks = log
      ? Plot.axisX([0, ...powers], { ...axis, text })
      : Plot.axisX({ ...axis, ticks: 5, tickFormat: text });
    const options = {
      ...scoreFrame(width, measure),
      x: { ...x, inset: 24 },
      marks: [ticks, dots.map((dot) => dot.marks)],
    };
    return { options, legend: dots.map((dot) => dot.entry) };
  };
}

// A `tall` one is as high as the chart beside it.
export function gateChart(points, looks, tall) {
  return (width, colours) => {
    const domain = points.map(labelOf);
    const letters = Math.min(Math.floor(width / 2 / LETTER_WIDTH), d3.max(domain, textWidth));
    const marks = points.map((point) => {
      const [look, { value, low, high }, y] = [lookOf(point, looks, colours), point.score, labelOf(point)];
      return [
        Plot.ruleY([y], { x1: low ?? value, x2: high ?? value, stroke: look.fill, marker: "tick" }),
        Plot.dot([[value, y]], { ...look, r: 4.5, title: () => scoreText(point) }),
      ];
    });
    const x = { domain: [0, 1], grid: true, ticks: 5, label: "F1", ...CENTRED_LABEL };
    const y = { domain, type: "point", label: null, tickSize: 0, tickFormat: (name) => clipped(name, letters) };
    const height = Math.max(tall && width > 480 ? 420 : 0, 64 + 30 * points.length);
    const size = { height, marginTop: 8, marginLeft: 12 + letters * LETTER_WIDTH, marginBottom: 40 };
    const isClipped = (point) => textWidth(labelOf(point)) > letters;
    const legend = points
      .filter(isClipped)
      .map((point) => ({ label: labelOf(point), ...lookOf(point, looks, colours) }));
    return { options: { ...size, x, y, marks }, legend };
  };
}

function scoreFrame(width, label) {
  const y = { domain: [0, 1], grid: true, label, labelArrow: false };
  return { height: Math.min(360, width * 0.9), marginTop: 30, marginBottom: 40, y };
}

function scoreMarks(points, beside, look, more = "") {
  const bounds = { y1: (point) => point.score.low, y2: (point) => point.score.high };
  const bounded = points.filter((point) => point.score.low !== null);
  return [
    Plot.ruleX(bounded, { ...beside, ...bounds, stroke: look.fill, strokeWidth: 1.2, marker: "tick", opacity: 0.75 }),
    Plot.dot(points, { ...beside, y: scoreOf, ...look, r: 4.5, title: (point) => scoreText(point) + more }),
  ];
}

// In pixels, so that the intervals of points at one place do not overlap.
function nudge(index, count) {
  return (index - (count - 1) / 2) * Math.min(6, 40 / count);
}

function lookOf(point, { of, all }, colours) {
  const index = all.indexOf(point[of]);
  return {
    fill: colours[SERIES_HUES[index % SERIES_HUES.length]],
    symbol: SERIES_SYMBOLS[index % SERIES_SYMBOLS.length],
  };
}

function labelOf({ name, hindsight }) {
  return hindsight && !name.endsWith("hindsight") ? `${name} (hindsight)` : name;
}

function scoreOf(point) {
  return point.score.value;
}

function scoreText({ name, budget, score: { value, low, high } }) {
  const interval = low === null ? "" : ` [${low.toFixed(3)}, ${high.toFixed(3)}]`;
  return `${name}${budget ? ` at ${budget}` : ""}: ${value.toFixed(3)}${interval}`;
}

function shortNumber(value) {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

function wholeNumber(value) {
  return value.toLocaleString("en");
}
