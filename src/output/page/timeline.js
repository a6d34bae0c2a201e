// Weight over time, and each thread's states over the same time.

/** Dragging chooses a range of slots, and a click chooses all again. */
class Timeline {
  constructor(canvas, slots, nanos, onChange) {
    Object.assign(this, {canvas, slots, nanos});
    this.reset();
    canvas.hidden = slots < 2;
    const slotAt = ({offsetX}) =>
      Math.max(0, Math.min(slots - 1, Math.floor(slots * offsetX / canvas.clientWidth)));
    let anchor = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      anchor = slotAt(event);
      this.reset();
    };
    canvas.onpointermove = (event) => {
      if (anchor === null || (slotAt(event) === anchor && !this.describe())) return;
      this.range = [Math.min(anchor, slotAt(event)), Math.max(anchor, slotAt(event)) + 1];
      this.show();
    };
    canvas.onpointerup = () => {
      anchor = null;
      onChange();
    };
  }

  reset() {
    this.range = [0, this.slots];
  }

  /** The chosen range in words; empty if that is all. */
  describe() {
    if (this.range[1] - this.range[0] === this.slots) return "";
    const [from, until] = this.range.map((slot) => durationText(slot * this.nanos / this.slots));
    return ` from ${from} to ${until}`;
  }

  /** `weights` are by state and slot. */
  show(weights = this.weights, hasStates = this.hasStates) {
    Object.assign(this, {weights, hasStates});
    if (this.canvas.hidden) return;
    const height = 38;
    const context = prepareCanvas(this.canvas, height + 18);
    const whole = this.canvas.clientWidth;
    const width = whole / this.slots;
    const sums = weights[0].map((_, slot) => weights.reduce((sum, each) => sum + each[slot], 0));
    const tallest = Math.max(...sums);
    const accent = themeColour("--accent");
    sums.forEach((sum, slot) => {
      const isChosen = slot >= this.range[0] && slot < this.range[1];
      context.globalAlpha = !isChosen ? 0.18 : hasStates ? 1 : 0.7;
      let top = height;
      (hasStates ? weights.map((each) => each[slot]) : [sum]).forEach((weight, state) => {
        if (hasStates && weight === 0) return;
        const bar = Math.max(hasStates ? 0.5 : 1, height * weight / tallest || 0);
        context.fillStyle = hasStates ? STATES[state].colour : accent;
        context.fillRect(slot * width, top -= bar, width - 1, bar);
      });
    });
    context.globalAlpha = 1;
    context.fillStyle = themeColour("--faint");
    for (let quarter = 0; quarter <= 4; ++quarter) {
      context.textAlign = quarter === 0 ? "left" : quarter === 4 ? "right" : "center";
      const label = quarter === 0 ? "0" : durationText(this.nanos * quarter / 4);
      context.fillText(label, whole * quarter / 4, height + 11);
    }
  }
}

const TRACK_HEIGHT = 31;
const STRIP_TOP = 15;
const STRIP_HEIGHT = 12;

/** A strip for each thread, with the shares of its states stacked. A click chooses the thread. */
class Tracks {
  constructor(canvas, data, onChoose) {
    const {event = -1, bins, whole, list = []} = data.tracks || {};
    Object.assign(this, {canvas, event, bins, whole, names: data.threads});
    this.list = list.map(([thread, runs]) => ({thread, runs: unpackNumbers(runs)}));
    const trackAt = ({offsetY}) => this.list[Math.floor(offsetY / TRACK_HEIGHT)];
    canvas.onclick = (click) => trackAt(click) && onChoose(trackAt(click).thread);
    canvas.onmousemove = (move) => showTooltip(move, trackAt(move) &&
      this.description(trackAt(move), bins * move.offsetX / canvas.clientWidth));
    canvas.onmouseleave = (leave) => showTooltip(leave, "");
  }

  /** Calls `visit(from, until, shares)` for each run of bins that look alike. */
  forEachRun({runs}, visit) {
    for (let at = 0, bin = 0; at < runs.length; at += STATES.length + 1) {
      visit(bin, bin += runs[at], runs.subarray(at + 1, at + 1 + STATES.length));
    }
  }

  description(track, bin) {
    let states = [];
    this.forEachRun(track, (from, until, shares) => {
      if (from <= bin && bin < until) states = STATES.filter((_, state) => shares[state] > 0);
    });
    return `${this.names[track.thread]}\n${states.map(({name}) => name).join(", ")}`;
  }

  show({event, thread, range}, slots) {
    this.canvas.hidden = event !== this.event;
    if (this.canvas.hidden) return;
    const context = prepareCanvas(this.canvas, this.list.length * TRACK_HEIGHT);
    const width = this.canvas.clientWidth;
    const edge = (bin) => Math.round(width * bin / this.bins);
    const [text, lane] = ["--text", "--page"].map(themeColour);
    this.list.forEach((track, index) => {
      context.globalAlpha = thread < 0 || thread === track.thread ? 1 : 0.3;
      context.fillStyle = text;
      context.fillText(this.names[track.thread], 0, index * TRACK_HEIGHT + 8);
      context.fillStyle = lane;
      context.fillRect(0, index * TRACK_HEIGHT + STRIP_TOP, width, STRIP_HEIGHT);
      this.forEachRun(track, (from, until, shares) => {
        const whole = Math.max(this.whole, shares.reduce((a, b) => a + b));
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
