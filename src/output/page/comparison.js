// The page for `diff`. Each event of both recordings is a pair of the data's events, before and
// after. The page sums again for each choice of commands, so it repeats the tests for noise that
// the text makes: `is_weight_noise` and `is_share_noise` in comparison.cpp.

const SHARE_CHANGE = "Δ share";
const CRITICAL_VALUE = 1.96;
/** A wait is one sample however long it is, so the tests count one for each of these. */
const LONGEST_TICK_NANOS = 5e6;

/** The change between two amounts, each a `weight` of `count` samples, within two `wholes`. */
class Change {
  constructor([then, now], wholes) {
    Object.assign(this, {then, now, wholes, grown: now.weight - then.weight});
    this.shares = [then.weight / wholes[0].weight || 0, now.weight / wholes[1].weight || 0];
    this.shift = this.shares[1] - this.shares[0];
  }

  get isNoise() {
    const {then, now} = this;
    const period = (own, other) => own.weight / own.count || other.weight / other.count || 0;
    const step = (period(then, now) + period(now, then)) / 2;
    return Math.abs(this.grown) - step <=
      CRITICAL_VALUE * Math.sqrt((then.weight + now.weight) * step);
  }

  get isShareNoise() {
    const [before, after] = this.wholes.map(({count}) => count);
    const pooled = Math.min(1, (this.then.count + this.now.count) / (before + after));
    const spread = 1 / before + 1 / after;
    return !(Math.abs(this.shift) - spread / 2 >
      CRITICAL_VALUE * Math.sqrt(pooled * (1 - pooled) * spread));
  }

  get growth() {
    return this.grown / this.then.weight || 0;
  }

  get growthText() {
    if (this.growth === Infinity) return "new";
    return noiseMark(this.isNoise, this.grown) +
      signedText(this.growth, (part) => `${(100 * part).toFixed(1)}%`);
  }

  get shiftText() {
    return noiseMark(this.isShareNoise, this.shift) +
      signedText(this.shift, (part) => percentText(part, 1));
  }
}

/** Counts of cycles would not fit a column. */
function briefCount(count) {
  const units = [[1e12, "T"], [1e9, "G"], [1e6, "M"]];
  const [size, unit] = units.find(([least]) => count >= least) || [];
  return unit ? `${Number((count / size).toPrecision(3))} ${unit}` : countText(count);
}

const noiseMark = (isNoise, change) => isNoise && change !== 0 ? "≈" : "";
const changeTone = (isNoise, change) => isNoise ? "noise" : change > 0 ? "more" : "less";

/** Both runs' sums for one event and choice of commands. */
class ComparedRuns {
  constructor(model, choice) {
    this.model = model;
    this.pair = model.data.pairs[choice.event];
    this.sides = [0, 1].map((side) => model.select({...choice, event: 2 * choice.event + side}));
    this.amountText = model.data.events[2 * choice.event].isTime ? durationText : briefCount;
    const shown = this.sides.map(({weight, count}) => this.amount(weight, count));
    this.total = new Change(shown, shown);
    // As in the text, shares are of what diff's filters left out too; in a choice, only of that.
    const leftOut = (side) => choice.threads ? [0, 0] : this.pair.leftOut[side];
    this.wholes = shown.map(({weight, count}, side) =>
      ({weight: weight + leftOut(side)[0], count: count + leftOut(side)[1]}));
    const totalSamples = this.sides.map((side) => model.totalSamples(side));
    this.changeOf = {
      self: (index) => this.change(({self, samples}) => [self[index], samples[index]]),
      total: (index) => this.change(({total}, side) => [total[index], totalSamples[side][index]]),
    };
  }

  amount(weight, samples) {
    const ticks = this.pair.lasts ? Math.floor(weight / LONGEST_TICK_NANOS) : 0;
    return {weight, count: Math.max(samples, ticks)};
  }

  /** `amountOf(sums, side)` gives a run's weight and samples. */
  change(amountOf) {
    return new Change(this.sides.map(amountOf).map((it) => this.amount(...it)), this.wholes);
  }

  grownText({grown, isNoise}) {
    return noiseMark(isNoise, grown) + signedText(grown, this.amountText);
  }

  /** Amounts cannot be compared if the two events count different things. */
  sentence(change) {
    const {then, now, shares, growthText, shiftText} = change;
    const ofShare = `${shares.map((share) => percentText(share, 1)).join(" → ")} (${shiftText})`;
    if (!this.pair.hasAmounts) return ofShare;
    const amounts = [then, now].map(({weight}) => this.amountText(weight)).join(" → ");
    return `${amounts} (${growthText}); share ${ofShare}`;
  }
}

