// The pictures on the page for exits: a timeline for each vCPU, and a heat map of latencies.

/** In the order of a timeline's shares. The first four are the phases of an exit. */
const EXIT_STATES = [
  {name: "KVM", colour: "#2563eb"},
  {name: "Monitor", colour: "#9333ea"},
  {name: "Waiting for a CPU", colour: "#dc2626"},
  {name: "Asleep", colour: "#d97706"},
  {name: "Halted", colour: "#94a3b855"},
  {name: "Paused", colour: "#0891b2"},
  {name: "In the guest", colour: "#16a34a"},
];

/** A canvas with time across, labels on its left and a scale below. */
class TimeChart extends GridChart {
  constructor(canvas, data) {
    super(canvas);
    this.binNanos = data.binNanos;
    this.binCount = data.tracks.reduce(
      (most, {last}) => Math.max(most, Math.floor(last / data.binNanos) + 1), 1);
  }

  /**
   * Clears it, draws the labels and the scale, and returns its context. Labels that would take too
   * much of the width stand above their rows.
   */
  start(labels, height) {
    const whole = this.canvas.clientWidth;
    const ruler = prepareCanvas(element("canvas"), 1);
    const widest = Math.ceil(Math.max(0, ...labels.map((it) => ruler.measureText(it).width))) + 8;
    const left = widest < whole / 3 ? widest : 0;
    const rowHeight = height + (left > 0 ? 0 : 16);
    this.grid = {left, width: whole - left, columns: this.binCount, rows: labels.length, rowHeight};
    const context = prepareCanvas(this.canvas, labels.length * rowHeight + 18);
    context.fillStyle = themeColour("--faint");
    labels.forEach((label, line) =>
      context.fillText(label, 0, line * rowHeight + (left > 0 ? height / 2 : 8), whole));
    const ticks = Math.max(1, Math.floor(this.grid.width / 110));
    for (let tick = 0; tick < ticks; tick++) {
      const time = durationText(this.binCount * this.binNanos * tick / ticks);
      context.fillText(
        `|${time}`, left + this.grid.width * tick / ticks, labels.length * rowHeight + 10);
    }
    return context;
  }

  timeText(bin) {
    return `at ${durationText(bin * this.binNanos)}`;
  }

  /** Whole pixels, so that neighbours leave no seams. */
  fill(context, bin, top, height) {
    const edge = (at) => Math.round(this.grid.left + this.grid.width * at / this.binCount);
    context.fillRect(edge(bin), top, edge(bin + 1) - edge(bin), height);
  }
}

class VcpuTimeline extends TimeChart {
  constructor(canvas, data, onChoose) {
    super(canvas, data);
    this.choose = ({row}) => onChoose(this.tracks[row].owner);
  }

  /** Thousandths of the bin for each state. What no exit took while it was seen was the guest's. */
  sharesOf({first, last, bins}, bin) {
    const shares = bins[bin] || new Array(EXIT_STATES.length - 1).fill(0);
    const seen = Math.min(last, (bin + 1) * this.binNanos) - Math.max(first, bin * this.binNanos);
    return [...shares, Math.max(0, Math.round(1000 * seen / this.binNanos) - sumOf(shares))];
  }

  /** Those that are not `isChosen` are pale. */
  draw(tracks, isChosen) {
    const mostTracks = 1000;
    this.tracks = tracks.slice(0, mostTracks);
    const height = tracks.length > 16 ? 13 : 27;
    const context = this.start(this.tracks.map(({name}) => name), height + 3);
    this.tracks.forEach((track, line) => {
      context.globalAlpha = isChosen(track) ? 1 : 0.45;
      for (let bin = 0; bin < this.binCount; bin++) {
        let bottom = (line + 1) * this.grid.rowHeight - 3;
        this.sharesOf(track, bin).forEach((share, state) => {
          if (share === 0) return;
          context.fillStyle = EXIT_STATES[state].colour;
          bottom -= height * share / 1000;
          this.fill(context, bin, bottom, height * share / 1000);
        });
      }
    });
  }

  describe({column: bin, row: line}) {
    const parts = this.sharesOf(this.tracks[line], bin).map((share, state) =>
      share ? `\n${EXIT_STATES[state].name}: ${(share / 10).toFixed(1)}%` : "");
    return `${this.tracks[line].name} ${this.timeText(bin)}${parts.join("")}`;
  }
}

class LatencyMap extends TimeChart {
  draw(tracks, isWanted) {
    const counts = new Map();
    for (const [reason, ...cells] of tracks.flatMap(({heat}) => heat)) {
      for (const [bin, octave, count] of isWanted(reason) ? cells : []) {
        if (!counts.has(octave)) counts.set(octave, new Array(this.binCount).fill(0));
        counts.get(octave)[bin] += count;
      }
    }
    this.highest = Math.max(0, ...counts.keys());
    const lowest = Math.min(this.highest, ...counts.keys());
    this.rows = Array.from({length: this.highest - lowest + 1},
      (_, line) => counts.get(this.highest - line) || []);
    const labels = this.rows.map((_, line) => `from ${durationText(2 ** (this.highest - line))}`);
    const context = this.start(labels, 14);
    const most = Math.max(1, ...this.rows.map((row) => Math.max(0, ...row)));
    context.fillStyle = themeColour("--accent");
    this.rows.forEach((row, line) => row.forEach((count, bin) => {
      if (count === 0) return;
      // One slow exit among a million fast ones must still show.
      context.globalAlpha = 0.25 + 0.75 * Math.log(count) / Math.log(most + 1);
      this.fill(context, bin, (line + 1) * this.grid.rowHeight - 14, 13);
    }));
  }

  describe({column: bin, row: line}) {
    const least = 2 ** (this.highest - line);
    return `${countText(this.rows[line][bin] || 0)} ${this.timeText(bin)}, ` +
      `of ${durationText(least)} to ${durationText(2 * least)}`;
  }
}
