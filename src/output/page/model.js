// The profile, and sums over a choice of its event, thread and time. profile_page.cpp says how the
// numbers are packed.
//
// The tree's nodes are in depth-first order, so those below a node follow it without a gap. Every
// sum is therefore one pass, however deep the stacks are.

const KIND_NAMES = ["User", "Kernel", "Guest", "JIT", "Inlined", "Other"];

// In the order of ThreadState. The first four colours are Okabe and Ito's, which people with any
// common colour blindness can tell apart.
const STATES = [
  {name: "Running", colour: "#e69f00"},
  {name: "Runnable", colour: "#009e73"},
  {name: "Sleeping", colour: "#56b4e9"},
  {name: "Disk wait", colour: "#cc79a7"},
  {name: "Sleeping or runnable", colour: "#c3d9e8"},
];

/** The states as parts of a bar. */
const stateParts = (byState) => byState.map((nanos, state) => ({...STATES[state], nanos}));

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

  /** The functions by name. Most visits never need that, so it is made on first use. */
  get byName() {
    if (this.namesakes) return this.namesakes;
    this.namesakes = new Map();
    this.functions.forEach(({name}, index) => {
      if (!this.namesakes.has(name)) this.namesakes.set(name, []);
      this.namesakes.get(name).push(index);
    });
    return this.namesakes;
  }

  /** What a link calls each function of a name: "NAME", or among several "NAME in MODULE". */
  linkNames(name) {
    const indexes = this.byName.get(name) || [];
    const names = indexes.map((index) =>
      indexes.length > 1 ? `${name} in ${this.functions[index].module}` : name);
    return {indexes, names: distinctNames(names)};
  }

  linkName(index) {
    const {indexes, names} = this.linkNames(this.functions[index].name);
    return names[indexes.indexOf(index)];
  }

  /** The function that a link names, or -1. The link may be from another recording's page. */
  find(linkName) {
    if (this.byName.has(linkName)) return this.byName.get(linkName)[0];
    for (let at = linkName.indexOf(" in "); at >= 0; at = linkName.indexOf(" in ", at + 1)) {
      const {indexes, names} = this.linkNames(linkName.slice(0, at));
      if (indexes.length > 0) return indexes[Math.max(0, names.indexOf(linkName))];
    }
    return -1;
  }

  /**
   * Calls `visit(position, function, weight, samples, state, thread)` for each series of the event
   * that reaches into the range, and whose entry in `threads` is true unless that is null. Returns
   * their weight by state in each slot of all time.
   */
  forEachSeries(numbers, {event, threads, range: [from, until]}, visit) {
    const {events, slots} = this.data;
    const overTime = STATES.map(() => new Float64Array(slots));
    for (let at = 0, position = 0; at < numbers.length;) {
      position += numbers[at];
      const index = numbers[at + 1];
      const thread = numbers[at + 3];
      const wanted = numbers[at + 2] === event && (!threads || threads[thread]);
      const {uniform, unit} = events[numbers[at + 2]];
      const step = uniform ? 2 : 3;
      const state = numbers[at + 4];
      const end = at + 6 + step * numbers[at + 5];
      let weight = 0;
      let samples = 0;
      for (at += 6; wanted && at < end; at += step) {
        overTime[state][numbers[at]] += numbers[at + step - 1] * unit;
        if (numbers[at] < from || numbers[at] >= until) continue;
        samples += numbers[at + 1];
        weight += numbers[at + step - 1] * unit;
      }
      at = end;
      if (samples > 0 || weight > 0) visit(position, index, weight, samples, state, thread);
    }
    return overTime;
  }

  /** All sums for a choice of `event`, `threads` and `range`: by node, and by function. */
  select(choice) {
    const zeros = (length) => new Float64Array(length);
    // Only wall-clock events have weights by state.
    const states = this.data.events[choice.event].isWall ? STATES : [];
    const byState = states.map(() => zeros(this.size));
    const own = {weight: zeros(this.size), samples: zeros(this.size), byState};
    const totalByState = states.map(() => zeros(this.functions.length));
    const [self, total, samples] = [0, 0, 0].map(() => zeros(this.functions.length));
    const add = (node, index, weight, count, state) => {
      if (states.length > 0) byState[state][node] += weight;
      own.weight[node] += weight;
      own.samples[node] += count;
      // The sampled function holds the code. Inlined ones may stand above it in the stack.
      self[index] += weight;
      samples[index] += count;
      while (node > 0 && this.functionOf[node] !== index) node = this.parents[node];
      if (node === 0) total[index] += weight;
      if (node === 0 && states.length > 0) totalByState[state][index] += weight;
    };
    const overTime = this.forEachSeries(this.stacks, choice, add);
    const below = {
      weight: this.withCallees(own.weight),
      samples: this.withCallees(own.samples),
      byState: byState.map((weights) => this.withCallees(weights)),
    };
    const functionAt = (node) => this.functionOf[node];
    this.sumOncePerStack(below, functionAt, total);
    below.byState.forEach((weight, state) =>
      this.sumOncePerStack({weight}, functionAt, totalByState[state]));
    const [weight, count] = [below.weight[0], below.samples[0]];
    return {choice, own, below, self, total, totalByState, samples, overTime, weight, count};
  }

  /** The weight of each thread, chosen or not, in the event and range of a selection. */
  threadWeights({choice}) {
    const weights = this.data.threads.map(() => 0);
    this.forEachSeries(this.stacks, {...choice, threads: null},
      (_node, _index, weight, _samples, _state, thread) => weights[thread] += weight);
    return weights;
  }

  /** For each function, the samples that have it in their stacks. */
  totalSamples({below, samples}) {
    const sums = this.sumOncePerStack({weight: below.samples}, (node) => this.functionOf[node],
      new Float64Array(this.functions.length));
    return sums.map((sum, index) => Math.max(sum, samples[index]));
  }

  /** For each node, its own value and those of all below it. */
  withCallees(own) {
    const sums = own.slice();
    for (let node = this.size - 1; node > 0; --node) sums[this.parents[node]] += sums[node];
    return sums;
  }

  /** Adds each stack to `sums[keyOf(node)]` for its nodes, but once only. Keys below 0 are none. */
  sumOncePerStack(below, keyOf, sums) {
    const countedUntil = new Uint32Array(sums.length);
    for (let node = 1; node < this.size; ++node) {
      const key = below.weight[node] > 0 ? keyOf(node) : -1;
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

  /** By function, the `weights` of nodes in which it is a direct caller, or else callee. */
  relatives(weights, wanted, callers) {
    const relativeAt = (node) => {
      const inner = this.functionOf[node];
      const outer = this.functionOf[this.parents[node]];
      return (callers ? inner : outer) !== wanted ? -1 : callers ? outer : inner;
    };
    return this.sumOncePerStack(
      {weight: weights}, relativeAt, new Float64Array(this.functions.length));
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
