// Unpacks the data in the page, each part when it is first needed.

const BASELINES = ["universal", "oracle"];
const unpacked = new Map();
const wholePage = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

export function payload(name) {
  if (!unpacked.has(name)) unpacked.set(name, unpack(name));
  return unpacked.get(name);
}

async function unpack(name) {
  if (name !== "summary") await wholePage;
  const binary = atob(document.getElementById(name).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// A user, with `facts` by id, `decisions` by gate and then by session id, and the `histories` of each cell.
export async function loadUser(summary, id) {
  const index = summary.users.findIndex((user) => user.id === id);
  if (index < 0) throw new Error(`This report holds no user “${id}”.`);
  const user = await payload(`user-${index}`);
  const scores = summary.results ? await payload(`scores-${index}`) : {};
  const facts = user.sessions.flatMap((session) => session.gt_memory.map((fact) => [fact.id, { ...fact, session }]));
  const byId = (stored) => Object.fromEntries(stored.map((store, at) => [user.sessions[at].session_id, store]));
  const decisions = new Map(scores.decisions?.map(([gate, stored]) => [gate, byId(stored)]));
  return { ...user, facts: new Map(facts), decisions, histories: scores.histories ?? [] };
}

// The gate to show until the reader chooses one. The baselines' errors hold no surprise.
export function firstGate(gates) {
  return gates.find((gate) => !BASELINES.includes(gate)) ?? gates[0];
}

export function kindOf(session) {
  if (session.memory_required === null) return "unlabelled";
  return session.memory_required ? "long-horizon" : "transient";
}

export function titleOf(session) {
  return session.event_title || `Session ${session.session_id}`;
}

export function domainOf(session) {
  return session.domain || "No domain";
}

export function typeOf(fact) {
  return fact.type.replace("_", " ");
}

export function shiftsOf(user) {
  return user.shift ? [user.shift, ...user.later_shifts] : [];
}
