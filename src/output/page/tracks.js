// Each thread's states, over the same time as the timeline above them.

const TRACK_HEIGHT = 31;
const STRIP_TOP = 15;
const STRIP_HEIGHT = 12;

/** A strip for each thread, with the shares of its states stacked. */
class Tracks extends GridChart {
  constructor(canvas, data, picker) {
    super(canvas);
    const {event = -1, bins, whole, list = []} = data.tracks || {};
    Object.assign(this, {event, bins, whole, picker});
    this.list = list.map(([thread, runs]) =>
      ({...picker.threadChoices[thread], runs: unpackNumbers(runs)}));
  }

  choose({row}, {shiftKey, ctrlKey, metaKey}) {
    const {key} = this.list[row];
    if (shiftKey || ctrlKey || metaKey) this.picker.toggle("thread", key);
    else this.picker.toggleAlone("thread", key);
  }

  /** Calls `visit(from, until, shares)` for each run of bins that look alike. */
  forEachRun({runs}, visit) {
    for (let at = 0, bin = 0; at < runs.length; at += STATES.length + 1) {
      visit(bin, bin += runs[at], runs.subarray(at + 1, at + 1 + STATES.length));
    }
  }

  describe({column, row}) {
    const each = this.bins / this.grid.columns;
    const seen = new Set();
    this.forEachRun(this.list[row], (from, until, shares) => {
      if (from >= (column + 1) * each || until <= column * each) return;
      shares.forEach((share, state) => share > 0 && seen.add(STATES[state].name));
    });
    return `${this.list[row].label}\n${[...seen].join(", ")}`;
  }

  show({event, threads, range}, slots) {
    this.canvas.hidden = event !== this.event;
    if (this.canvas.hidden) return;
    const context = prepareCanvas(this.canvas, this.list.length * TRACK_HEIGHT);
    const width = this.canvas.clientWidth;
    this.grid = {left: 0, width, columns: slots, rows: this.list.length, rowHeight: TRACK_HEIGHT};
    const edge = (bin) => Math.round(width * bin / this.bins);
    const [text, lane] = ["--text", "--page"].map(themeColour);
    this.list.forEach((track, index) => {
      context.globalAlpha = !threads || track.members.some((thread) => threads[thread]) ? 1 : 0.3;
      context.fillStyle = text;
      context.fillText(track.label, 0, index * TRACK_HEIGHT + 8);
      context.fillStyle = lane;
      context.fillRect(0, index * TRACK_HEIGHT + STRIP_TOP, width, STRIP_HEIGHT);
      this.forEachRun(track, (from, until, shares) => {
        const whole = Math.max(this.whole, sumOf(shares));
        let top = index * TRACK_HEIGHT + STRIP_TOP + STRIP_HEIGHT;
        shares.forEach((share, state) => {
          if (share === 0) return;
          const part = STRIP_HEIGHT * share / whole;
          context.fillStyle = STATES[state].colour;
          context.fillRect(edge(from), top -= part, Math.max(1, edge(until) - edge(from)), part);
        });
      });
    });
    context.globalAlpha = 0.75;
    context.fillStyle = themeColour("--card");
    const [from, until] = range.map((slot) => width * slot / slots);
    this.list.forEach((_, index) => {
      const top = index * TRACK_HEIGHT + STRIP_TOP;
      context.fillRect(0, top, from, STRIP_HEIGHT);
      context.fillRect(until, top, width - until, STRIP_HEIGHT);
    });
  }
}
