// Adds hover and zoom to charts that are already drawn. Places in time are shares of a section's whole length.
"use strict";

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const all = (parent, selector) => [...parent.querySelectorAll(selector)];
const place = (node, name) => Number(node.style.getPropertyValue(name));

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function figure(value, unit) {
  if (value < 0) return "unknown";
  if (unit === "%") return `${value}%`;
  for (const larger of ["KiB", "MiB", "GiB", "TiB"]) if (value >= 1023.5) [value, unit] = [value / 1024, larger];
  return `${value.toFixed(unit === "B" ? 0 : (value < 99.95) + (value < 9.995))} ${unit}`;
}

/** The unit for times in a stretch of so many seconds: its length and its name. */
function timeUnit(seconds) {
  return [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]].find(([size]) => seconds >= 3 * size) ?? [1e-6, "µs"];
}

/** A line's height at each step of time, read from its path; -1 where it is unknown. */
function readLayer(svg) {
  const width = svg.viewBox.baseVal.width, height = svg.viewBox.baseVal.height, values = [];
  let level = -1;
  for (const [, verb, first, second] of svg.querySelector(".line").getAttribute("d").matchAll(/([MHV])(\d+) ?(\d*)/g)) {
    if (verb !== "V") while (values.length < Number(first)) values.push(verb === "M" ? -1 : level);
    if (verb !== "H") level = Number(verb === "M" ? second : first) * svg.dataset.scale;
  }
  return { svg, width, height, values };
}

function enliven(section) {
  const seconds = Number(section.dataset.seconds), detail = Number(section.dataset.detail);
  const charts = all(section, ".chart").map((node) => ({ node, layers: all(node, "svg").map(readLayer) }));
  const cursors = all(section, ".plot").map((plot) => plot.appendChild(element("div", "cursor")));
  const tip = element("div", "tip");
  let from = 0, width = 1;

  function ticks() {
    const [size, unit] = timeUnit((from + width) * seconds), length = seconds / size, rough = (width * length) / 6;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = ([1, 2, 5].find((each) => each * power >= rough) ?? 10) * power, labels = [];
    for (let count = Math.ceil((from * length) / step); count * step <= (from + width) * length; count++) {
      labels.push(element("span", "", `${Number((count * step).toPrecision(10))} ${unit}`));
      labels.at(-1).style.left = `${(((count * step) / length - from) / width) * 100}%`;
    }
    return labels;
  }

  function view(start, length) {
    width = clamp(length, Math.min(1, 20 / detail), 1);
    from = clamp(start + (length - width) / 2, 0, 1 - width);
    section.style.setProperty("--from", from);
    section.style.setProperty("--zoom", 1 / width);
    for (const layer of charts.flatMap((chart) => chart.layers)) {
      layer.svg.setAttribute("viewBox", `${from * layer.width} 0 ${width * layer.width} ${layer.height}`);
    }
    for (const node of all(section, ".peak, .lane b")) {
      node.hidden = place(node, "--at") > from + width || (place(node, "--to") || place(node, "--at")) < from;
    }
    if (seconds) for (const axis of all(section, ".axis")) axis.replaceChildren(...ticks());
    for (const button of buttons.slice(1)) button.disabled = width === 1;
    leave();
  }

  function mark(left, right) {
    const style = { display: "", left: `${left * 100}%`, width: `${(right - left) * 100}%` };
    for (const cursor of cursors) Object.assign(cursor.style, style);
  }

  function leave() {
    tip.remove();
    for (const cursor of cursors) cursor.style.display = "none";
  }

  function hover({ node, layers }, x) {
    // The highest value within a few pixels, so that the thinnest spike can be pointed at.
    const at = from + x * width, reach = (3 * width) / node.clientWidth;
    const [size, unit] = timeUnit((from + width) * seconds);
    const decimals = clamp(Math.ceil(-Math.log10((reach * seconds) / size)), 0, 6);
    const when = seconds ? `${((at * seconds) / size).toFixed(decimals)} ${unit}` : `${Math.round(at * 100)}% through`;
    const rows = [[when, ""]];
    for (const layer of layers.filter((layer) => (at - reach) * layer.width < detail)) {
      const near = layer.values.slice(Math.max(0, at - reach) * layer.width, (at + reach) * layer.width + 1);
      const row = [layer.svg.dataset.name, figure(Math.max(-1, ...near), node.dataset.unit)];
      rows.splice(layer.svg.matches(".solid") && !node.querySelector(".dashed") ? 1 : rows.length, 0, row);
    }
    for (const lane of all(node, ".lane")) {
      const block = all(lane, "b").findLast((each) => place(each, "--at") <= at && at <= place(each, "--to"));
      if (block) rows.push([lane.firstChild.textContent.replace("phases", "phase"), block.textContent]);
    }
    tip.replaceChildren(...rows.map(([name, value]) => element("div", "", name, element("b", "", value))));
    node.append(tip);
    const left = x * node.clientWidth + (x < 0.5 ? 14 : -14 - tip.offsetWidth);
    tip.style.left = `${clamp(left, 0, node.clientWidth - tip.offsetWidth)}px`;
    mark(x, x);
  }

  for (const chart of charts) {
    const { node } = chart, on = node.addEventListener.bind(node);
    const share = (event) => clamp((event.clientX - node.getBoundingClientRect().left) / node.clientWidth, 0, 1);
    let anchor = null;
    on("pointerdown", (event) => {
      anchor = event.button === 0 && event.isPrimary ? share(event) : null;
      node.setPointerCapture(event.pointerId);
      hover(chart, share(event));
    });
    on("pointermove", (event) => {
      const x = share(event);
      hover(chart, x);
      if (anchor !== null) mark(Math.min(anchor, x), Math.max(anchor, x));
    });
    on("pointerup", (event) => {
      const x = share(event), length = Math.abs(x - (anchor ?? x));
      if (length * node.clientWidth > 8) view(from + Math.min(anchor, x) * width, length * width);
      anchor = null;
    });
    on("pointercancel", () => {
      anchor = null;
      leave();
    });
    // A finger leaves as it lifts, and its reading should stay.
    on("pointerleave", (event) => event.pointerType === "touch" || leave());
    on("dblclick", () => view(0, 1));
    on("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      const length = clamp(width * Math.exp(clamp(event.deltaY, -50, 50) / 100), 20 / detail, 1);
      view(from + share(event) * (width - length), length);
    }, { passive: false });
  }

  const buttons = [
    ["+", "Zoom in", () => view(from + width / 4, width / 2)],
    ["−", "Zoom out", () => view(from - width / 2, width * 2)],
    ["←", "Earlier", () => view(from - width / 2, width)],
    ["→", "Later", () => view(from + width / 2, width)],
    ["All", "Show all", () => view(0, 1)],
  ].map(([sign, title, onclick]) => Object.assign(element("button", "", sign), { title, ariaLabel: title, onclick }));
  section.firstChild.after(element("div", "controls", element("span", "", "Drag to zoom"), ...buttons));
  section.classList.add("live");
  view(0, 1);
}

all(document, "section[data-seconds]").filter((section) => section.querySelector(".chart")).forEach(enliven);