/** As ProfileFigures. `sums` is "self" or "total", and each row has its `change` of those. */
class ComparisonFigures {
  constructor(runs, sums) {
    const {model, sides: [before, after], pair: {hasAmounts}} = runs;
    const {nameHeading, moduleHeading, baselineOnly, byRatio, byShare} = model.data;
    const usualOrder = byShare || !hasAmounts ? SHARE_CHANGE : byRatio ? "Growth" : "Change";
    Object.assign(this, {runs, selection: after, usualOrder});
    const sides = ["Before", "After"].map((title, side) => ({
      title,
      value: ({change: {then, now, shares}}) =>
        hasAmounts ? [then, now][side].weight : shares[side],
      text: hasAmounts ? runs.amountText : (share) => percentText(share, 1),
    }));
    const tone = ({change}) => changeTone(change.isNoise, change.grown);
    const amounts = [{
      title: "Change",
      value: ({change}) => Math.abs(change.grown),
      text: (_, {change}) => runs.grownText(change),
      tone,
    }, {
      title: "Growth",
      value: ({change}) => change.growth,
      text: (_, {change}) => change.growthText,
      tone,
    }];
    const share = {
      title: SHARE_CHANGE,
      value: ({change}) => Math.abs(change.shift),
      text: (_, {change}) => change.shiftText,
      tone: ({change}) => changeTone(change.isShareNoise, change.shift),
    };
    const name = {title: nameHeading, value: ({index}) => model.functions[index].name};
    const module = {title: moduleHeading, value: ({index}) => model.functions[index].module};
    const main = hasAmounts ? amounts[0] : share;
    this.interest = main.value;
    this.columns =
      [...sides, ...hasAmounts ? amounts : [], share, name, ...moduleHeading ? [module] : []];
    this.relativeColumns = (title) => [...sides, main, {...name, title}];
    this.rows = [];
    before[sums].forEach((then, index) => {
      if (then === 0 && (baselineOnly || after[sums][index] === 0)) return;
      this.rows.push({index, change: runs.changeOf[sums](index)});
    });
  }

  /** Those of either run, the most changed first. */
  relatives(wanted, callers) {
    const {model, sides} = this.runs;
    const sums = sides.map(({below}) =>
      [below.weight, below.samples].map((values) => model.relatives(values, wanted, callers)));
    const rows = [];
    model.functions.forEach((_, index) => {
      if (sums.every(([weights]) => weights[index] === 0)) return;
      rows.push({index, change: this.runs.change((_, side) => sums[side].map((it) => it[index]))});
    });
    return rows.sort((a, b) => this.interest(b) - this.interest(a));
  }

  facts(index) {
    const sentence = (sums) => this.runs.sentence(this.runs.changeOf[sums](index));
    return [`Self: ${sentence("self")}`, `Total: ${sentence("total")}`];
  }
}

class ComparisonView extends ProfileView {
  constructor(data, state) {
    super(data, state, data.pairs.map(({name}, index) => ({name, index})));
    const figures = ["Before", "After", "Change", "Growth", SHARE_CHANGE];
    Object.assign(this.fields, {
      order: orderField([...figures, data.nameHeading, data.moduleHeading]),
      widths: oneOf(["after", "before"]),
      colours: oneOf(["amount", "share"]),
      sums: oneOf(["self", "total"]),
    });
    state.bindControls("widths", "colours", "sums");
    byId("comparing").hidden = false;
    this.figuresOf = remembered((runs, sums) => new ComparisonFigures(runs, sums));
  }

  sum(values) {
    return new ComparedRuns(this.model, this.choice(values));
  }

  partsToDraw(runs, {widths, sums}) {
    const drawn = widths === "before" ? 0 : 1;
    const [selection, other] = [runs.sides[drawn], runs.sides[1 - drawn]];
    Object.assign(this, {runs, drawn});
    return {selection, other, figures: this.figuresOf(runs, sums)};
  }

  draw(values) {
    super.draw(values);
    const {total, sides, pair: {hasAmounts}} = this.runs;
    byId("colours").hidden = !hasAmounts;
    const ratio = total.now.weight / total.then.weight;
    const verdict = total.isNoise ? ", within noise" :
      ratio >= 1.5 && ratio < Infinity ? `, ${Number(ratio.toPrecision(3))} times as much` : "";
    const lines = sides.flatMap(({weight, count}, side) => {
      const bar = element("i");
      bar.style.width = percentText(weight, Math.max(total.then.weight, total.now.weight));
      const amount = hasAmounts ? `${this.runs.amountText(weight)} in ` : "";
      return [["Before", "After"][side], amount + samplesText(count)]
        .map((text) => element("span", "", text)).concat(hasAmounts ? bar : element("span"));
    });
    byId("totals").replaceChildren(element("h2", "", hasAmounts ?
      `In all: ${this.runs.grownText(total)} (${total.growthText})${verdict}` :
      "These events count different things, so only their shares are compared."), ...lines);
  }

  summary() {
    return `${samplesText(this.selection.count)} ${["before", "after"][this.drawn]}`;
  }

  legend() {
    return [["Grew", 0.6], ["Shrank", -0.6], ["Within sampling noise (≈)", 0]]
      .map(([name, change]) => [name, changeColour(change)]);
  }

  changeIn({weight, samples, otherWeight, otherSamples}) {
    return this.runs.change((_, side) =>
      side === this.drawn ? [weight, samples] : [otherWeight, otherSamples]);
  }

  /** A small frame stays pale, however much it grew. */
  usualColour(frame) {
    const change = this.changeIn(frame);
    if (this.state.values.colours === "share" || !this.runs.pair.hasAmounts) {
      const {isShareNoise, shift, shares} = change;
      return changeColour(isShareNoise ? 0 : shift / Math.max(...shares, 0.05));
    }
    const scale = Math.max(change.then.weight, change.now.weight, 0.05 * this.selection.weight);
    return changeColour(change.isNoise ? 0 : change.grown / scale);
  }

  frameFacts(frame) {
    return [this.runs.sentence(this.changeIn(frame))];
  }
}
