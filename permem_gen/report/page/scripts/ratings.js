// One rater's answers and comments. Each has its own key and is read afresh, so no tab can overwrite another's work.

import { asCsv } from "./saving/csv.js";
import { fileName, save } from "./saving/files.js";
import { recall, remember } from "./storage.js";

// Local files share one storage. An item's id follows from its content, so benchmarks do not mix.
export function ratingSheet(items, rater) {
  const sample = sampleKey(items);
  const own = `rating:${rater.toLowerCase()}`;
  const ofFirstRelease = recall(`ratings:${sample}:${rater}`, {}); // It kept a whole sheet under one key.
  const read = (item, field) => recall(`${own}:${item.id}:${field}`, ofFirstRelease[item.id]?.[field] ?? "");
  const rows = () =>
    items
      .map((item) => [item.id, rater, read(item, "answer"), read(item, "comment")])
      .filter(([, , answer, comment]) => answer || comment.trim());
  const file = `${fileName("ratings", rater)}.csv`;
  return {
    file,
    read,
    write: (item, field, value) => remember(`${own}:${item.id}:${field}`, value),
    unrated: () => items.filter((item) => !read(item, "answer")),
    isEmpty: () => !rows().length,
    isSaved: () => recall(`${own}:saved:${sample}`) === digest(JSON.stringify(rows())),
    save() {
      save(file, asCsv({ header: ["item", "rater", "answer", "comment"], rows: rows() }));
      remember(`${own}:saved:${sample}`, digest(JSON.stringify(rows())));
    },
  };
}

export function sampleKey(items) {
  return digest(JSON.stringify(items));
}

function digest(text) {
  let hash = 0;
  for (const character of text) hash = (Math.imul(hash, 31) + character.codePointAt(0)) >>> 0;
  return hash.toString(36);
}
