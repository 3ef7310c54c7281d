// Shows the view that the address names, and keeps the reader's place and focus.

import { drawCharts, refitCharts } from "./charts/chart.js";
import { payload } from "./data.js";
import { el, fill, notice } from "./dom.js";
import { enterPlace, leavePlace, returnTo, setUpPlaces } from "./places.js";
import { address, route } from "./routes.js";
import { hideMeaning } from "./terms.js";
import { setUpTheme } from "./theme.js";
import { factsView } from "./views/facts.js";
import { overviewView } from "./views/overview.js";
import { rateView, setUpRating } from "./views/rate.js";
import { resultsView } from "./views/results.js";
import { searchView } from "./views/search.js";
import { sessionsView } from "./views/sessions.js";
import { usersView } from "./views/users.js";

const TABS = { overview: "Overview", results: "Results", users: "Users", search: "Search", rate: "Rate" };
const VIEWS = new Map([
  ["overview", overviewView],
  ["results", resultsView],
  ["users", usersView],
  ["sessions", sessionsView],
  ["facts", factsView],
  ["search", searchView],
  ["rate", rateView],
]);
const main = document.querySelector("main");
let previous = {};
let renders = 0;

// `afresh` shows what the address names even if the reader had scrolled away from it.
async function render(afresh = false) {
  leavePlace();
  const [turn, place] = [++renders, route()];
  const view = VIEWS.has(place.view) ? place.view : "overview";
  const content = await payload("summary")
    .then((summary) => VIEWS.get(view)(summary, place))
    .catch((error) => [el("h1", {}, "Nothing to show here"), notice(error.message)]);
  if (turn !== renders) return; // The reader has moved on.
  const [focused, top, left] = [document.activeElement.id, scrollY, enterPlace()];
  const stayed = place.view === previous.view && place.user === previous.user;
  hideMeaning();
  showTabs(view in TABS ? view : "users");
  fill(main, content);
  drawCharts();
  if (left && !afresh) returnTo(left);
  else {
    scrollTo(0, stayed ? top : 0);
    if (place.session && !(stayed && place.session === previous.session)) revealReader();
    const wanted = main.querySelector("li[aria-current]");
    wanted?.scrollIntoView({ block: wanted.offsetHeight > innerHeight ? "start" : "center" });
  }
  restoreFocus(focused);
  previous = place;
}

function showTabs(current) {
  const link = ([view, label]) => el("a", { href: address(view), "aria-current": view === current && "page" }, label);
  fill(document.querySelector("header nav"), Object.entries(TABS).map(link));
}

// Scrolls no further than it takes to bring the session's start into the window's upper part.
function revealReader() {
  const top = main.querySelector(".reader")?.getBoundingClientRect().top;
  if (top) scrollBy(0, top - Math.min(Math.max(top, 12), innerHeight * 0.6));
}

function restoreFocus(id) {
  const wanted = main.querySelector("li[aria-current]");
  const target = wanted ?? document.getElementById(id) ?? main.querySelector("[data-focus]");
  (target ?? (previous.view === undefined ? null : main))?.focus({ preventScroll: true });
}

function onKey(event) {
  if (event.target.closest("input, select, textarea") || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "/") {
    event.preventDefault();
    location.hash = address("search");
    main.querySelector("input[type=search]")?.focus();
  }
  const step = { ArrowLeft: "prev", ArrowRight: "next" }[event.key];
  if (step && !event.target.closest(".scroll")) main.querySelector(`a[rel=${step}]`)?.click();
}

// A link to the present address fires no event, yet "Show evidence" should work a second time.
function onClick(event) {
  if (event.target.closest("main a")?.getAttribute("href") !== location.hash) return;
  event.preventDefault();
  render(true);
}

setUpTheme(drawCharts);
setUpPlaces();
setUpRating();
addEventListener("hashchange", () => render());
addEventListener("resize", refitCharts);
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
render();
