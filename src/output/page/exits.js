// The page for KVM's exits: by VM and vCPU, by reason, by where their time went, and over time.

const OWNER_ORDERS = ["Guest", "Exits", "Total", "Mean", "Halted", "Stolen", "Wake-up"];
const EXIT_TIMES = ["Min", "p50", "p99", "p99.9", "Max"];
const REASON_ORDERS = ["Reason", "Exits", "Share", "Total", "Time", "Mean", ...EXIT_TIMES, "Where"];

/** An owner is all the VMs, one of them or a vCPU. */
const ownerCovers = (owner, {pid, tid}) =>
  owner.pid < 0 || (owner.pid === pid && (owner.tid < 0 || owner.tid === tid));
const exitSum = (rows, key) => sumOf(rows.map((row) => row[key]));
const phaseParts = ({phases}) => phases.map((nanos, phase) => ({...EXIT_STATES[phase], nanos}));

class ExitsView {
  constructor(data, state) {
    this.data = data;
    const vmNames = new Map(
      data.owners.filter(({pid, tid}) => pid >= 0 && tid < 0).map(({pid, name}) => [pid, name]));
    // One VM is not "All VMs".
    const owners = data.owners.filter(({pid}) => pid >= 0 || vmNames.size !== 1);
    const names = distinctNames(
      owners.map(({pid, tid, name}) => tid >= 0 ? `${vmNames.get(pid)}, ${name}` : name));
    this.owners = owners.map((owner, index) => ({...owner, fullName: names[index]}));
    const byThread = new Map(this.owners.map((owner) => [`${owner.pid} ${owner.tid}`, owner]));
    this.tracks = data.tracks.map((track) => {
      const owner = byThread.get(`${track.pid} ${track.tid}`);
      return {...track, owner, name: owner.fullName};
    });
    this.fields = {
      guest: oneOf(names),
      reason: textIf((name) => owners[0].rows.some(({reason}) => reason === name)),
      halts: oneOf(["yes", "no"]),
      rank: oneOf(["both", "vms", "vcpus"]),
      guests: orderField(OWNER_ORDERS),
      order: orderField(REASON_ORDERS),
    };
    state.bindControls("halts", "rank");

    const chooseOwner = ({fullName}, gesture) => state.change({guest: fullName}, gesture);
    this.ownerTable = new Table(byId("owners"), {
      keyOf: ({fullName}) => fullName,
      follows: true,
      onChoose: chooseOwner,
      onOrder: (guests) => state.change({guests}),
      arrange: (rows, compare) => this.ranked(rows, compare, state.values.rank),
    });
    this.reasonTable = new Table(byId("reasons"), {
      keyOf: ({reason}) => reason,
      follows: true,
      onChoose: ({reason}, gesture) =>
        state.change({reason: !gesture && reason === state.values.reason ? "" : reason}, gesture),
      onOrder: (order) => state.change({order}),
    });
    this.timeline = new VcpuTimeline(byId("vcpu-tracks"), data, chooseOwner);
    this.heatMap = new LatencyMap(byId("heat"), data);
    this.ownerContent = remembered((rank, halts) => this.makeOwnerContent(rank, halts));
    // Without the scheduler's events, waiting cannot be told from running.
    byId("exit-legend").append(...EXIT_STATES
      .filter((_, phase) => data.hasBreakdown || (phase !== 2 && phase !== 3))
      .map(({name, colour}) => legendEntry(name, colour)));
    byId("no-breakdown").hidden = data.hasBreakdown;
    this.keys = [
      ["g", "Go to the table of guests", () => this.ownerTable.focusRow()],
      ["r", "Go to the table of reasons", () => this.reasonTable.focusRow()],
      ["h", "Include halts, or leave them out", () => byId("halts").click()],
      ["Escape", "Reset the view", () => state.reset(Object.keys(this.fields))],
      ["Charts"],
      ...CHART_KEYS,
      ["Enter", "Choose the vCPU"],
    ];
  }

  /** The sum of all VMs stays on top, and vCPUs stay below their VM if that is shown. */
  ranked(rows, compare, rank) {
    const sorted = rows.filter(({pid}) => pid >= 0).sort(compare);
    const withVcpus = (vm) => [vm, ...sorted.filter(({pid, tid}) => pid === vm.pid && tid >= 0)];
    return rows.filter(({pid}) => pid < 0)
      .concat(rank === "both" ? sorted.filter(({tid}) => tid < 0).flatMap(withVcpus) : sorted);
  }

  rowsOf(owner, halts) {
    return owner.rows.filter(({halt}) => !halt || halts === "yes");
  }

