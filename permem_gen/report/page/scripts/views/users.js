// The list of users, and the heading that one user's views share.

import { clipped, counted, el, notice, picker } from "../dom.js";
import { highlighted } from "../matching.js";
import { address, go, route } from "../routes.js";
import { explained } from "../terms.js";

export function usersView({ users, sampled }) {
  const guide = "Choose a user to read their sessions and reference memories. The bar is the long-horizon share.";
  const heading = [el("h1", {}, "Users"), el("p.muted", {}, explained(guide))];
  return [heading, notice(sampled), el("div.people", {}, users.map(userCard))];
}

function userCard(user) {
  const sizes = [counted(user.sessions, "session"), counted(user.domains, "domain"), counted(user.facts, "fact")];
  const labelled = user.long_horizon + user.transient;
  const share = labelled && `${Math.round((100 * user.long_horizon) / labelled)}%`;
  return el(
    "a.card",
    { href: address("sessions", { user: user.id }) },
    el("h2", {}, user.id),
    el("p.blurb", { dir: "auto" }, user.blurb),
    el(
      "p.muted.needs",
      {},
      user.needs.length && clipped(`Starts with long projects in ${user.needs.join("; ")}.`, 160),
    ),
    el("p.muted", {}, sizes.join(" · ")),
    share && el("p.share.muted", {}, el("span", { style: `--share: ${share}` }), `${share} long-horizon`),
  );
}

export function userHeading(summary, user) {
  const { view, q } = route();
  const tab = (target, label) =>
    el("a", { href: address(target, { user: user.id }), "aria-current": view === target && "page" }, label);
  const choices = summary.users.map(({ id }) => [id, id]);
  const choose = (id) => go({ user: id, session: null, fact: null, turn: null, page: null });
  return [
    el(
      "div.heading",
      {},
      el("h1", {}, user.id),
      el("nav", { "aria-label": "This user" }, tab("sessions", "Sessions"), tab("facts", "Facts")),
      picker("User", choices, user.id, choose),
    ),
    user.persona && el("p.persona", { dir: "auto", tabindex: 0 }, highlighted(user.persona, q)),
  ];
}
