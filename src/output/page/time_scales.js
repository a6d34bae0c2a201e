// The timeline's slots as times: those of a recording's clock, or the dates of a store.

const BILLION = 1e9;

/** Turns a range of slots, whose end is not in it, into the value of --time and back. */
class TimeScale {
  constructor({slots, nanos, start}) {
    Object.assign(this, {slots, nanos, start, slotNanos: nanos / slots});
    this.field = {initial: "", settle: (text) => this.text(this.range(text))};
  }

  /** Empty for all the time. */
  text([from, until]) {
    if (until - from === this.slots) return "";
    return [from * this.slotNanos, until * this.slotNanos - 1].map((offset) => {
      const nanos = this.start[1] + offset;
      const seconds = this.start[0] + Math.floor(nanos / BILLION);
      return `${seconds}.${String(nanos % BILLION).padStart(9, "0")}`;
    }).join(",");
  }

  /** The slots that the times touch; all of them if that is none. */
  range(text) {
    const times = text.split(",").map((time) => /^(\d+)(?:\.(\d{0,9}))?$/.exec(time));
    if (times.length !== 2 || times.includes(null) || this.slots < 2) return [0, this.slots];
    const [first, last] = times.map(([, seconds, fraction = ""]) => Math.floor(
      ((seconds - this.start[0]) * BILLION + (fraction.padEnd(9, "0") - this.start[1])) /
      this.slotNanos));
    const [from, until] = [Math.max(0, first), Math.min(this.slots, last + 1)];
    return from < until ? [from, until] : [0, this.slots];
  }

  /** Empty for all the time. */
  words([from, until]) {
    if (until - from === this.slots) return "";
    const edge = (slot) => slot === 0 ? "0" : durationText(slot * this.slotNanos);
    return `from ${edge(from)} to ${edge(until)}`;
  }

  /** What chooses the range on the command line. */
  option(range) {
    return this.text(range) && `--time ${this.text(range)}`;
  }
}

const utcText = (seconds) => new Date(1000 * seconds).toISOString().replace(".000", "");

/** For a store, whose slots are whole seconds since 1970. */
class ClockScale extends TimeScale {
  get slotSeconds() {
    return Math.round(this.slotNanos / BILLION);
  }

  edges(range) {
    return range.map((slot) => utcText(this.start[0] + slot * this.slotSeconds));
  }

  text(range) {
    return range[1] - range[0] === this.slots ? "" : this.edges(range).join(",");
  }

  range(text) {
    const [first, last] = text.split(",").map((time) =>
      (Date.parse(time) / 1000 - this.start[0]) / this.slotSeconds);
    const [from, until] = [Math.max(0, Math.floor(first)), Math.min(this.slots, Math.ceil(last))];
    return from < until ? [from, until] : [0, this.slots];
  }

  words(range) {
    return this.text(range) && `from ${this.edges(range).join(" to ")}`;
  }

  option(range) {
    return this.text(range) && `--since ${this.edges(range).join(" --until ")}`;
  }
}
