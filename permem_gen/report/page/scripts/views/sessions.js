// One user's timeline, and below it the chosen session with its reference memories.

import { chartCard } from "../charts/chart.js";
import { timeline } from "../charts/timeline.js";
import { domainOf, firstGate, kindOf, loadUser, shiftsOf, titleOf, typeOf } from "../data.js";
import { card, clipped, el, notice, picker } from "../dom.js";
import { highlighted, pattern } from "../matching.js";
import { go, sessionAddress } from "../routes.js";
import { explained } from "../terms.js";
import { userHeading } from "./users.js";

export async function sessionsView(summary, place) {
  const user = await loadUser(summary, place.user);
  if (!user.sessions.length) return [userHeading(summary, user), notice("This user has no sessions.")];
  const session = user.sessions.find((one) => !place.session || String(one.session_id) === place.session);
  if (!session) throw new Error(`${user.id} has no session ${place.session}.`);
  const gates = [...user.decisions.keys()];
  const gate = [...gates, "-"].includes(place.gate) ? place.gate : firstGate(gates);
  const choices = [...gates.map((name) => [name, name]), ["-", "None"]];
  const shifts = shiftsOf(user).map((shift) => shiftNote(shift, place.q));
  const controls = el(
    "div.controls",
    {},
    el("div.shifts", {}, shifts.length ? shifts : el("p.muted", {}, "Choose a session to read it.")),
    gates.length && picker("Gate", choices, gate, (name) => go({ gate: name, fact: null, turn: null })),
  );
  const decisions = user.decisions.get(gate);
  const about = { ...summary.about, user: user.id, ...(decisions && aboutGate(gate, decisions, user)) };
  const otherGate = gates.length && place.gate && place.gate !== gate;
  return [
    userHeading(summary, user),
    otherGate && notice(`${place.gate} was not scored on this user, so this shows ${gate}.`),
    chartCard(`Timeline of ${user.id}`, about, timeline(user, session, decisions), controls),
    el("div.reader", {}, dialogueCard(user, session, place), memoriesCard(user, session, place)),
  ];
}

function aboutGate(gate, decisions, { sessions }) {
  const decided = Object.keys(decisions).length;
  const coverage = `partial: the gate was scored on the first ${decided} of ${sessions.length} sessions`;
  return { gate, note: "no budget or judge applies to a gate", ...(decided < sessions.length && { coverage }) };
}

function shiftNote({ name, description, first_session, demoted_domain, new_long_horizon_domain }, query) {
  const changes = [
    demoted_domain && ` ${demoted_domain} turns transient.`,
    new_long_horizon_domain && ` ${new_long_horizon_domain} becomes long-horizon.`,
  ];
  const open = Boolean(query) && pattern(query).test(description);
  const story = el("p.muted", { dir: "auto" }, highlighted(description, query));
  return [
    el(
      "p.muted",
      {},
      explained("Shift"),
      ` at session ${first_session}`,
      name && [": ", highlighted(name, query)],
      ".",
      changes,
    ),
    description && el("details", { open }, el("summary", {}, "What happened"), story),
  ];
}

function dialogueCard(user, session, place) {
  const index = user.sessions.indexOf(session);
  const step = (label, rel, target) =>
    el("a.button", { id: rel, rel, href: target && sessionAddress(target), title: `${label} session` }, label);
  const choices = user.sessions.map((one) => [one.session_id, `${one.session_id}. ${clipped(titleOf(one), 28)}`]);
  const tools = [
    picker("Session", choices, session.session_id, (id) => go({ session: id, fact: null, turn: null })),
    step("Previous", "prev", user.sessions[index - 1]),
    step("Next", "next", user.sessions[index + 1]),
  ];
  const about = [domainOf(session), session.project_title, session.date ?? `month ${session.month}`].filter(Boolean);
  const kind = el(`span.badge.${kindOf(session)}`, {}, explained(kindOf(session)));
  const verdicts = [...user.decisions].filter(([, decisions]) => session.session_id in decisions);
  return card(
    titleOf(session),
    tools,
    el("p.muted", {}, kind, " ", highlighted(about.join(" · "), place.q)),
    session.event_description && el("p.muted", { dir: "auto" }, highlighted(session.event_description, place.q)),
    session.anchor_life_event && el("p.muted", {}, `Life event: ${session.anchor_life_event}`),
    verdicts.length &&
      el(
        "p.badges",
        {},
        verdicts.map(([gate, own]) => verdict(gate, own[session.session_id], session)),
      ),
    el(
      "ol.dialogue",
      {},
      session.dialogue.map((_, turn) => turnItem(session, turn, place)),
    ),
  );
}

function verdict(gate, stored, session) {
  const wrong = session.memory_required === !stored;
  return el(
    wrong ? "span.badge.fail" : "span.badge",
    {},
    `${wrong ? "✕ " : ""}${gate} ${stored ? "stored" : "skipped"}`,
  );
}

function turnItem(session, index, place) {
  const { role, content } = session.dialogue[index];
  const stated = session.gt_memory.filter((fact) => fact.evidence_turn === index);
  const wanted = place.turn === String(index) || stated.some((fact) => fact.id === place.fact);
  const tags = stated.map((fact) => el("span.badge.long-horizon", { title: fact.fact }, `states ${fact.id}`));
  const requests = session.forgets.filter((request) => request.evidence_turn === index);
  tags.push(...requests.map((request) => el("span.badge", {}, `asks to forget ${request.fact_id}`)));
  return el(
    `li.turn.${role}`,
    { tabindex: -1, "aria-current": wanted && "true" },
    el("div.speaker", {}, role, tags),
    el("p", { dir: "auto" }, highlighted(content, place.q)),
  );
}

function memoriesCard(user, session, place) {
  const items = session.gt_memory.map((fact) => {
    const link = (label, { id }) => el("a", { href: sessionAddress(user.facts.get(id).session, { fact: id }) }, label);
    const older = user.facts.get(fact.supersedes);
    const newer = [...user.facts.values()].find((other) => other.supersedes === fact.id);
    const forgetting = user.sessions.find((one) => one.forgets.some((request) => request.fact_id === fact.id));
    return el(
      "li",
      { tabindex: -1, "aria-current": fact.id === place.fact && "true" },
      el("div.speaker", {}, `${fact.id} · ${typeOf(fact)}${fact.aside ? " · said in passing" : ""}`),
      el("p", { dir: "auto" }, highlighted(fact.fact, place.q)),
      fact.probing_question && el("p.muted", { dir: "auto" }, `${fact.probing_question} `, el("em", {}, fact.answer)),
      el(
        "p.links",
        {},
        fact.evidence_turn === null
          ? el("span.muted", {}, "No evidence turn is recorded.")
          : link("Show evidence", fact),
        older && link(`Supersedes ${older.id}`, older),
        newer && link(`Superseded by ${newer.id}`, newer),
        forgetting &&
          el("a", { href: sessionAddress(forgetting) }, `To be forgotten from session ${forgetting.session_id}`),
      ),
    );
  });
  return card(
    "Reference memories",
    null,
    items.length ? el("ul.memories", {}, items) : el("p.muted", {}, "This session holds none."),
    session.ungrounded.length && notice(`Planned but never stated, so not scored: ${session.ungrounded.join(", ")}.`),
  );
}
