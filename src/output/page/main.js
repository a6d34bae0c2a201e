// Fills in what all pages have, and starts the view that the data is for.

function showWarnings({warnings}) {
  const box = byId("warnings");
  box.hidden = warnings.length === 0;
  if (box.hidden) return;
  const more = warnings.length > 1 ? ` (and ${warnings.length - 1} more)` : "";
  box.firstChild.textContent = warnings[0].split("\n")[0] + more;
  box.append(...warnings.map((text) => element("p", "", text)));
}

/** Null if there is nothing to show. */
function makeView(data, state) {
  const [View, part, things, list] = {
    profile: [ProfileView, "profile", "samples", data.stacks],
    comparison: [ComparisonView, "profile", "samples", data.stacks],
    exits: [ExitsView, "exits", "exits", data.owners],
    trial: [TrialView, "trial", "runs", data.commands],
  }[data.kind];
  showText("empty", list.length > 0 ? "" : `There are no ${things} to show.`);
  byId(part).hidden = list.length === 0;
  return list.length > 0 ? new View(data, state) : null;
}

function start() {
  const data = JSON.parse(byId("data").textContent);
  const root = document.documentElement;
  const wantsDark = matchMedia("(prefers-color-scheme: dark)");
  root.classList.toggle("dark", wantsDark.matches);
  document.title = `${data.title} - reperf`;
  byId("title").textContent = data.title;
  byId("facts").textContent = data.facts.join(data.kind === "comparison" ? "\n" : " · ");
  showWarnings(data);

  const state = new ViewState();
  const view = makeView(data, state) || {fields: {}, keys: [], draw() {}};
  state.start(view);
  startKeys(view.keys);
  const setDark = (dark) => {
    root.classList.toggle("dark", dark);
    state.draw();
  };
  byId("theme").onclick = () => setDark(!isDark());
  wantsDark.onchange = () => setDark(wantsDark.matches);
  let width = byId("header").clientWidth;
  new ResizeObserver(() => {
    if (width !== byId("header").clientWidth) state.draw();
    width = byId("header").clientWidth;
  }).observe(byId("header"));
  document.body.dataset.ready = performance.now();
}

start();
