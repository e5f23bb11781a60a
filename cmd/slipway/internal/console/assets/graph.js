import { svg } from "./dom.js";
import { tones, took, words } from "./parts.js";

const columns = 5, width = 204, height = 52, gapX = 32, gapY = 30, margin = 18;
const marks = { succeeded: "M-4 0l3 3l5-6", failed: "M-3-3l6 6m0-6l-6 6", stopped: "M-2-3v6m4-6v6" };

// The steps wind back and forth, so that each is next to the one before.
function place(i) {
  const row = Math.floor(i / columns);
  const column = row % 2 ? columns - 1 - (i % columns) : i % columns;
  return { x: margin + column * (width + gapX), y: margin + row * (height + gapY) };
}

export function graph(run) {
  // The clean-up step lies off the main road, beyond the last step.
  const [cleanUp, finish] = run.steps.slice(-2);
  const road = [...run.steps.slice(0, -2), finish];
  const boxes = [...road, cleanUp].map((step, i) => ({ step, ...place(i) }));
  const [end, aside] = boxes.slice(-2);
  const last = boxes.slice(0, -2).findLastIndex(({ step }) => step.began);
  const early = cleanUp.began || (run.ended && run.outcome !== "succeeded");
  const size = { x: 2 * margin + columns * (width + gapX) - gapX, y: aside.y + height + margin + 6 };
  return svg("svg", { class: "graph", viewBox: `0 0 ${size.x} ${size.y}`, role: "list", "aria-label": "The workflow's steps" },
    svg("defs", {}, ["quiet", "good", "bad", "held"].map((tone) =>
      svg("marker", { id: "to-" + tone, class: tone, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" }, svg("path", { d: "M0 0L8 4L0 8z" })))),
    road.slice(1).map((_, i) => edge(between(boxes[i], boxes[i + 1]), i < last || (run.outcome === "succeeded" && !early) ? "good" : "quiet")),
    edge(between(aside, end), cleanUp.ended ? "good" : "quiet"),
    boxes.map(box),
    early && last >= 0 && edge(detour(boxes[last], cleanUp.began ? aside : end, size), boxes[last].step.outcome === "failed" ? "bad" : "held"));
}

const edge = (d, tone) => svg("path", { class: "edge " + tone, d, "marker-end": `url(#to-${tone})` });

function between(from, to) {
  if (from.y !== to.y) return `M${from.x + width / 2} ${from.y + (from.y < to.y ? height : 0)}V${to.y + (from.y < to.y ? 0 : height)}`;
  return from.x < to.x ? `M${from.x + width} ${from.y + height / 2}H${to.x}` : `M${from.x} ${from.y + height / 2}H${to.x + width}`;
}

// detour is the way of a run that ends early. It keeps to the gaps between the boxes.
function detour(from, to, size) {
  const start = `M${from.x + width - 30} ${from.y + height}v${gapY / 2}`;
  const target = to.x + width - 30;
  if (to.y === from.y + height + gapY) return `${start}H${target}V${to.y}`;
  if (to.y === from.y) return `${start}H${target}V${to.y + height}`;
  return `${start}H${size.x - 6}V${to.y - gapY / 2}H${target}V${to.y}`;
}

function box({ step, x, y }) {
  const caption = step.outcome === "pending" && step.optional ? "If needed" : words(step.outcome) + (step.began ? " · " + took(step) : "");
  return svg("g", { class: `step ${step.outcome} ${tones[step.outcome] ?? "quiet"}`, transform: `translate(${x} ${y})`, role: "listitem" },
    step.message && svg("title", {}, step.message),
    svg("rect", { width, height, rx: 9 }),
    svg("g", { class: "mark", transform: `translate(20 ${height / 2})` }, svg("circle", { r: 8 }), marks[step.outcome] && svg("path", { d: marks[step.outcome] })),
    svg("text", { x: 36, y: 22, class: "name" }, step.name),
    svg("text", { x: 36, y: 39, class: "caption" }, caption));
}
