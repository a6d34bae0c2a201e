// The profile, and sums over a choice of its event, thread and time.

const KIND_NAMES = ["User", "Kernel", "Guest", "JIT", "Inlined", "Merged"];

class Model {
  constructor(data) {
    this.data = data;
    this.functions = [
      {name: "(tiny frames)", module: "", kind: KIND_NAMES.length - 1},
      ...data.functions.map(([name, module, kind]) => ({name, module: data.modules[module], kind})),
    ];
    this.size = data.nodes.length / 2 + 1;
    this.parents = new Uint32Array(this.size);
    this.functionOf = new Uint32Array(this.size);
    for (let node = 1; node < this.size; ++node) {
      this.parents[node] = node - data.nodes[2 * node - 2];
      this.functionOf[node] = data.nodes[2 * node - 1];
    }
  }

  /** The weight and samples that end at each node, and the weight in each slot of all time. */
  select(event, thread, [from, until]) {
    const {cells, events, slots} = this.data;
    const own = new Float64Array(this.size);
    const samples = new Float64Array(this.size);
    const overTime = new Float64Array(slots);
    for (let at = 0; at < cells.length;) {
      const node = cells[at];
      const wanted = cells[at + 1] === event && (thread < 0 || cells[at + 2] === thread);
      const step = events[cells[at + 1]][2] ? 2 : 3;
      const end = at + 4 + step * cells[at + 3];
      for (at += 4; wanted && at < end; at += step) {
        overTime[cells[at]] += cells[at + step - 1];
        if (cells[at] < from || cells[at] >= until) continue;
        samples[node] += cells[at + 1];
        own[node] += cells[at + step - 1];
      }
      at = end;
    }
    const sum = (values) => values.reduce((a, b) => a + b, 0);
    return {own, samples, overTime, weight: sum(own), count: sum(samples)};
  }

  /** Calls `visit(functions, node)` for each stack with weight, innermost function first. */
  forEachStack(selections, visit) {
    const chain = [];
    for (let node = 1; node < this.size; ++node) {
      if (!selections.some(({own}) => own[node] > 0)) continue;
      chain.length = 0;
      for (let at = node; at > 0; at = this.parents[at]) chain.push(this.functionOf[at]);
      visit(chain, node);
    }
  }

  /** Frames that each have their function, weight, samples and weight in the `before` selection. */
  tree(selection, before, inverted) {
    const makeFrame = (index, parent) =>
      ({index, parent, weight: 0, samples: 0, before: 0, children: new Map()});
    const root = makeFrame(-1, null);
    this.forEachStack(before ? [selection, before] : [selection], (chain, node) => {
      let frame = root;
      for (let depth = 0; ; ++depth) {
        frame.weight += selection.own[node];
        frame.samples += selection.samples[node];
        if (before) frame.before += before.own[node];
        if (depth === chain.length) break;
        const index = chain[inverted ? depth : chain.length - 1 - depth];
        if (!frame.children.has(index)) frame.children.set(index, makeFrame(index, frame));
        frame = frame.children.get(index);
      }
    });
    return root;
  }

  /** Each function's own and total weight. A recursive one counts once. */
  sums(selection) {
    const [self, total, samples, seen] =
      Array.from({length: 4}, () => new Float64Array(this.functions.length));
    this.forEachStack([selection], (chain, node) => {
      self[chain[0]] += selection.own[node];
      samples[chain[0]] += selection.samples[node];
      for (const index of chain) {
        if (seen[index] !== node) total[index] += selection.own[node];
        seen[index] = node;
      }
    });
    return {self, total, samples};
  }

  /** The weight of each direct caller (step 1) or callee (step -1). */
  relatives(selection, wanted, step) {
    const weights = new Map();
    this.forEachStack([selection], (chain, node) => {
      if (!chain.includes(wanted)) return;
      for (const index of new Set(chain.filter((_, depth) => chain[depth - step] === wanted))) {
        weights.set(index, (weights.get(index) || 0) + selection.own[node]);
      }
    });
    return [...weights].map(([index, weight]) => ({index, weight}));
  }
}
