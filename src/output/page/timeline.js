// Weight over time, and for a store how much of that time was watched.

const TIMELINE_HEIGHT = 38;

/** Writes `labelAt(share)` at even steps along a canvas. */
function drawTimeLabels(context, width, top, steps, labelAt) {
  context.fillStyle = themeColour("--faint");
  for (let step = 0; step <= steps; ++step) {
    context.textAlign = step === 0 ? "left" : step === steps ? "right" : "center";
    context.fillText(labelAt(step / steps), width * step / steps, top);
  }
}

const COVERAGE_HEIGHT = 12;

/** A strip that says for each period how much of it the chosen hosts were watched. */
class Coverage extends GridChart {
  constructor(canvas, {start, seconds, slots, hosts, watched}) {
    super(canvas);
    Object.assign(this, {start, seconds, slots, hosts, watched: unpackNumbers(watched)});
    canvas.hidden = false;
  }

  timeAt(slot) {
    return utcText(this.start + Math.round(slot * this.seconds / this.slots));
  }

  words(slot) {
    if (this.shares[slot] === 0) return "No data: no agent watched";
    return `Watched ${Math.round(100 * this.shares[slot])}% of the time, ` +
      `on ${this.present[slot]} of ${this.count} host${this.count === 1 ? "" : "s"}`;
  }

  describe({column}) {
    return `${this.words(column)}\nfrom ${this.timeAt(column)} to ${this.timeAt(column + 1)}`;
  }

  /** Without `chosen` hosts, it is of all. */
  show(chosen) {
    const {slots, hosts, watched} = this;
    const rows = hosts.flatMap((it, at) => chosen.length === 0 || chosen.includes(it) ? at : []);
    const sums = (valueOf) => Array.from({length: slots},
      (_, slot) => sumOf(rows.map((row) => valueOf(watched[row * slots + slot]))));
    this.count = rows.length;
    this.present = sums((percent) => percent > 0);
    this.shares = sums((percent) => percent).map((sum) => sum / 100 / rows.length || 0);

    const context = prepareCanvas(this.canvas, COVERAGE_HEIGHT + 34);
    const width = this.canvas.clientWidth;
    this.grid = {left: 0, width, columns: slots, rows: 1, rowHeight: COVERAGE_HEIGHT};
    const [seen, missing] = [themeColour("--line"), "#d97706"];
    const edge = (slot) => Math.round(width * slot / slots);
    context.fillStyle = seen;
    context.fillRect(0, 0, width, COVERAGE_HEIGHT);
    context.fillStyle = missing;
    this.shares.forEach((share, slot) => share < 0.99 && context.fillRect(
      edge(slot), 0, edge(slot + 1) - edge(slot), Math.max(1, COVERAGE_HEIGHT * (1 - share))));
    drawTimeLabels(context, width, COVERAGE_HEIGHT + 10, width < 900 ? 1 : 4,
      (share) => this.timeAt(share * slots));
    context.textAlign = "left";
    const legend = [["Watched", seen], ["No data, which is not idleness", missing]];
    legend.forEach(([name, colour], at) => {
      context.fillStyle = colour;
      context.fillRect(90 * at, COVERAGE_HEIGHT + 21, 10, 10);
      context.fillStyle = themeColour("--faint");
      context.fillText(name, 90 * at + 15, COVERAGE_HEIGHT + 27);
    });
  }
}

