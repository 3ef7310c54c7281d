// Remembers how the reader left each entry of the history, so that Back, Forward and a reload return to it.
// The browser cannot, as a view is drawn only after the address has changed.

const PLACES = "permem-gen:places";
const places = new Map();
let shownEntry;

export function setUpPlaces() {
  history.scrollRestoration = "manual";
  withSessionStorage((storage) => JSON.parse(storage.getItem(PLACES))?.forEach((pair) => places.set(...pair)));
  addEventListener("pagehide", () => {
    leavePlace();
    withSessionStorage((storage) => storage.setItem(PLACES, JSON.stringify([...places])));
  });
}

export function leavePlace() {
  if (!shownEntry) return;
  places.set(shownEntry, {
    top: scrollY,
    opened: inMain("details").map((details) => details.open),
    scrolled: inMain(".scroll, .findings").map((box) => [box.scrollLeft, box.scrollTop]),
  });
}

// Returns how the present entry was left. A new entry gives undefined.
export function enterPlace() {
  shownEntry = history.state?.entry ?? `${Math.random()}`;
  history.replaceState({ entry: shownEntry }, "");
  return places.get(shownEntry);
}

export function returnTo({ top, opened, scrolled }) {
  inMain("details").forEach((details, index) => (details.open = Boolean(opened[index])));
  inMain(".scroll, .findings").forEach((box, index) => box.scrollTo(...(scrolled[index] ?? [0, 0])));
  scrollTo(0, top);
}

function inMain(selector) {
  return [...document.querySelectorAll(`main :is(${selector})`)];
}

function withSessionStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // Where the browser stores nothing, only a reload loses the place.
  }
}
