// The table of functions, and the chosen one's callers, callees and instructions.

/** The change from one `weight`, of `count` samples, to another. */
function growthText(then, now) {
  if (then.count === 0) return now.count > 0 ? "new" : "";
  const period = then.weight / then.count;
  const step = (period + (now.weight / now.count || period)) / 2;
  const grown = now.weight - then.weight;
  const noise = Math.abs(grown) - step <= 1.96 * Math.sqrt((then.weight + now.weight) * step);
  return `${noise ? "≈" : ""}${grown > 0 ? "+" : ""}${percentText(grown, then.weight)}`;
}

/** A line for each state that has any weight. */
function statesText(byState) {
  const line = (weight, state) => weight > 0 ? `${STATES[state].name} ${durationText(weight)}` : [];
  return byState.flatMap(line).join("\n");
}

class FunctionPanes {
  constructor(model, isComparison) {
    Object.assign(this, {model, chosen: null});
    const share = (weight) => weight / this.selection.weight;
    this.percent = {text: (weight) => percentText(weight, this.selection.weight), share};
    this.names = [
      {title: "Function", value: ({index}) => model.functions[index].name},
      {title: "Binary", value: ({index}) => model.functions[index].module},
    ];
    const own = [
      {title: "Self", value: ({index}) => this.selection.self[index], ...this.percent},
      {title: "Total", value: ({index}) => this.selection.total[index], ...this.percent},
      {title: "Samples", value: ({index}) => this.selection.samples[index], text: countText},
    ];
    const changes = [
      {title: "Change", value: (row) => Math.abs(row.change), text: (_, row) => row.changeText},
      {title: "Before", value: (row) => row.before, text: (part) => percentText(part, 1)},
      {...own[0], title: "After"},
      {title: "Growth", value: (row) => Math.abs(row.grown), text: (_, row) => row.growthText},
    ];
    const ofWall = [
      own[0],
      own[1],
      {title: "Time", value: own[1].value, text: durationText},
      {
        title: "States",
        value: ({index}) => this.selection.totalByState[0][index] / this.selection.total[index],
        text: (_, {index}) => this.stateBar(index),
      },
    ];
    const makeTable = (columns) =>
      new Table(byId("functions"), [...columns, ...this.names], 0, ({index}) => this.choose(index));
    this.usualTable = makeTable(isComparison ? changes : own);
    this.wallTable = makeTable(ofWall);
  }

  /** How a function's total time divides among the states. */
  stateBar(index) {
    const byState = this.selection.totalByState.map((totals) => totals[index]);
    const parts = byState.map((weight, state) => {
      const part = element("i");
      part.style.width = percentText(weight, this.selection.total[index]);
      part.style.background = STATES[state].colour;
      return part;
    });
    return Object.assign(element("span", "states", ...parts), {title: statesText(byState)});
  }

  /** `matches` says for each function whether it is wanted; it is null if all are. */
  show(selection, before, matches) {
    this.selection = selection;
    this.table = selection.totalByState.length > 0 ? this.wallTable : this.usualTable;
    this.rows = [];
    this.selection.total.forEach((total, index) => {
      if ((total > 0 || (before && before.total[index] > 0)) && (!matches || matches[index])) {
        this.rows.push(before ? this.compare(index, before) : {index});
      }
    });
    if (this.rows.length > 0 && !this.rows.some(({index}) => index === this.chosen)) {
      const {self} = this.selection;
      this.chosen = this.rows.reduce((a, b) => self[b.index] > self[a.index] ? b : a).index;
    }
    this.choose(this.chosen);
  }

  /** The tests for noise are those that `reperf diff` makes. */
  compare(index, before) {
    const {count, weight} = this.selection;
    const share = before.self[index] / before.weight || 0;
    const change = (this.selection.self[index] / weight || 0) - share;
    const pooled =
      (before.samples[index] + this.selection.samples[index]) / (before.count + count);
    const spread = 1 / before.count + 1 / count;
    const noise = Math.abs(change) - spread / 2 <= 1.96 * Math.sqrt(pooled * (1 - pooled) * spread);
    const changeText = `${noise ? "≈" : ""}${change > 0 ? "+" : ""}${percentText(change, 1)}`;
    const [then, now] = [before, this.selection].map(({self, samples}) =>
      ({weight: self[index], count: samples[index]}));
    const grown = now.weight - then.weight;
    return {index, before: share, change, changeText, grown, growthText: growthText(then, now)};
  }

  choose(index) {
    this.chosen = index;
    this.table.show(this.rows, (row) => row.index === index);
    if (index === null) return;
    const {name, module} = this.model.functions[index];
    const parts = [Object.assign(element("h2", "", name), {title: name})];
    for (const title of ["Callers", "Callees"]) {
      const rows = this.model.relatives(this.selection, index, title === "Callers");
      if (rows.length === 0) continue;
      const weight = {title: "Share", value: (row) => row.weight, ...this.percent};
      const table = Object.assign(element("table"), {id: title.toLowerCase()});
      const columns = [weight, {...this.names[0], title}];
      new Table(table, columns, 0, (row) => this.choose(row.index)).show(rows);
      parts.push(table);
    }
    const listing = this.model.data.listings.find((it) => it.function === index);
    if (listing) parts.push(...this.instructions(listing, `${name} in ${module}`));
    byId("details").replaceChildren(...parts);
  }

  instructions(listing, title) {
    const {self, samples, choice} = this.selection;
    const weights = this.model.lineWeights(this.selection, listing);
    const lines = listing.lines.map(([text, offset], line) => {
      if (offset === undefined) return element("span", "faint", `${"".padStart(8)}${text}\n`);
      const share = 100 * weights[line].weight / self[listing.function] || 0;
      return element("span", share > 5 ? "hot" : "", `${share.toFixed(2).padStart(8)}${text}\n`);
    });
    const event = this.model.data.events[choice.event].name;
    const heading = `${title}: ${countText(samples[listing.function])} samples of ${event}`;
    return [element("h3", "", heading), element("pre", "", ...lines)];
  }
}
