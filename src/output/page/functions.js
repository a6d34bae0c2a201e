// The table of functions, and the chosen one's callers, callees and instructions.

/** What the tables of a profile show. Each row has the `index` of its function. */
class ProfileFigures {
  constructor(model, selection) {
    Object.assign(this, {model, selection, usualOrder: "Self"});
    const {self, total, samples, totalByState, weight} = selection;
    const percent = {text: (part) => percentText(part, weight), share: (part) => part / weight};
    const name = {title: "Function", value: ({index}) => model.functions[index].name};
    const totalOf = ({index}) => total[index];
    const ofWall = [
      {title: "Time", value: totalOf, text: durationText},
      {
        title: "States",
        value: ({index}) => totalByState[0][index] / total[index],
        text: (_, {index}) => splitBar(this.states(index)),
      },
    ];
    this.columns = [
      {title: "Self", value: ({index}) => self[index], tieBreak: totalOf, ...percent},
      {title: "Total", value: totalOf, ...percent},
      ...totalByState.length > 0 ? ofWall :
        [{title: "Samples", value: ({index}) => samples[index], text: countText}],
      name,
      {title: "Binary", value: ({index}) => model.functions[index].module},
    ];
    this.relativeColumns = (title) =>
      [{title: "Share", value: (row) => row.weight, ...percent}, {...name, title}];
    this.rows = [];
    total.forEach((sum, index) => sum > 0 && this.rows.push({index}));
  }

  states(index) {
    return stateParts(this.selection.totalByState.map((totals) => totals[index]));
  }

  /** The row with the most of this is shown until the user chooses one. */
  interest({index}) {
    return this.selection.self[index];
  }

  /** Heaviest first. */
  relatives(wanted, callers) {
    const rows = [];
    this.model.relatives(this.selection.below.weight, wanted, callers)
      .forEach((weight, index) => weight > 0 && rows.push({index, weight}));
    return rows.sort((a, b) => b.weight - a.weight);
  }

  facts(index) {
    const {self, total, weight} = this.selection;
    if (total[index] === 0) return ["It has no samples in the chosen event, threads and range."];
    return [
      `Self ${percentText(self[index], weight)} · Total ${percentText(total[index], weight)}`,
      partsText(this.states(index), " · "),
    ];
  }
}

class FunctionPanes {
  constructor(model, state) {
    const choosing = {
      keyOf: ({index}) => index,
      onChoose: ({index}, gesture) => state.change({function: model.linkName(index)}, gesture),
    };
    this.model = model;
    this.table = new Table(byId("functions"),
      {...choosing, follows: true, onOrder: (order) => state.change({order})});
    this.relatives = ["Callers", "Callees"]
      .map((title) => [title, new Table(byId(title.toLowerCase()), choosing)]);
    this.listing = new Listing(model);
    this.matching = remembered((figures, matches) => {
      const rows = matches ? figures.rows.filter(({index}) => matches[index]) : figures.rows;
      const first = rows.reduce(
        (best, row) => figures.interest(row) > figures.interest(best) ? row : best, rows[0]);
      return {rows, first: first ? first.index : -1};
    });
    this.showDetails = remembered((figures, index) => this.fillDetails(figures, index));
  }

  /** `matches` says for each function whether it is wanted, or is null. `chosen` may be -1. */
  show(figures, matches, chosen, {order, search}) {
    const {rows, first} = this.matching(figures, matches);
    const index = chosen >= 0 ? chosen : first;
    const none = figures.rows.length > 0 ? `No name in this view has “${search}”.` : "No samples.";
    this.table.show({
      columns: figures.columns,
      rows,
      order,
      usual: figures.usualOrder,
      chosen: index,
      none: rows.length > 0 ? "" : none,
    });
    this.showDetails(figures, index);
  }

  fillDetails(figures, index) {
    const {name, module} = this.model.functions[index] || {name: "Nothing to show"};
    showText("function-name", name);
    showText("function-facts",
      index < 0 ? "" : [module, ...figures.facts(index)].filter(Boolean).join("\n"));
    for (const [title, table] of this.relatives) {
      table.node.hidden = index < 0;
      if (index < 0) continue;
      table.show({
        columns: figures.relativeColumns(title),
        rows: figures.relatives(index, title === "Callers"),
        none: "None in these stacks.",
      });
    }
    this.listing.show(figures.selection, index);
  }
}
