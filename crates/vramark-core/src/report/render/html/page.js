// Adds pointing, keys and zoom to charts that are already drawn.

/** How many pixels from a spike or a mark still point at it, and how far an arrow key moves. */
const REACH = 4, KEY_STEP = 8;
const HINT = "Drag to zoom. Keys: ← → move, ↑ ↓ marks, + − 0 zoom";

/** The unit for times in a stretch of so many seconds: its length and its name. */
function timeUnit(seconds) {
  return [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]].find(([size]) => seconds >= 3 * size) ?? [1e-6, "µs"];
}

function longTime(seconds) {
  const tenths = Math.round(seconds * 10), minutes = Math.floor(tenths / 600), hours = Math.floor(minutes / 60);
  return `${hours ? `${hours} h ` : ""}${minutes % 60} min ${(tenths % 600) / 10} s`;
}

/** The charts of a section, which show the same stretch of time. */
class Timelines {
  from = 0;
  width = 1;
  /** What the tip shows. */
  moment = null;
  tip = Object.assign(element("div", "tip"), { role: "status" });

  constructor(section) {
    this.section = section;
    this.seconds = Number(section.dataset.seconds);
    this.steps = Number(section.dataset.detail);
    this.charts = all(section, ".chart").map((node) => readChart(node, this.steps));
    this.cursors = all(section, ".plot").map((plot) => plot.appendChild(element("div", "cursor")));
    this.buttons = [
      ["+", "Zoom in", () => this.zoom(0.5, 0.5)],
      ["−", "Zoom out", () => this.zoom(2, 0.5)],
      ["←", "Earlier", () => this.view(this.from - this.width / 2, this.width)],
      ["→", "Later", () => this.view(this.from + this.width / 2, this.width)],
      ["All", "Show all", () => this.view(0, 1)],
    ].map(([sign, title, onclick]) => Object.assign(element("button", "", sign), { title, ariaLabel: title, onclick }));
    section.firstChild.after(element("div", "controls", element("span", "", HINT), ...this.buttons));
    section.classList.add("live");
    for (const chart of this.charts) {
      this.takePointer(chart);
      this.takeKeys(chart);
    }
    this.view(0, 1);
  }

  view(from, width) {
    this.width = clamp(width, Math.min(1, 20 / this.steps), 1);
    this.from = clamp(from + (width - this.width) / 2, 0, 1 - this.width);
    this.section.style.setProperty("--from", this.from);
    this.section.style.setProperty("--zoom", 1 / this.width);
    for (const { svg, width, height } of this.charts.flatMap((chart) => chart.layers)) {
      svg.setAttribute("viewBox", `${this.from * width} 0 ${this.width * width} ${height}`);
    }
    for (const node of all(this.section, "[data-held], .plot .gap, .lane b")) {
      const start = place(node, "--at"), end = place(node, "--to") || start;
      node.hidden = start > this.from + this.width || end < this.from;
    }
    if (this.seconds) for (const axis of all(this.section, ".axis")) axis.replaceChildren(...this.ticks());
    for (const button of this.buttons.slice(1)) button.disabled = this.width === 1;
    this.hideTip();
  }

  /** What is at `x`, a share of the chart's width, stays there. */
  zoom(factor, x) {
    const width = clamp(this.width * factor, Math.min(1, 20 / this.steps), 1);
    this.view(this.from + x * (this.width - width), width);
  }

  ticks() {
    const { from, width, seconds } = this;
    const [size, unit] = timeUnit((from + width) * seconds), length = seconds / size, rough = (width * length) / 6;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = ([1, 2, 5].find((each) => each * power >= rough) ?? 10) * power, labels = [];
    for (let count = Math.ceil((from * length) / step); count * step <= (from + width) * length; count++) {
      labels.push(element("span", "", `${Number((count * step).toPrecision(10))} ${unit}`));
      labels.at(-1).style.left = `${this.xOf((count * step) / length) * 100}%`;
    }
    return labels;
  }

  xOf(at) {
    return (at - this.from) / this.width;
  }

  /** As exact as a step of the chart, and with a log's own clock. */
  timeOf(at) {
    if (!this.seconds) return `${Math.round(at * 100)}% through`;
    const [size, unit] = timeUnit((this.from + this.width) * this.seconds);
    const decimals = clamp(Math.ceil(-Math.log10(this.seconds / this.steps / size)), 0, 6);
    const time = size > 1 ? longTime(at * this.seconds) : `${((at * this.seconds) / size).toFixed(decimals)} ${unit}`;
    const start = this.section.dataset.clock;
    if (start === undefined) return time;
    return `${time} (${new Date(Math.round((Number(start) + at * this.seconds) * 1000)).toISOString().slice(11, 19)})`;
  }

