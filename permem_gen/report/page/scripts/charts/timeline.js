// One user's sessions in order, with a lane for each domain.

import { domainOf, kindOf, shiftsOf, titleOf } from "../data.js";
import { clipped, textWidth } from "../dom.js";
import { sessionAddress } from "../routes.js";
import { LETTER_WIDTH } from "./chart.js";

// In pixels. A finger needs more room between sessions than a mouse does, or paper.
const LEAST_STEP = 3;
const FINGER_STEP = 20;
const REACH = 22;

// `decisions` are one gate's, by session id. They may be undefined.
export function timeline(user, chosen, decisions) {
  const { sessions } = user;
  const lanes = [...new Set(sessions.map(domainOf))];
  const [first, last] = d3.extent(sessions, (session) => session.session_id);
  const at = { x: "session_id", y: domainOf };

  return (room, colours, onScreen) => {
    const narrow = room < 640; // Then a lane's name goes above it, where the projects' names would be.
    const marginLeft = narrow ? 8 : Math.min(260, 16 + LETTER_WIDTH * d3.max(lanes, textWidth));
    const touched = onScreen && (narrow || matchMedia("(pointer: coarse)").matches);
    const width = Math.max(room, marginLeft + sessions.length * (touched ? FINGER_STEP : LEAST_STEP));
    const step = (width - marginLeft - 30) / Math.max(1, last - first);
    const r = Math.max(2.8, Math.min(5.5, step * 0.5));
    const layers = [...kindLayers(colours), ...gateLayers(decisions, colours)]
      .map(({ holds, ...layer }) => ({ ...layer, own: sessions.filter(holds) }))
      .filter(({ own }) => own.length);
    const projects = projectsOf(sessions);
    const band = { stroke: colours.blue, strokeOpacity: 0.2, strokeWidth: 2 * r + 6, strokeLinecap: "round" };
    const pinned = { className: "pinned", fill: colours.ink };
    const marks = [
      Plot.axisX({ label: "Session", ticks: Math.min(width / 90, last - first), tickFormat: "d", labelArrow: false }),
      Plot.ruleY(lanes, { stroke: colours.grey, strokeOpacity: 0.2 }),
      narrow
        ? Plot.text(lanes, { y: (lane) => lane, frameAnchor: "left", dy: -17, fontWeight: 600, ...pinned })
        : [
            Plot.axisY({ tickSize: 0, tickFormat: (lane) => clipped(lane, 38), ...pinned }),
            projectNames(projects, last, step, colours),
          ],
      Plot.ruleY(projects, { y: "lane", x1: "first", x2: "last", title: "title", ...band }),
      shiftsOf(user).map((shift) => shiftMarks(shift, colours)),
      Plot.dot([chosen], { ...at, r: r + 4.5, stroke: colours.ink, strokeWidth: 2, className: "chosen" }),
      layers.map(({ own, look, below }) =>
        Plot.dot(own, { ...at, ...look, r: below ? Math.min(r, 4) : r, dy: below ? r + 10 : 0, strokeWidth: 1.6 }),
      ),
      onScreen ? links(sessions, REACH / step) : null,
    ];
    const x = { domain: [first, last], inset: 12 };
    const y = { domain: lanes, type: "point", axis: null, padding: 0.6, label: null };
    const height = 62 + lanes.length * (narrow ? 56 : 48);
    const legend = layers.map(({ label, look, below, own }) => ({
      label: below ? `${label} (${own.length})` : label,
      ...look,
    }));
    if (projects.length) legend.unshift({ label: "Project", symbol: "square", r: 6, fill: colours.blue, opacity: 0.2 });
    return {
      options: { width, height, marginLeft, marginRight: 6, marginTop: 22, marginBottom: 36, x, y, marks },
      legend,
    };
  };
}

// A session's link ends halfway to its neighbours in the lane, so a tap goes to the nearest.
function links(sessions, reach) {
  const stretches = d3.groups(sessions, domainOf).flatMap(([lane, own]) =>
    own.map((session, index) => {
      const halfway = (other) => (other ? Math.min(reach, Math.abs(other.session_id - session.session_id) / 2) : reach);
      const [from, to] = [session.session_id - halfway(own[index - 1]), session.session_id + halfway(own[index + 1])];
      return { lane, from, to, title: tooltip(session), href: sessionAddress(session) };
    }),
  );
  const channels = { y: "lane", x1: "from", x2: "to", title: "title", href: "href" };
  return Plot.ruleY(stretches, { ...channels, stroke: "transparent", strokeWidth: 2 * REACH });
}

function kindLayers(colours) {
  const layer = (kind, label, look) => ({ label, look, holds: (session) => kindOf(session) === kind });
  return [
    layer("long-horizon", "Long-horizon session", { symbol: "circle", fill: colours.blue }),
    layer("transient", "Transient session", { symbol: "circle", fill: colours.paper, stroke: colours.grey }),
    layer("unlabelled", "Unlabelled session", { symbol: "square", fill: colours.grey }),
  ];
}

function gateLayers(decisions, colours) {
  const layer = (kind, stored, label, look) => {
    const holds = (session) => kindOf(session) === kind && decisions?.[session.session_id] === stored;
    return { label, look, holds, below: true };
  };
  return [
    layer("long-horizon", false, "Gate error: skipped", { symbol: "times", stroke: colours.red }),
    layer("transient", true, "Gate error: stored", { symbol: "triangle", fill: colours.orange }),
    layer("unlabelled", true, "Stored by the gate", { symbol: "triangle", fill: colours.green }),
  ];
}

function projectsOf(sessions) {
  const steps = sessions.filter((session) => session.project_id !== null && session.memory_required !== false);
  return d3
    .flatGroup(steps, domainOf, (session) => session.project_id)
    .map(([lane, , own]) => {
      const [first, last] = d3.extent(own, (session) => session.session_id);
      return { lane, first, last, title: own[0].project_title };
    });
}

// Each name has the room up to the next project in its lane.
function projectNames(projects, end, step, colours) {
  const text = ({ lane, first, title }) => {
    const next = projects.find((other) => other.lane === lane && other.first > first)?.first ?? end;
    const letters = Math.floor(((next - first) * step) / (LETTER_WIDTH * 0.9));
    return letters < 6 ? "" : clipped(title, letters);
  };
  const place = { x: "first", y: "lane", dx: -6, dy: -17, textAnchor: "start" };
  return Plot.text(projects, { ...place, text, fontSize: 11, fill: colours.grey });
}

export function shiftMarks(shift, colours) {
  const x = shift.first_session - 0.5;
  return [
    Plot.ruleX([x], { stroke: colours.ink, strokeDasharray: "4 4", strokeOpacity: 0.7 }),
    Plot.text(["Shift"], { x, frameAnchor: "top", dy: -16, fontWeight: 600 }),
  ];
}

function tooltip(session) {
  const when = `${session.date ?? `Month ${session.month}`}, ${kindOf(session)}`;
  return [`${session.session_id}. ${titleOf(session)}`, session.project_title, when].filter(Boolean).join("\n");
}
