// What is on screen is all in the address, so that links, reloads and the back button work.

const CHOICES = ["gate", "memory", "budget", "folder", "group"];

// Every link keeps the reader's choices.
export function address(view, parameters = {}) {
  const present = route();
  const all = { ...parameters };
  for (const name of CHOICES) if (!(name in all)) all[name] = present[name];
  const query = new URLSearchParams(Object.entries(all).filter(([, value]) => value != null && value !== ""));
  return `#${view}?${query}`.replace(/\?$/, "");
}

export function route() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query.join("?"))), view };
}

export function go(changes) {
  location.hash = addressWith(changes);
}

// Changes the address to say what is already on screen, with no new entry in the history.
export function amendAddress(changes) {
  history.replaceState(history.state, "", addressWith(changes));
}

// Where a session of the present user is read.
export function sessionAddress(session, within = {}) {
  return address("sessions", { user: route().user, session: session.session_id, ...within });
}

function addressWith(changes) {
  const { view, ...parameters } = { ...route(), ...changes };
  return address(view, parameters);
}
