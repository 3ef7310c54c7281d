// Questions with their answers, which Python has put into words.

import { el, withCommands } from "./dom.js";
import { explainer } from "./terms.js";

// An answer has a `question`, a `verdict`, `details`, a `tone`, and perhaps the `scope` that it holds for, and `more`.
export function answersCard(answers) {
  const explained = explainer();
  const row = ({ question, verdict, details = [], tone = "plain", scope, more }) =>
    el(
      `div.answer.${tone}`,
      { role: "group", "aria-label": question },
      el("dt", {}, explained(question)),
      el(
        "dd",
        {},
        el("p.verdict", {}, explained(verdict)),
        scope,
        details.map((detail) => el("p.muted", {}, withCommands(detail, explained))),
        more,
      ),
    );
  const given = answers.filter(Boolean);
  return given.length && el("dl.card.answers", {}, given.map(row));
}
