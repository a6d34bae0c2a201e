// The page for KVM's exits: by VM and vCPU, by reason, and by how long they took.

class ExitsView {
  constructor(data) {
    this.owners = data.owners.map(({name, depth, rows}) => ({
      name,
      depth,
      rows: rows.map(([[reason, halt, count, total, ...times], ...bins]) =>
        ({reason, halt, count, total, times, bins})),
    }));
    this.owner = this.owners[0];
    this.reason = null;
    byId("halts").oninput = () => this.redraw();

    const indent = ({name, depth}) => "\u2003".repeat(depth) + name;
    this.ownerTable = new Table(byId("owners"), [
      {title: "Guest", value: indent},
      {title: "Exits", value: (owner) => this.sum(owner, "count"), text: countText},
    ], null, (owner) => this.choose({owner}));

    const shareOf = (key) => ({
      value: (row) => row[key],
      text: (part) => percentText(part, this.sum(this.owner, key)),
      share: (part) => part / this.sum(this.owner, key),
    });
    this.reasonTable = new Table(byId("reasons"), [
      {title: "Reason", value: (row) => row.reason},
      {title: "Exits", value: (row) => row.count, text: countText},
      {title: "Share", ...shareOf("count")},
      {title: "Time", ...shareOf("total")},
      ...["Min", "p50", "p99", "p99.9", "Max"].map((title, index) =>
        ({title, value: (row) => row.times[index], text: durationText})),
    ], 1, ({reason}) => this.choose({reason}));
    this.redraw();
  }

  rowsOf(owner) {
    return owner.rows.filter(({halt}) => !halt || byId("halts").checked);
  }

  sum(owner, key) {
    return this.rowsOf(owner).reduce((sum, row) => sum + row[key], 0);
  }

  choose(choice) {
    Object.assign(this, choice);
    this.redraw();
  }

  redraw() {
    const rows = this.rowsOf(this.owner);
    const chosen = rows.find(({reason}) => reason === this.reason) || rows[0];
    byId("owner").textContent = this.owner.name;
    this.ownerTable.show(this.owners, (owner) => owner === this.owner);
    this.reasonTable.show(rows, (row) => row === chosen);
    byId("distribution").replaceChildren();
    if (!chosen) return;
    const tallest = Math.max(...chosen.bins.map(([, , count]) => count));
    const bars = chosen.bins.map(([, until, count]) => {
      const bar = element("i");
      bar.style.height = `${Math.ceil(125 * count / tallest)}px`;
      return element("div", "", count ? countText(count) : "", bar, `< ${durationText(until)}`);
    });
    byId("distribution").append(
      element("h3", "", `Time from exit to re-entry: ${chosen.reason}`),
      element("div", "bins", ...bars));
  }
}
