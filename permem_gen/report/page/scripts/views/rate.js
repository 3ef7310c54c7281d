// Blind rating: one item at a time, with nothing but its text, its question and the choices.

import { payload } from "../data.js";
import { advice, button, card, counted, el, fill, notice } from "../dom.js";
import { ratingSheet, sampleKey } from "../ratings.js";
import { isAllStored, recall, remember } from "../storage.js";

let openSheet;

export function setUpRating() {
  // Another tab may have rated in the meantime.
  for (const event of ["storage", "focus"]) addEventListener(event, () => openSheet?.refresh());
  addEventListener("beforeunload", (event) => openSheet?.isAtRisk() && event.preventDefault());
}

export async function rateView() {
  const items = await payload("items");
  const body = el("div");
  const raterKey = `rater:${sampleKey(items)}`;

  function begin(rater) {
    remember(raterKey, rater);
    if (rater) openSheet = showSheet(body, items, rater, () => begin(""));
    else fill(body, nameCard(items.length, begin));
    body.querySelector("[data-focus]").focus();
  }

  if (items.length) begin(recall(raterKey, ""));
  else fill(body, notice("This benchmark has nothing to rate."));
  return el("div.narrow", {}, el("h1", {}, "Rate a sample"), body);
}

function nameCard(count, begin) {
  const name = el("input", { id: "rater", required: true, pattern: ".*\\S.*", "data-focus": true });
  const onsubmit = (event) => {
    event.preventDefault();
    begin(name.value.trim());
  };
  return card(
    `${counted(count, "item")}, drawn at random`,
    null,
    el(
      "p",
      {},
      "You see no label and no other rater's answer. The other views show labels, so rate before you browse.",
    ),
    el("p", {}, "Your answers stay in this browser until you save them to a file. You can stop at any item."),
    el(
      "form.controls",
      { onsubmit },
      el("label", { for: "rater" }, "Your name"),
      name,
      el("button.primary", {}, "Start"),
    ),
  );
}

function showSheet(body, items, rater, leave) {
  const sheet = ratingSheet(items, rater);
  const progress = el("progress", { max: items.length, "aria-label": "Items rated" });
  const status = el("span.muted", { role: "status" });
  const ending = el("p.ending", { "aria-live": "polite" });
  const toUnrated = button("Go to the first unrated item", () => show(firstUnrated()));
  const slot = el("div");
  const firstUnrated = () => (sheet.unrated().length ? items.indexOf(sheet.unrated()[0]) : items.length - 1);
  let item;

  function refresh() {
    const left = sheet.unrated().length;
    const pastTheLast = left > 0 && item === items.at(-1) && Boolean(sheet.read(item, "answer"));
    progress.value = items.length - left;
    status.textContent = `${progress.value} of ${items.length} rated by ${rater}. ${savingText(sheet)}`.trim();
    ending.textContent = pastTheLast ? `That was the last item. You have left ${counted(left, "item")} unrated.` : "";
    if (!left)
      ending.textContent = `Done: every item is rated. ${sheet.isSaved() ? `Hand in ${sheet.file}.` : "Now save."}`;
    toUnrated.hidden = !pastTheLast;
    for (const radio of slot.querySelectorAll("input")) radio.checked = radio.value === sheet.read(item, "answer");
    const [field, comment] = [slot.querySelector("textarea"), sheet.read(item, "comment")];
    if (field.value !== comment) field.value = comment;
  }

  function show(index) {
    item = items[index];
    const note = (field, value) => {
      sheet.write(item, field, value);
      refresh();
    };
    const steps = [
      button("Previous", () => show(index - 1), { disabled: index === 0 }),
      index + 1 < items.length
        ? button("Next", () => show(index + 1), { class: "primary" })
        : button("Finish and save", saveSheet, { class: "primary" }),
      toUnrated,
    ];
    const title = `Item ${index + 1} of ${items.length}`;
    fill(slot, card(title, null, itemForm(item, note), ending, el("div.controls", {}, steps)));
    refresh();
    slot.querySelector("[data-focus]").focus({ preventScroll: true });
    if (slot.isConnected) scrollTo(0, 0);
  }

  function saveSheet() {
    sheet.save();
    refresh();
  }

  const tools = el("div.tools", {}, button("Save ratings", saveSheet), button("Change rater", leave));
  const nextStep = advice(
    "To see how far raters agree, give the saved file to `permem-gen report BENCH --ratings FILE`.",
  );
  fill(body, el("div.heading", {}, status, tools), progress, slot, nextStep);
  show(firstUnrated());
  return { refresh, isAtRisk: () => !isAllStored() && !sheet.isEmpty() && !sheet.isSaved() };
}

function savingText(sheet) {
  if (sheet.isEmpty()) return "";
  if (sheet.isSaved()) return `Saved as ${sheet.file}.`;
  return isAllStored() ? "Not yet saved to a file." : "This browser keeps nothing: save before you close the page.";
}

function itemForm({ text, question, choices }, note) {
  const options = choices.map((value) =>
    el(
      "label",
      {},
      el("input", { type: "radio", name: "answer", value, onchange: () => note("answer", value) }),
      value,
    ),
  );
  const oninput = (event) => note("comment", event.target.value);
  return [
    el("p.item", { dir: "auto", tabindex: 0, "data-focus": true }, text),
    el("fieldset", {}, el("legend", {}, question), options),
    el("textarea", { rows: 2, placeholder: "Comment (optional)", "aria-label": "Comment", oninput }),
  ];
}
