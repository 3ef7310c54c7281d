// A chart in a card: it follows the card's width and the theme, and saves as SVG or PNG.

import { captionOf, partialBadge } from "../about.js";
import { button, card, clipped, el, fill, textWidth, wrapped } from "../dom.js";
import { saveFigure } from "../saving/files.js";
import { explained } from "../terms.js";
import { PALETTES, isPrinting, palette } from "../theme.js";

const SAVED_WIDTH = 900;
const PNG_SCALE = 3;
const PNG_LONGEST_SIDE = 16_000;
const TALL = 700; // Past this, a legend at the foot would be out of sight.
const LEGEND_ROW = 22;
const CAPTION_ROW = 16;
export const LETTER_WIDTH = 6.7;

// `draw(width, colours, onScreen)` gives `options` for Plot, and `legend`: entries of a label and a dot's look.
export function chartCard(title, about, draw, ...above) {
  const frame = el("div.chart");
  frame.redraw = () => {
    if (!frame.clientWidth) return;
    frame.drawnWidth = frame.clientWidth;
    const { plot, key } = drawn(title, draw, frame.clientWidth, palette(), !isPrinting());
    for (const link of plot.querySelectorAll("a")) link.setAttribute("tabindex", -1); // Hundreds of stops would trap.
    const scroller = el(
      "div.scroll",
      { onscroll: () => plot.style.setProperty("--scrolled", `${scroller.scrollLeft}px`) },
      plot,
    );
    const hint =
      plot.width.baseVal.value > frame.clientWidth && el("p.muted.hint", {}, "Scroll sideways for the rest.");
    fill(frame, plot.height.baseVal.value > TALL ? [key, scroller] : [scroller, key], hint);
    scroller.scrollLeft = (plot.querySelector(".chosen")?.getBBox().x ?? 0) - frame.clientWidth / 2;
  };
  const saver = (name, convert) => {
    const onclick = async () =>
      saveFigure(title, about, name.toLowerCase(), await convert(standalone(title, about, draw)));
    return button(name, onclick, { title: `Save as ${name}` });
  };
  const tools = [partialBadge(about), saver("SVG", (svg) => svg), saver("PNG", rasterised)];
  return card(title, tools, above, frame, el("p.muted.caption", {}, explained(captionOf(about))));
}

export function drawCharts() {
  for (const frame of document.querySelectorAll(".chart")) frame.redraw();
}

export function refitCharts() {
  for (const frame of document.querySelectorAll(".chart")) if (frame.clientWidth !== frame.drawnWidth) frame.redraw();
}

function drawn(title, draw, width, colours, onScreen) {
  const { options, legend } = draw(width, colours, onScreen);
  const style = { color: colours.ink, fontSize: "12px", maxWidth: "none" };
  const plot = Plot.plot({ width, style, ariaLabel: title, ...options });
  return { plot, key: legendPlot(legend, width, style) };
}

// Plot's own legends are HTML, which a saved chart could not hold.
function legendPlot(entries, width, style) {
  let [x, y] = [10, LEGEND_ROW * 0.75];
  const placed = entries.map((entry) => {
    const label = clipped(entry.label, Math.floor((width - 30) / LETTER_WIDTH));
    const length = textWidth(label) * LETTER_WIDTH + 30;
    if (x > 10 && x + length > width + 20) [x, y] = [10, y + LEGEND_ROW];
    x += length;
    return { ...entry, label, x: x - length, y };
  });
  const marks = placed.map(({ x, y, label, ...look }) => [
    Plot.dot([[x, y]], { r: 4.5, strokeWidth: 1.6, ...look }),
    Plot.text([[x + 12, y]], { text: () => label, textAnchor: "start" }),
  ]);
  const pixels = { type: "identity", axis: null };
  const height = entries.length ? y + LEGEND_ROW / 2 : 1;
  return Plot.plot({ width, height, x: pixels, y: pixels, style, marks, ariaLabel: "Legend" });
}

// For papers: always light, at one width, with the legend and the caption below, and no links.
function standalone(title, about, draw) {
  const { plot, key } = drawn(title, draw, SAVED_WIDTH, PALETTES.light, false);
  for (const link of plot.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  plot.querySelector(".chosen")?.remove();
  const [width, top] = [plot.width.baseVal.value, plot.height.baseVal.value];
  const caption = wrapped(`${title}. ${captionOf(about)}`, (width - 12) / LETTER_WIDTH);
  const captionTop = top + key.height.baseVal.value + CAPTION_ROW;
  const height = captionTop + caption.length * CAPTION_ROW;
  const svg = d3.create("svg").attr("width", width).attr("height", height).attr("viewBox", [0, 0, width, height]);
  svg.append("rect").attr("width", width).attr("height", height).attr("fill", PALETTES.light.paper);
  key.setAttribute("y", top);
  svg.node().append(plot, key);
  const text = svg.append("text").attr("font-family", "system-ui, sans-serif").attr("font-size", 11.5);
  text.attr("class", "caption").attr("fill", PALETTES.light.grey);
  caption.forEach((line, row) =>
    text
      .append("tspan")
      .attr("x", 6)
      .attr("y", captionTop + row * CAPTION_ROW)
      .text(`${line} `),
  );
  const notXml = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;
  return new XMLSerializer().serializeToString(svg.node()).replace(notXml, "");
}

async function rasterised(svg) {
  const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const scale = Math.min(PNG_SCALE, PNG_LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = el("canvas", { width: Math.round(image.width * scale), height: Math.round(image.height * scale) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
