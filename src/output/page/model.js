// The profile, and sums over a choice of its event, thread and time. profile_page.cpp says how the
// numbers are packed.
//
// The tree's nodes are in depth-first order, so those below a node follow it without a gap. Every
// sum is therefore one pass, however deep the stacks are.

const KIND_NAMES = ["User", "Kernel", "Guest", "JIT", "Inlined", "Other"];

function unpackNumbers(base64) {
  const bytes = atob(base64);
  const numbers = new Float64Array(bytes.length);
  let count = 0;
  for (let at = 0, scale = 1; at < bytes.length; ++at) {
    const byte = bytes.charCodeAt(at);
    numbers[count] += (byte & 127) * scale;
    scale = byte < 128 ? 1 : scale * 128;
    if (byte < 128) ++count;
  }
  return numbers.subarray(0, count);
}

class Model {
  constructor(data) {
    this.data = data;
    this.functions =
      data.functions.map(([name, module, kind]) => ({name, module: data.modules[module], kind}));
    this.stacks = unpackNumbers(data.stacks);
    this.instructions = unpackNumbers(data.instructions);
    const nodes = unpackNumbers(data.nodes);
    this.size = nodes.length / 2 + 1;
    this.parents = new Uint32Array(this.size);
    this.functionOf = new Int32Array(this.size).fill(-1);
    // The first node after all those below each.
    this.ends = new Uint32Array(this.size);
    for (let node = this.size - 1; node >= 0; --node) {
      this.ends[node] = this.ends[node] || node + 1;
      if (node === 0) break;
      const parent = this.parents[node] = node - nodes[2 * node - 2];
      this.functionOf[node] = nodes[2 * node - 1];
      this.ends[parent] = this.ends[parent] || this.ends[node];
    }
  }

  /**
   * Calls `visit(position, function, weight, samples)` for each series of the event and thread with
   * samples in the range. Returns their weight in each slot of all time.
   */
  forEachSeries(numbers, {event, thread, range: [from, until]}, visit) {
    const {events, slots} = this.data;
    const overTime = new Float64Array(slots);
    for (let at = 0, position = 0; at < numbers.length;) {
      position += numbers[at];
      const index = numbers[at + 1];
      const wanted = numbers[at + 2] === event && (thread < 0 || numbers[at + 3] === thread);
      const {uniform, unit} = events[numbers[at + 2]];
      const step = uniform ? 2 : 3;
      const end = at + 5 + step * numbers[at + 4];
      let weight = 0;
      let samples = 0;
      for (at += 5; wanted && at < end; at += step) {
        overTime[numbers[at]] += numbers[at + step - 1] * unit;
        if (numbers[at] < from || numbers[at] >= until) continue;
        samples += numbers[at + 1];
        weight += numbers[at + step - 1] * unit;
      }
      at = end;
      if (samples > 0) visit(position, index, weight, samples);
    }
    return overTime;
  }

  /** All sums for a choice of `event`, `thread` and `range`: by node, and by function. */
  select(choice) {
    const zeros = (length) => new Float64Array(length);
    const own = {weight: zeros(this.size), samples: zeros(this.size)};
    const [self, total, samples] = [0, 0, 0].map(() => zeros(this.functions.length));
    const overTime = this.forEachSeries(this.stacks, choice, (node, index, weight, count) => {
      own.weight[node] += weight;
      own.samples[node] += count;
      // The sampled function holds the code. Inlined ones may stand above it in the stack.
      self[index] += weight;
      samples[index] += count;
      while (node > 0 && this.functionOf[node] !== index) node = this.parents[node];
      if (node === 0) total[index] += weight;
    });
    const below = {weight: own.weight.slice(), samples: own.samples.slice()};
    for (let node = this.size - 1; node > 0; --node) {
      below.weight[this.parents[node]] += below.weight[node];
      below.samples[this.parents[node]] += below.samples[node];
    }
    this.sumOncePerStack(below, (node) => this.functionOf[node], total);
    const [weight, count] = [below.weight[0], below.samples[0]];
    return {choice, own, below, self, total, samples, overTime, weight, count};
  }

  /** Adds each stack to `sums[keyOf(node)]` for its nodes, but once only. Keys below 0 are none. */
  sumOncePerStack(below, keyOf, sums) {
    const countedUntil = new Uint32Array(sums.length);
    for (let node = 1; node < this.size; ++node) {
      const key = below.samples[node] > 0 ? keyOf(node) : -1;
      if (key < 0 || node < countedUntil[key]) continue;
      countedUntil[key] = this.ends[node];
      sums[key] += below.weight[node];
    }
    return sums;
  }

  /** The weight of the stacks that have any of the functions for which `matches` is true. */
  matching({below}, matches) {
    return this.sumOncePerStack(below, (node) => matches[this.functionOf[node]] ? 0 : -1, [0])[0];
  }

  /** The weight of each direct caller, or else callee. */
  relatives({below}, wanted, callers) {
    const relativeAt = (node) => {
      const [inner, outer] = [this.functionOf[node], this.functionOf[this.parents[node]]];
      return (callers ? inner : outer) !== wanted ? -1 : callers ? outer : inner;
    };
    const weights =
      this.sumOncePerStack(below, relativeAt, new Float64Array(this.functions.length));
    return Array.from(weights, (weight, index) => ({index, weight})).filter((it) => it.weight > 0);
  }

  /** For each line of a listing, its weight and samples. */
  lineWeights({choice}, listing) {
    const weights = listing.lines.map(() => ({weight: 0, samples: 0}));
    const starts = listing.lines.flatMap(([, offset], line) => offset >= 0 ? [[offset, line]] : []);
    let at = 0;
    this.forEachSeries(this.instructions, choice, (offset, index, weight, samples) => {
      if (index !== listing.function) return;
      while (at + 1 < starts.length && starts[at + 1][0] <= offset) ++at;
      weights[starts[at][1]].weight += weight;
      weights[starts[at][1]].samples += samples;
    });
    return weights;
  }
}
