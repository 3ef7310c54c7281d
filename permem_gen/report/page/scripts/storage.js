// Keeps small things across reloads and tabs. Where the browser does not allow that, they last for this visit.

const unstored = new Map();

export function recall(key, fallback) {
  if (unstored.has(key)) return unstored.get(key);
  try {
    return JSON.parse(localStorage.getItem(`permem-gen:${key}`)) ?? fallback;
  } catch {
    return fallback;
  }
}

export function remember(key, value) {
  try {
    localStorage.setItem(`permem-gen:${key}`, JSON.stringify(value));
    unstored.delete(key);
  } catch {
    unstored.set(key, value);
  }
}

export function isAllStored() {
  return !unstored.size;
}
