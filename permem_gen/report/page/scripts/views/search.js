// Finds a phrase in any text that the page shows of a user.

import { domainOf, payload, shiftsOf, titleOf } from "../data.js";
import { counted, el, fill, notice } from "../dom.js";
import { highlighted, pattern } from "../matching.js";
import { address, amendAddress } from "../routes.js";

const MOST_HITS = 200;
const CONTEXT = 110;
const TYPING_PAUSE = 150;

export async function searchView(summary, { q = "" }) {
  const status = el("p.muted", { role: "status" });
  const list = el("ol.hits");
  const hint = "Search personas, domains, titles, facts and dialogues";
  const input = el("input", { type: "search", value: q, placeholder: hint, "aria-label": hint, "data-focus": true });
  let timer;

  async function search() {
    const query = input.value.trim();
    // Dialogues come last, or a common word in the first user's would crowd out every other user's persona.
    const tiers = [userTexts, sessionTexts, dialogueTexts].map((texts) => ({ texts, hits: [] }));
    status.textContent = query && "Searching…";
    for (const index of query ? summary.users.keys() : []) {
      const user = await payload(`user-${index}`);
      if (query !== input.value.trim()) return; // A later search has taken over.
      for (const { texts, hits } of tiers)
        if (hits.length <= MOST_HITS) hits.push(...hitsIn(user, texts, pattern(query)));
    }
    const hits = tiers.flatMap((tier) => tier.hits);
    fill(
      list,
      hits.slice(0, MOST_HITS).map((hit) => hitItem(hit, query)),
    );
    const found = hits.length > MOST_HITS ? `The first ${MOST_HITS} matches` : counted(hits.length, "match", "matches");
    status.textContent = query && found;
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (!input.isConnected) return;
      amendAddress({ q: input.value.trim() });
      search();
    }, TYPING_PAUSE);
  });
  await search(); // Back can return to a place in the list only once the list is there.
  return el("div.narrow", {}, el("h1", {}, "Search"), notice(summary.sampled), input, status, list);
}

function* hitsIn(user, texts, wanted) {
  for (const candidate of texts(user)) {
    const match = wanted.exec(candidate.text ?? "");
    if (match) yield { ...candidate, match, user: user.id };
  }
}

// What many sessions share is found once, and leads to the first of them.
function* userTexts(user) {
  const firstOfEach = (...keys) => d3.flatGroup(user.sessions, ...keys).map((group) => group.at(-1)[0]);
  yield { where: "name", text: user.id };
  yield { where: "persona", text: user.persona };
  for (const session of firstOfEach((one) => one.domain)) yield { where: "domain", text: session.domain, session };
  for (const session of firstOfEach(domainOf, (one) => one.project_title)) {
    yield { where: "project", text: session.project_title, session };
  }
  for (const { name, description, first_session: first } of shiftsOf(user)) {
    const session = user.sessions.find((one) => one.session_id === first);
    yield { where: "shift", text: [name, description].filter(Boolean).join(". "), session };
  }
}

function* sessionTexts(user) {
  for (const session of user.sessions) {
    yield { where: "title", text: session.event_title, session };
    yield { where: "description", text: session.event_description, session };
    yield { where: "life event", text: session.anchor_life_event, session };
    for (const { id, fact, probing_question: question, answer } of session.gt_memory) {
      yield { where: `fact ${id}`, text: `${fact} ${question} ${answer}`.trim(), session, within: { fact: id } };
    }
  }
}

function* dialogueTexts(user) {
  for (const session of user.sessions) {
    for (const [turn, { role, content }] of session.dialogue.entries()) {
      yield { where: `${role} turn`, text: content, session, within: { turn } };
    }
  }
}

function hitItem({ user, session, where, text, within, match }, query) {
  const [from, to] = [Math.max(0, match.index - CONTEXT), match.index + match[0].length + CONTEXT];
  const excerpt = `${from ? "…" : ""}${text.slice(from, to)}${to < text.length ? "…" : ""}`;
  const href = address("sessions", { user, session: session?.session_id, ...within, q: query });
  const place = session ? [user, `session ${session.session_id}`, domainOf(session), where] : [where];
  return el(
    "li.card",
    {},
    el("a", { href }, session ? titleOf(session) : user),
    el("p.muted", {}, place.join(" · ")),
    el("p", { dir: "auto" }, highlighted(excerpt, query)),
  );
}
