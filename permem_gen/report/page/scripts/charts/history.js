// When each fact was held, and why it was lost. Held is thick and lost is thin, so the main point needs no colour.

import { shiftsOf } from "../data.js";
import { clipped } from "../dom.js";
import { sessionAddress } from "../routes.js";
import { LETTER_WIDTH } from "./chart.js";
import { shiftMarks } from "./timeline.js";

export const STATES = {
  held: { name: "Held", hue: "blue", symbol: "square", why: "an entry in memory keeps it" },
  gated_out: { name: "Gated out", hue: "red", symbol: "cross", why: "the gate skipped its session" },
  never_written: { name: "Never written", hue: "grey", symbol: "circle", why: "no entry ever kept it" },
  overwritten: { name: "Overwritten", hue: "pink", symbol: "diamond", why: "the system changed or deleted its entry" },
  evicted: { name: "Evicted", hue: "orange", symbol: "triangle", why: "the budget pushed its entry out" },
  crowded_out: { name: "Crowded out", hue: "green", symbol: "star", why: "its entry is not among the nearest" },
};

// `facts` carry `spans`: a state, its first session and its last.
export function historyChart(user, facts) {
  const spans = facts.flatMap((fact) => fact.spans.map(([state, first, last]) => ({ fact, state, first, last })));
  const [start, end] = d3.extent(user.sessions, (session) => session.session_id);
  const states = Object.entries(STATES).filter(([state]) => spans.some((span) => span.state === state));

  return (width, colours) => {
    const marginLeft = width < 640 ? 48 : Math.round(width * 0.42);
    const letters = Math.floor(marginLeft / LETTER_WIDTH);
    const label = (fact) => clipped(width < 640 ? fact.id : `${fact.id}  ${fact.fact}`, letters);
    const href = (fact) => sessionAddress(fact.session, { fact: fact.id });
    const bars = states.map(([state, { name, hue, symbol, why }]) => {
      const own = spans.filter((span) => span.state === state);
      const [y, x1, x2] = [(span) => span.fact.id, (span) => span.first - 0.5, (span) => span.last + 0.5];
      const title = (span) => `${span.fact.fact}\n${name} in sessions ${span.first} to ${span.last}: ${why}`;
      return [
        Plot.ruleY(own, { y, x1, x2, title, stroke: colours[hue], strokeWidth: state === "held" ? 12 : 3 }),
        state === "held" ? null : Plot.dot(own, { y, x: x1, title, symbol, fill: colours[hue], r: 4 }),
      ];
    });
    const marks = [
      Plot.text(facts, {
        y: "id",
        text: label,
        title: "fact",
        href,
        fill: colours.ink,
        frameAnchor: "left",
        dx: 2 - marginLeft,
      }),
      shiftsOf(user).map((shift) => shiftMarks(shift, colours)),
      bars,
    ];
    const ticks = Math.min((width - marginLeft) / 70, end - start);
    const x = {
      domain: [start - 0.5, end + 0.5],
      label: "Session",
      labelArrow: false,
      tickFormat: "d",
      ticks,
      grid: true,
    };
    const y = { domain: facts.map((fact) => fact.id), type: "point", axis: null };
    const legend = states.map(([, { name, hue, symbol, why }]) => ({
      label: width < 640 ? name : `${name}: ${why}`,
      fill: colours[hue],
      symbol,
    }));
    const size = { height: 66 + 20 * facts.length, marginLeft, marginRight: 10, marginTop: 22, marginBottom: 36 };
    return { options: { ...size, x, y, marks }, legend };
  };
}
