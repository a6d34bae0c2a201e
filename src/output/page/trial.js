// The page for `compare`: each command's ratios with their intervals, its functions, and every run.

const RUN_COLOURS = ["#94a3b8", "#2563eb", "#d97706", "#16a34a", "#9333ea", "#dc2626"];
const runColour = (command) => RUN_COLOURS[command && 1 + (command - 1) % (RUN_COLOURS.length - 1)];

function measureText(value, {unit}) {
  if (value === null) return "not counted";
  if (unit === "ns") return durationText(value);
  if (unit === "bytes") return `${Number((value / 2 ** 20).toPrecision(4))} MiB`;
  return `${value >= 1000 ? countText(Math.round(value)) : Number(value.toPrecision(4))} ${unit}`;
}

const changeText = (nanos) => signedText(nanos, durationText);

/** The columns that give the rows' intervals, and draw them about a line for no change. */
function intervalColumns(rows, text, distance) {
  const reach = 1.1 * Math.max(1e-9, ...rows.flatMap(({low, high}) => [low, high])
    .filter((end) => end !== null).map((end) => Math.abs(distance(end))).filter(Number.isFinite));
  const place = (end) => 50 + 50 * Math.max(-1, Math.min(1, distance(end) / reach));
  const has = ({low, high}) => Number.isFinite(low) && Number.isFinite(high);
  const draw = (_, row) => {
    if (!has(row)) return "";
    const bar = element("i", row.verdict === "no difference" ? "" : row.verdict);
    Object.assign(bar.style,
      {left: `${place(row.low)}%`, width: `${place(row.high) - place(row.low)}%`});
    return element("div", "interval", bar);
  };
  return [
    {
      title: "Interval",
      value: ({low}) => low,
      text: (_, row) => has(row) ? `${text(row.low)} to ${text(row.high)}` : "",
    },
    {title: "", value: ({low}) => low, text: draw},
  ];
}

/** A dot for each run of each command, in the order of the rounds. */
class RunChart extends GridChart {
  describe({column}) {
    const lines = this.series.map((measure, command) =>
      `${this.names[command]}: ${measureText(measure.values[column], measure)}`);
    return [`Round ${column + 1}`, ...lines].join("\n");
  }

  /** `series` has one measure of each command. */
  draw(series, names) {
    Object.assign(this, {series, names});
    const [left, top, height] = [80, 10, 220];
    const context = prepareCanvas(this.canvas, height + 2 * top);
    const width = this.canvas.clientWidth - left - 8;
    const rounds = series[0].values.length;
    this.grid = {left, width, columns: rounds, rows: 1, rowHeight: height + 2 * top};
    const known = series.flatMap(({values}) => values).filter((value) => value !== null)
      .sort((a, b) => a - b);
    context.fillStyle = themeColour("--faint");
    if (known.length === 0) return context.fillText("No run has this measure.", 0, top);
    // The highest hundredth is drawn at the top, so that a spike does not flatten the rest.
    const least = known[0];
    const range = known[Math.ceil(0.99 * (known.length - 1))] - least || 1;
    const yOf = (value) => top + height * (1 - Math.min(1, (value - least) / range));
    for (const value of [least, least + range / 2, least + range]) {
      context.fillStyle = themeColour("--faint");
      context.fillText(measureText(value, series[0]), 0, yOf(value), left - 6);
      context.fillStyle = themeColour("--line");
      context.fillRect(left, yOf(value), width, 1);
    }
    const size = rounds > 500 ? 2 : 5;
    for (let round = 0; round < rounds; ++round) {
      series.forEach(({values}, command) => {
        if (values[round] === null) return;
        context.fillStyle = runColour(command);
        context.fillRect(
          left + width * (round + 0.5) / rounds, yOf(values[round]) - size / 2, size, size);
      });
    }
  }
}

class TrialView {
  constructor({commands}, state) {
    Object.assign(this, {commands, state, chart: new RunChart(byId("runs"))});
    this.measures = distinctNames(commands[0].measures.map(({name}) => name));
    this.titles = distinctNames(commands.map(({name}) => name));
    this.fields = {
      measure: oneOf(this.measures),
      order: orderField(
        ["Function", "Shared Object", ...this.titles, "Change", "Interval", "Verdict"]),
    };
    this.tables = commands.flatMap((_, index) => index > 0 ? this.addCard(index) : []);
    byId("run-legend").append(...commands.map(({name, command}, index) =>
      legendEntry(command ? `${name}: ${command}` : name, runColour(index))));
    this.keys = [
      ["Escape", "Reset the view", () => state.reset(Object.keys(this.fields))],
      ["Chart of the runs"],
      ...CHART_KEYS,
    ];
  }

  /** Returns what draws each of its tables. */
  addCard(index) {
    const {conclusion, functions} = this.commands[index];
    const card = element("section", "card", element("h2", "", conclusion));
    byId("verdicts").append(card);
    const addTable = (className) =>
      card.appendChild(element("div", "wide")).appendChild(element("table", className));
    const measures = this.measureTable(addTable(), index);
    if (!functions) return [measures];
    card.append(element("h3", "", "Each function's own time in a run"));
    return [measures, this.functionTable(addTable("changed-functions"), index)];
  }

  measureTable(node, command) {
    const rows = this.commands[command].measures.map((measure, index) =>
      ({...measure, key: this.measures[index], before: this.commands[0].measures[index].median}));
    const ratioText = (ratio) => Number.isFinite(ratio) ? ratio.toFixed(3) : "";
    const columns = [
      {title: "Measure", value: ({name}) => name},
      {title: this.titles[0], value: ({before}) => before, text: measureText},
      {title: this.titles[command], value: ({median}) => median, text: measureText},
      {title: "Ratio", value: ({ratio}) => ratio, text: ratioText},
      ...intervalColumns(rows, ratioText, Math.log),
      {title: "Verdict", value: ({text}) => text || ""},
    ];
    const table = new Table(node, {
      keyOf: ({key}) => key,
      follows: true,
      onChoose: ({key}, gesture) => this.state.change({measure: key}, gesture),
    });
    return ({measure}) => table.show({columns, rows, chosen: measure});
  }

  functionTable(node, command) {
    const rows = this.commands[command].functions;
    const columns = [
      {title: "Function", value: (row) => row.name},
      {title: "Shared Object", value: (row) => row.binary},
      {title: this.titles[0], value: (row) => row.before_ns, text: durationText},
      {title: this.titles[command], value: (row) => row.after_ns, text: durationText},
      {title: "Change", value: (row) => row.change_ns, text: changeText},
      ...intervalColumns(rows, changeText, Number),
      {title: "Verdict", value: (row) => row.verdict},
    ];
    const table = new Table(node, {onOrder: (order) => this.state.change({order})});
    return ({order}) => table.show({columns, rows, order, none: "No function has enough samples."});
  }

  draw(values) {
    this.tables.forEach((show) => show(values));
    const measure = this.measures.indexOf(values.measure);
    byId("runs-title").textContent = `Every run, in order: ${values.measure}`;
    this.chart.draw(this.commands.map(({measures}) => measures[measure]), this.titles);
  }
}