  shade(left, right) {
    const style = { display: "", left: `${left * 100}%`, width: `${(right - left) * 100}%` };
    for (const cursor of this.cursors) Object.assign(cursor.style, style);
  }

  showTip(chart, moment) {
    const { node } = chart, { tip } = this, x = clamp(this.xOf(moment.at), 0, 1);
    const rows = [[this.timeOf(moment.at), moment.mark?.title ?? ""], ...rowsAt(chart, moment)];
    if (tip.parentNode !== node) node.append(tip);
    tip.replaceChildren(...rows.map(([name, value]) => element("div", "", name, element("b", "", value))));
    const left = x * node.clientWidth + (x < 0.5 ? 14 : -14 - tip.offsetWidth);
    tip.style.left = `${clamp(left, 0, node.clientWidth - tip.offsetWidth)}px`;
    this.shade(x, x);
    this.moment = moment;
  }

  hideTip() {
    this.tip.remove();
    for (const cursor of this.cursors) cursor.style.display = "none";
  }

  pointAt(chart, x) {
    this.showTip(chart, momentNear(chart, this.from + x * this.width, (REACH * this.width) / chart.node.clientWidth));
  }

  takePointer(chart) {
    const { node } = chart, on = node.addEventListener.bind(node);
    const xOf = (event) => clamp((event.clientX - node.getBoundingClientRect().left) / node.clientWidth, 0, 1);
    let anchor = null;
    on("pointerdown", (event) => {
      anchor = event.button === 0 && event.isPrimary ? xOf(event) : null;
      node.setPointerCapture(event.pointerId);
      this.pointAt(chart, xOf(event));
    });
    on("pointermove", (event) => {
      const x = xOf(event);
      this.pointAt(chart, x);
      if (anchor !== null) this.shade(Math.min(anchor, x), Math.max(anchor, x));
    });
    on("pointerup", (event) => {
      const x = xOf(event), length = Math.abs(x - (anchor ?? x));
      if (length * node.clientWidth > 8) this.view(this.from + Math.min(anchor, x) * this.width, length * this.width);
      anchor = null;
    });
    on("pointercancel", () => {
      anchor = null;
      this.hideTip();
    });
    // A finger leaves as it lifts, and its reading should stay.
    on("pointerleave", (event) => event.pointerType === "touch" || this.hideTip());
    on("dblclick", () => this.view(0, 1));
    on("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), xOf(event));
    }, { passive: false });
  }

  takeKeys(chart) {
    const { node, marks } = chart;
    const goTo = (moment) => {
      if (Math.abs(this.xOf(moment.at) - 0.5) > 0.5) this.view(moment.at - this.width / 2, this.width);
      this.showTip(chart, moment);
    };
    // Each stop has the highest moment around it, so that no spike is stepped over.
    let position = 0;
    const move = (to) => {
      position = clamp(to, 0, 1);
      goTo(momentNear(chart, position, stride() / 2));
    };
    const stride = () => (KEY_STEP * this.width) / node.clientWidth;
    const jump = (count) => {
      if (marks.length === 0) return;
      const moment = atMark(marks.at((marks.indexOf(this.moment?.mark) + count) % marks.length));
      position = moment.at;
      goTo(moment);
    };
    const zoom = (factor) => {
      this.zoom(factor, clamp(this.xOf(this.moment.at), 0, 1));
      goTo(this.moment);
    };
    const actions = {
      ArrowLeft: () => move(position - stride()),
      ArrowRight: () => move(position + stride()),
      PageUp: () => move(position - 10 * stride()),
      PageDown: () => move(position + 10 * stride()),
      Home: () => move(0),
      End: () => move(1),
      ArrowUp: () => jump(-1),
      ArrowDown: () => jump(1),
      "+": () => zoom(0.5),
      "=": () => zoom(0.5),
      "-": () => zoom(2),
      0: () => zoom(Infinity),
      Escape: () => this.hideTip(),
    };
    Object.assign(node, { tabIndex: 0, role: "application", ariaDescription: HINT });
    node.addEventListener("focus", () => {
      if (!node.matches(":focus-visible")) return;
      this.moment = null;
      move(this.from);
      jump(1);
    });
    node.addEventListener("pointerdown", () => (position = this.moment.at));
    node.addEventListener("blur", () => this.tip.parentNode === node && this.hideTip());
    node.addEventListener("keydown", (event) => {
      if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    });
  }
}

for (const section of all(document, "section[data-seconds]")) if (section.querySelector(".chart")) new Timelines(section);
