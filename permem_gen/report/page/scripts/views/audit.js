// The audit's checks, the worst first, with their findings.

import { advice, card, counted, el } from "../dom.js";
import { address } from "../routes.js";
import { ownTable, tableTools } from "../tables.js";
import { explainer } from "../terms.js";

const STATUS_LABELS = { fail: "✕ Failed", warn: "! To read", info: "Measured", pass: "✓ Passed", skipped: "Not run" };

export function auditCard({ audit, about, users }) {
  const checks = d3.sort(audit, (check) => Object.keys(STATUS_LABELS).indexOf(check.status));
  const rows = checks.map((check) => [
    check.title,
    check.status,
    check.value && +check.value.toFixed(3),
    check.summary,
  ]);
  const table = ownTable("Audit", about, ["Check", "Status", "Value", "Summary"], rows);
  const held = new Set(users.map((user) => user.id));
  const explained = explainer();
  const items = checks.map((check) =>
    el(
      "li",
      {},
      el(`span.badge.${check.status}`, {}, STATUS_LABELS[check.status]),
      el(
        "div",
        {},
        el("strong", {}, check.title),
        el("p.muted", {}, explained(check.summary)),
        findingList(check, held),
      ),
    ),
  );
  const guide = "A check fails on a shortcut to the labels or on a broken fact. “To read” is only a suspicion.";
  return card(table.title, tableTools(table), advice(guide), el("ul.checks", {}, items));
}

function findingList({ findings, unlisted }, held) {
  const items = findings.map(({ user, session_ids, message }) => {
    const links = session_ids.map((session) => [
      " ",
      held.has(user) ? el("a", { href: address("sessions", { user, session }) }, `#${session}`) : `#${session}`,
    ]);
    return el("li", {}, user && [el("strong", {}, user), links, ": "], message);
  });
  const rest = unlisted && el("li", {}, advice(`And ${unlisted} more, which \`permem-gen audit --json\` lists.`));
  const heading = el("summary", {}, counted(findings.length + unlisted, "finding"));
  return findings.length && el("details", {}, heading, el("ul.findings", {}, items, rest));
}
