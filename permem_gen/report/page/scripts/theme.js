// Light or dark, and the charts' colours in each. The hues are Okabe and Ito's, which colour-blind readers tell apart.

import { recall, remember } from "./storage.js";

const HUES = { orange: "#e69f00", green: "#009e73", pink: "#cc79a7", red: "#d55e00" };
export const PALETTES = {
  light: { ...HUES, blue: "#0072b2", sky: "#56b4e9", ink: "#1b2430", grey: "#5b6777", paper: "#ffffff" },
  dark: { ...HUES, blue: "#56b4e9", sky: "#f0e442", ink: "#e6ebf2", grey: "#9aa7b8", paper: "#1a212b" },
};

let printing = false;

export function isPrinting() {
  return printing;
}

export function palette() {
  return PALETTES[document.documentElement.dataset.theme];
}

export function setUpTheme(redraw) {
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = recall("theme");

  function apply() {
    const theme = chosen ?? (system.matches ? "dark" : "light");
    document.documentElement.dataset.theme = printing ? "light" : theme;
    toggle.textContent = theme === "dark" ? "Light" : "Dark";
    toggle.ariaLabel = `${toggle.textContent} theme`;
    redraw();
  }

  toggle.addEventListener("click", () => {
    chosen = toggle.textContent.toLowerCase();
    remember("theme", chosen);
    apply();
  });
  system.addEventListener("change", apply);

  // Paper is light. Charts hold their own colours, so a style sheet alone could not see to that.
  function setPrinting(now) {
    printing = now;
    apply();
  }

  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  matchMedia("print").addEventListener("change", (print) => setPrinting(print.matches));
  apply();
}
