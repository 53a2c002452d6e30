// Reads a chart at one moment. Places in time are shares of a section's whole length.
"use strict";

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const all = (parent, selector) => [...parent.querySelectorAll(selector)];
const place = (node, name) => Number(node.style.getPropertyValue(name));
const UNKNOWN = -1;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function figure(value, unit) {
  if (value === UNKNOWN) return "unknown";
  if (unit === "%") return `${value}%`;
  for (const larger of ["KiB", "MiB", "GiB", "TiB"]) if (value >= 1023.5) [value, unit] = [value / 1024, larger];
  return `${value.toFixed(unit === "B" ? 0 : (value < 99.95) + (value < 9.995))} ${unit}`;
}

/** A line's height at each step of time, read from its path. */
function readLayer(svg) {
  const { width, height } = svg.viewBox.baseVal, values = [];
  let level = UNKNOWN;
  for (const [, verb, first, second] of svg.querySelector(".line").getAttribute("d").matchAll(/([MHV])(\d+) ?(\d*)/g)) {
    if (verb !== "V") while (values.length < Number(first)) values.push(verb === "M" ? UNKNOWN : level);
    if (verb !== "H") level = Number(verb === "M" ? second : first) * svg.dataset.scale;
  }
  return { svg, width, height, values, name: svg.dataset.name, isLine: svg.matches(".solid, .dashed"), isDoubt: svg.matches(".doubt") };
}

/** `steps` is how many steps of time each line has. */
function readChart(node, steps) {
  const layers = all(node, "svg").map(readLayer).sort((a, b) => b.isLine - a.isLine || b.isDoubt - a.isDoubt);
  return { node, steps, layers, marks: all(node, ".plot [data-held]") };
}

const stepAt = (chart, layer, at) => (at * layer.width <= chart.steps ? Math.min(Math.floor(at * layer.width), chart.steps - 1) : null);
const valueAt = (chart, layer, at) => layer.values[stepAt(chart, layer, at)] ?? UNKNOWN;
const atMark = (mark) => ({ at: place(mark, "--at"), mark });

/** The moment that somebody means who points within `reach` of `at`: a mark, or a thin spike, or else just there. */
function momentNear(chart, at, reach) {
  const distance = (mark) => Math.abs(place(mark, "--at") - at);
  const [mark] = chart.marks.filter((each) => distance(each) <= reach).sort((a, b) => distance(a) - distance(b));
  if (mark) return atMark(mark);
  let best = { at, rise: 0 };
  for (const layer of chart.layers.filter((each) => each.isLine)) {
    const first = Math.floor(Math.max(0, at - reach) * layer.width);
    const near = layer.values.slice(first, (at + reach) * layer.width + 1), highest = Math.max(UNKNOWN, ...near);
    const rise = highest - valueAt(chart, layer, at);
    // Its middle, since the steps at its edges may reach into other phases.
    const highSteps = [...near.keys()].filter((step) => near[step] === highest);
    if (rise > best.rise) best = { at: (first + highSteps[highSteps.length >> 1] + 0.5) / layer.width, rise };
  }
  return { at: best.at };
}

/** The phase from the outermost inwards. A step of time has its highest value, so it may be any call's in that step. */
function phaseIn(lanes, from, to) {
  const path = [];
  for (const lane of all(lanes, ".lane")) {
    const names = (path[lane.dataset.depth - 1] ??= new Set());
    for (const call of lane.children) if (place(call, "--at") < to && from < place(call, "--to")) names.add(call.textContent);
  }
  return path.map((names) => [...names].join(" or ")).filter(Boolean).join("/");
}

/** A name and a figure for each thing that was so at the moment. */
function rowsAt(chart, { at, mark }) {
  const rows = [];
  let held = 0;
  for (const layer of chart.layers.filter((each) => stepAt(chart, each, at) !== null)) {
    const value = mark?.dataset.line === layer.name ? Number(mark.dataset.held) : valueAt(chart, layer, at);
    // The tracer counts an allocation before the card is next read, and that older reading is of another moment.
    const isOutdated = layer.svg.matches(".stacked") && value !== UNKNOWN && value < held;
    const addsNothing = layer.isDoubt && value === UNKNOWN;
    if (layer.isLine) held = value;
    if (!isOutdated && !addsNothing) rows.push([layer.name, figure(value, chart.node.dataset.unit)]);
  }
  if (mark) return mark.dataset.phase ? [...rows, ["phase", mark.dataset.phase]] : rows;
  const perShare = Math.min(...chart.layers.map((layer) => layer.width)), step = Math.floor(at * perShare);
  // A sliver of a call is no more than rounding.
  const phases = all(chart.node, ".lanes").map((lanes) => [lanes.dataset.name, phaseIn(lanes, (step + 0.02) / perShare, (step + 0.98) / perShare)]);
  return [...rows, ...phases.filter(([, phase]) => phase)];
}
