// Explains a term where it appears: it is underlined, and a click, a tap or Enter shows its meaning.

import { el } from "./dom.js";

// Each meaning follows the spellings that it explains.
const GLOSSARY = [
  ["session|sessions", "One chat between a user and the assistant."],
  ["label|labels", "Whether a session is worth storing for this user: long-horizon, or transient."],
  ["long-horizon|long horizon sessions", "A step in one of the user's long projects. A gate should store it."],
  ["transient", "A one-off chat that the user does not come back to. A gate should skip it."],
  ["reference memories", "The facts that the user states and that an assistant should keep. Retention counts these."],
  ["shift|before shift|after shift", "A life event, after which the user needs memory in other domains."],
  ["demoted domain", "The domain that was long-horizon before the shift, and is transient after it."],
  ["static", "Only the sessions before the user's first life event, which is called the shift."],
  ["dynamic", "All sessions, before and after the life event that changes what the user needs."],
  ["exchanges per session", "An exchange is one message of the user and the assistant's reply."],
  ["superseded facts", "Facts that stop being true when the user states a newer one."],
  ["asides", "Lasting facts that come up in passing, in a transient session."],
  ["ungrounded facts", "Facts that were planned, but that the user never states. They are not scored."],
  ["user_profile|user profile", "Facts about the person, which are needed until the history ends."],
  ["ongoing_state|ongoing state", "Facts about a project, which are needed until its last session."],
  ["audit", "Checks, made without a model, for shortcuts to the labels and for flaws in the facts and dialogues."],
  ["AUC", "How often a guess ranks a long-horizon session above a transient one. 0.5 is chance and 1 is certainty."],
  ["Jaccard similarity", "The share of two users' labelled domains that both have. 0 is none and 1 is all."],
  ["gate|gates", "A gate decides whether a session is stored, that is, handed to the memory system."],
  ["memory|memory system|memory systems", "A memory system turns stored sessions into entries: short texts to keep."],
  ["budget|budgets", "The most that a memory system may hold, in tokens or in entries. Past it, entries are evicted."],
  ["entries", "The texts that a memory system holds. A budget in entries favours long ones, so tokens are fairer."],
  ["judge", "What decides whether an entry keeps a fact. Scores under different judges cannot be compared."],
  ["protocol", "When facts are checked: after every session (exact), or at the paper's checkpoints (reference)."],
  ["retention", "The share of facts that memory holds, over the sessions in which each is needed. A mean over users."],
  ["tokens held", "The size of the memory after each session, as a mean. A prompt that holds all of it is this long."],
  ["model tokens", "The tokens that a gate and its memory system send to a language model and get from it."],
  ["area", "Retention over all token budgets, as one number from 0 to 1. Compare it only over the same budgets."],
  ["decides", "An online gate decides as each session ends. A hindsight gate sees later sessions first."],
  ["online", "It decides as each session ends, as a deployed gate must."],
  ["hindsight", "It sees later sessions, or the labels, before it decides. So it could not be deployed as it is."],
  ["universal", "The gate that stores every session. A useful gate must beat it."],
  ["oracle", "The gate that reads the true labels. It shows what perfect gating would give."],
  ["recurrence|recurrence-hindsight", "A gate with no language model. It stores sessions whose matter recurs."],
  ["raw", "The memory system that keeps each of the user's messages as it is."],
  ["F1", "How well the stored sessions match the long-horizon ones: the harmonic mean of precision and recall."],
  ["FNR", "The false negative rate: the share of long-horizon sessions that the gate skipped."],
  ["FPR", "The false positive rate: the share of transient sessions that the gate stored."],
  ["stores", "The share of all sessions that the gate stored."],
  ["rank", "The place among those with the same budget. Online and hindsight gates are ranked apart."],
  ["less the first", "This score less that of rank 1, paired by user. It is significant if the interval excludes 0."],
  ["difference", "The first score less the second, paired by user. It is significant if the interval excludes 0."],
  [
    "significant|significantly",
    "The 95% interval of the paired difference excludes 0. No correction is made for comparing several things.",
  ],
  ["95%", "In brackets, the 95% confidence interval: over users for scores, and over items for ratings."],
  ["gated out", "The gate skipped the session that states the fact."],
  ["never written", "The session was stored, but the judge found the fact in no entry."],
  ["overwritten", "The memory system changed or deleted the entry that kept the fact."],
  ["evicted", "The budget pushed out the entry that kept the fact."],
  ["crowded out", "The entry is still held, but is not among the nearest ones, which the judge is shown."],
  ["superseded, still held", "How often an outdated fact is still in memory after the user has replaced it."],
  ["still held", "How often a fact is still in memory after the user has asked to forget it. Lower is better."],
  ["own memory", "The share of questions about the facts that a model answers right from this memory."],
  ["shuffled", "A control: the model answers from memory that was found for something else."],
  ["empty", "A control: the model answers with no memory."],
  ["full history", "A control: the model answers from all the user's messages so far."],
  ["BM25", "A control: the model answers from the user's messages that a keyword search finds."],
  ["cached", "The input tokens that the provider read from its prompt cache, at a lower price."],
  ["Gwet's AC1", "Agreement beyond chance: 0 is chance and 1 is complete. It stays sound when nearly all items pass."],
  ["pass rate|passed or stored", "The share of items that were rated “pass” or, for a label, “store”."],
  ["task", "What was rated: a session's label, from one chat or with the history; a dialogue; a profile; a skeleton."],
  ["profile", "A user's domains, each with whether they need memory in it."],
  ["skeleton", "The plan of a user's projects and events, from which the dialogues are written."],
];
const MEANINGS = new Map(
  GLOSSARY.flatMap(([terms, meaning]) => terms.split("|").map((t) => [t.toLowerCase(), meaning])),
);
const LONGEST_FIRST = [...MEANINGS.keys()].sort((a, b) => b.length - a.length);
const ANY_TERM = new RegExp(`(?<![\\w-])(${LONGEST_FIRST.join("|")})(?![\\w-])`, "i");

// Gives a function that marks the terms in a text. Over all its calls, it marks each meaning once.
export function explainer() {
  const marked = new Set();
  const mark = (term) => {
    const meaning = MEANINGS.get(term.toLowerCase());
    if (marked.has(meaning)) return term;
    marked.add(meaning);
    const onclick = (event) => showMeaning(event.target, meaning);
    const onkeydown = (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      onclick(event);
    };
    return el("span.term", { role: "button", tabindex: 0, title: meaning, onclick, onkeydown }, term);
  };
  return (text) => text.split(ANY_TERM).map((part, index) => (index % 2 ? mark(part) : part));
}

export function explained(text) {
  return explainer()(text);
}

export function isTerm(text) {
  return MEANINGS.has(text.toLowerCase());
}

export function hideMeaning() {
  document.getElementById("meaning").togglePopover(false);
}

function showMeaning(term, meaning) {
  const box = document.getElementById("meaning");
  box.textContent = meaning;
  box.style.left = 0;
  box.togglePopover(true);
  const { left, bottom } = term.getBoundingClientRect();
  box.style.left = `${Math.max(8, Math.min(left, document.documentElement.clientWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${bottom + scrollY + 6}px`;
}
