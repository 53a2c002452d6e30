// Adds zoom, search and the keyboard to flame graphs that are already drawn. It uses the helpers in reading.js.

function enlivenFlame(flame) {
  const graph = flame.querySelector(".bars");
  const bars = all(graph, "b").map((node) => {
    const at = place(node, "--at"), bytes = place(node, "--bytes");
    return { node, at, bytes, end: at + bytes, row: place(node, "--row") };
  });
  const [top] = bars;
  bars.sort((a, b) => a.at - b.at || a.row - b.row);
  const share = (bytes) => `${figure(bytes, "B")}, ${((100 * bytes) / (top.bytes || 1)).toFixed(1)}%`;
  const overlap = (a, b) => a.at < b.end && b.at < a.end;
  const inRow = (row) => bars.filter((bar) => bar.row === row && !bar.node.hidden);
  const reading = Object.assign(element("p", "reading"), { ariaLive: "polite" });
  const found = Object.assign(element("span", "found"), { role: "status" });
  const search = Object.assign(element("input", ""), { type: "search", placeholder: "Search", ariaLabel: "Search the stacks" });
  const reset = Object.assign(element("button", "", "All"), { title: "Show all", onclick: () => visit(top) });
  let current = top;

  function select(bar) {
    current.node.tabIndex = -1;
    current = bar;
    bar.node.tabIndex = 0;
    bar.node.focus();
  }

  function zoom(into) {
    graph.style.setProperty("--start", into.at);
    graph.style.setProperty("--span", into.bytes || 1);
    for (const bar of bars) bar.node.hidden = bar !== top && !overlap(bar, into);
    reset.disabled = into.bytes === top.bytes;
  }

  function visit(bar) {
    zoom(bar);
    select(bar);
  }

  /** Marks the bars that have the text. Memory under several of them counts once. */
  function find(text) {
    let bytes = 0, end = 0;
    for (const bar of bars) {
      const matches = text !== "" && bar !== top && bar.node.textContent.toLowerCase().includes(text.toLowerCase());
      bar.node.classList.toggle("match", matches);
      if (matches && bar.at >= end) {
        bytes += bar.bytes;
        end = bar.end;
      }
    }
    found.textContent = text === "" ? "" : bytes === 0 ? "No match" : `Matches hold ${share(bytes)}`;
  }

  function visitNextMatch() {
    const after = bars.indexOf(current) + 1;
    const next = [...bars.slice(after), ...bars.slice(0, after)].find((bar) => bar.node.matches(".match"));
    if (next) visit(next);
  }

  const move = (to) => to && select(to);
  const keys = {
    ArrowUp: () => move(inRow(current.row - 1).find((bar) => overlap(bar, current))),
    ArrowDown: () => move(inRow(current.row + 1).find((bar) => overlap(bar, current))),
    ArrowLeft: () => move(inRow(current.row).findLast((bar) => bar.at < current.at)),
    ArrowRight: () => move(inRow(current.row).find((bar) => bar.at > current.at)),
    Enter: () => zoom(current),
    " ": () => zoom(current),
    Escape: () => zoom(top),
    n: visitNextMatch,
    "/": () => search.focus(),
  };
  graph.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  search.addEventListener("input", () => find(search.value));
  search.addEventListener("keydown", (event) => event.key === "Enter" && visitNextMatch());

  for (const bar of bars) {
    const title = `${bar.node.textContent.trim()}: ${share(bar.bytes)}`;
    const read = () => (reading.textContent = title);
    const tabIndex = bar === top ? 0 : -1;
    Object.assign(bar.node, { title, ariaLabel: title, role: "button", tabIndex, onfocus: read, onpointerenter: read });
    bar.node.onclick = () => visit(bar);
  }
  reading.textContent = "Click or Enter zooms, the arrows move, and Esc shows all. / searches, and n goes to the next match.";
  graph.before(element("div", "tools", search, reset, found), reading);
  zoom(top);
}

all(document, ".flame").forEach(enlivenFlame);