/** Dragging, or Shift with the arrows, chooses a range. A click chooses all again. */
class Timeline extends GridChart {
  constructor(canvas, scale, state) {
    super(canvas);
    Object.assign(this, {scale, state, anchor: 0});
    canvas.hidden = byId("range").hidden = scale.slots < 2;
    const slotAt = ({offsetX}) =>
      clamp(Math.floor(scale.slots * offsetX / canvas.clientWidth), 0, scale.slots - 1);
    // The sums follow only when the drag ends, since they can take a while.
    let dragged = null;
    canvas.onclick = null;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.cursor.column = this.anchor = slotAt(event);
      dragged = [0, scale.slots];
    };
    canvas.onpointermove = (event) => {
      if (!dragged || slotAt(event) === this.cursor.column) return;
      this.cursor.column = slotAt(event);
      this.draw(dragged = this.fromAnchor());
    };
    canvas.onpointerup = canvas.onpointercancel = ({type}) => {
      if (dragged && type === "pointerup") state.change({time: scale.text(dragged)});
      dragged = null;
      this.draw(this.selection.choice.range);
    };
    byId("copy-time").onclick = () => {
      getSelection().selectAllChildren(byId("time-option"));
      // Unlike navigator.clipboard, this also works on a page that came over plain HTTP.
      document.execCommand("copy");
    };
  }

  fromAnchor() {
    const {column} = this.cursor;
    return [Math.min(this.anchor, column), Math.max(this.anchor, column) + 1];
  }

  keys(event) {
    return {...super.keys(event), Backspace: () => this.state.change({time: ""})};
  }

  moveTo(cell, event) {
    super.moveTo(cell);
    if (event && event.shiftKey) this.choose();
    else this.anchor = this.cursor.column;
  }

  choose() {
    this.state.change({time: this.scale.text(this.fromAnchor())}, "range");
  }

  describe({column}) {
    const weight = sumOf(this.selection.overTime.map((slots) => slots[column]));
    if (this.isGap(column)) return this.coverage.describe({column});
    const watched = this.coverage ? `\n${this.coverage.words(column)}` : "";
    return `${this.weightText(weight)} ${this.scale.words([column, column + 1])}${watched}`;
  }

  isGap(slot) {
    return Boolean(this.coverage) && this.coverage.shares[slot] === 0;
  }

  /** A store's page has a `coverage` with the same slots, which also names the times. */
  show(selection, weightText, coverage) {
    Object.assign(this, {selection, weightText, coverage});
    if (!this.canvas.hidden) this.draw(selection.choice.range);
  }

  draw(range) {
    const {slots, nanos} = this.scale;
    const time = this.scale.text(range);
    showText("time-option", this.scale.option(range));
    byId("copy-time").hidden = !time;
    byId("range-hint").hidden = Boolean(time);

    const weights = this.selection.overTime;
    const hasStates = this.selection.totalByState.length > 0;
    const height = TIMELINE_HEIGHT;
    const context = prepareCanvas(this.canvas, height + (this.coverage ? 2 : 18));
    const whole = this.canvas.clientWidth;
    const width = whole / slots;
    this.grid = {left: 0, width: whole, columns: slots, rows: 1, rowHeight: height};
    context.fillStyle = themeColour("--wash");
    if (time) context.fillRect(range[0] * width, 0, (range[1] - range[0]) * width, height);
    const sums = weights[0].map((_, slot) => sumOf(weights.map((each) => each[slot])));
    const tallest = Math.max(...sums);
    const accent = themeColour("--accent");
    sums.forEach((sum, slot) => {
      const isChosen = slot >= range[0] && slot < range[1];
      context.globalAlpha = !isChosen ? 0.18 : hasStates ? 1 : 0.7;
      let top = height;
      (hasStates ? weights.map((each) => each[slot]) : [sum]).forEach((weight, state) => {
        if (weight === 0 && (hasStates || this.isGap(slot))) return;
        const bar = Math.max(hasStates ? 0.5 : 1, height * weight / tallest || 0);
        context.fillStyle = hasStates ? STATES[state].colour : accent;
        context.fillRect(slot * width, top -= bar, width > 4 ? width - 1 : width, bar);
      });
    });
    context.globalAlpha = 1;
    if (this.coverage) return;
    drawTimeLabels(context, whole, height + 11, 4,
      (share) => share === 0 ? "0" : durationText(nanos * share));
  }
}