  makeOwnerContent(rank, halts) {
    const sum = (owner, key) => exitSum(this.rowsOf(owner, halts), key);
    const waitSum = (owner, field) => sumOf(this.data.waits.map((wait) =>
      ownerCovers(owner, {pid: wait[0], tid: wait[1]}) ? wait[field] : 0));
    const ratio = (part, whole) => (owner) => waitSum(owner, part) / (waitSum(owner, whole) || 1);
    const percent = {text: (part) => percentText(part, 1), share: Number};
    const whole = sum(this.owners[0], "total");
    const columns = [
      {
        title: "Guest",
        value: ({name, fullName, tid}) => rank === "both" && tid >= 0 ? `\u2003${name}` : fullName,
      },
      {title: "Exits", value: (owner) => sum(owner, "count"), text: countText},
      {
        title: "Total",
        value: (owner) => sum(owner, "total"),
        text: durationText,
        share: (total) => total / whole,
      },
      {
        title: "Mean",
        value: (owner) => sum(owner, "total") / (sum(owner, "count") || 1),
        text: durationText,
      },
      // An idle guest has the most time in exits, and costs the least.
      ...halts === "yes" ? [{
        title: "Halted",
        value: (owner) =>
          exitSum(owner.rows.filter(({halt}) => halt), "total") / (sum(owner, "total") || 1),
        text: percent.text,
      }] : [],
      ...this.data.hasBreakdown ? [
        {title: "Stolen", value: ratio(3, 2), ...percent},
        {title: "Wake-up", value: ratio(5, 4), text: durationText},
      ] : [],
    ];
    const isRanked = ({pid, tid}) => pid < 0 || rank === "both" || (rank === "vms") === (tid < 0);
    return {columns, rows: this.owners.filter(isRanked), usual: "Total"};
  }

  reasonColumns(rows) {
    const shareOf = (key) => {
      const whole = exitSum(rows, key);
      const text = (part) => percentText(part, whole);
      return {value: (row) => row[key], text, share: (part) => part / whole};
    };
    return [
      {title: "Reason", value: (row) => row.reason},
      {title: "Exits", value: (row) => row.count, text: countText},
      {title: "Share", ...shareOf("count")},
      {title: "Total", value: (row) => row.total, text: durationText},
      {title: "Time", ...shareOf("total")},
      {title: "Mean", value: (row) => row.total / (row.count || 1), text: durationText},
      ...EXIT_TIMES.map((title, index) =>
        ({title, value: (row) => row.times[index], text: durationText})),
      ...this.data.hasBreakdown ? [{
        title: "Where",
        value: (row) => row.phases[2] / (row.total || 1),
        text: (_, row) => splitBar(phaseParts(row)),
      }] : [],
    ];
  }

  draw({guest, reason, halts, rank, guests, order}) {
    const owner = this.owners.find(({fullName}) => fullName === guest);
    const rows = this.rowsOf(owner, halts);
    const picked = rows.find((row) => row.reason === reason);
    byId("owner").textContent = guest;
    this.ownerTable.show({...this.ownerContent(rank, halts), order: guests, chosen: guest});
    this.reasonTable.show({
      columns: this.reasonColumns(rows),
      rows,
      order,
      usual: "Exits",
      chosen: reason,
      none: owner.rows.length > 0 ? "It has no exits but halts." : "It has no exits.",
    });
    const row = reason ? picked : rows[0];
    const lacking = reason ? [element("p", "none", `${guest} has no ${reason} exits here.`)] : [];
    byId("distribution").replaceChildren(...row ? this.details(row, guest) : lacking);

    // The other vCPUs stay in view: they are often the reason.
    const isChosen = (track) => ownerCovers(owner, track);
    this.timeline.draw(this.tracks.length > 16
      ? this.tracks.filter(({pid}) => owner.pid < 0 || pid === owner.pid) : this.tracks, isChosen);
    showText("heat-title", row ? `Latency over time: ${guest}, ${reason || "all exits"}` : "");
    byId("heat").hidden = !row;
    const wanted = new Set((picked ? [picked] : rows).map((each) => each.reason));
    if (row) this.heatMap.draw(this.tracks.filter(isChosen), (each) => wanted.has(each));
  }

  details(row, guest) {
    const tallest = Math.max(...row.bins.map(([, , count]) => count));
    const bars = row.bins.map(([, until, count]) => {
      const bar = element("i");
      bar.style.height = `${Math.ceil(125 * count / tallest)}px`;
      return element("div", "", count ? countText(count) : "", bar, `< ${durationText(until)}`);
    });
    const remarks = [];
    if (this.data.hasBreakdown) {
      remarks.push(row.phases.map((nanos, phase) =>
        `${EXIT_STATES[phase].name} ${percentText(nanos, row.total)}`).join(" · "));
    }
    if (row.behind) remarks.push(`Waited behind ${row.behind}`);
    if (row.deviceAccesses !== undefined) {
      remarks.push(`Device accesses: ${countText(row.deviceAccesses)} · ` +
        `Page faults: ${countText(row.count - row.deviceAccesses)}`);
    }
    return [
      element("h3", "", `Time from exit to re-entry: ${guest}, ${row.reason}`),
      ...remarks.map((text) => element("p", "", text)),
      Object.assign(element("div", "wide", element("div", "bins", ...bars)), {tabIndex: 0}),
    ];
  }
}
