// The frames of the flame graph. A frame's children are made when they are first drawn, so a tree
// of millions costs only what fits on the screen.

class Frame {
  /** `index` is its function, or -1 for the root. `makeChildren` gets the frame. */
  constructor(index, parent, makeChildren) {
    Object.assign(this, {index, parent, makeChildren, weight: 0, samples: 0});
    Object.assign(this, {byState: [], otherWeight: 0, otherSamples: 0});
  }

  /** `sums` are by node, and so are `other`, which is null unless profiles are compared. */
  add(node, sums, other) {
    this.weight += sums.weight[node];
    this.samples += sums.samples[node];
    sums.byState.forEach((weights, state) =>
      this.byState[state] = (this.byState[state] || 0) + weights[node]);
    if (!other) return;
    this.otherWeight += other.weight[node];
    this.otherSamples += other.samples[node];
  }

  /** The frames from the root to this one. */
  get path() {
    const frames = [];
    for (let frame = this; frame; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }

  /** Heaviest first. */
  get children() {
    this.made = this.made || this.makeChildren(this).sort((a, b) => b.weight - a.weight);
    return this.made;
  }
}

/** A range can hold a part of a long wait, whose sample is counted where it starts. */
const hasAny = (sums, node) => sums.samples[node] > 0 || sums.weight[node] > 0;

/** Callers above their callees. Each frame is a node of the model. */
function callerFrame(model, selection, other, node = 0, parent = null) {
  const frame = new Frame(model.functionOf[node], parent, (self) => {
    const children = [];
    for (let child = node + 1; child < model.ends[node]; child = model.ends[child]) {
      if (!hasAny(selection.below, child)) continue;
      children.push(callerFrame(model, selection, other, child, self));
    }
    return children;
  });
  frame.add(node, selection.below, other && other.below);
  return frame;
}

/** Callees above their callers. Each frame has the stacks through it, and their next nodes. */
function invertedRoot(model, selection, other) {
  const makeChildren = (self) => {
    const children = new Map();
    self.stacks.forEach((stack, at) => {
      const node = self.nextNodes[at];
      if (node === 0) return;
      const index = model.functionOf[node];
      if (!children.has(index)) children.set(index, makeFrame(index, self));
      addStack(children.get(index), stack, model.parents[node]);
    });
    return [...children.values()];
  };
  const makeFrame = (index, parent) =>
    Object.assign(new Frame(index, parent, makeChildren), {stacks: [], nextNodes: []});
  const addStack = (frame, stack, nextNode) => {
    frame.add(stack, selection.own, other && other.own);
    frame.stacks.push(stack);
    frame.nextNodes.push(nextNode);
  };
  const root = makeFrame(-1, null);
  for (let node = 1; node < model.size; ++node) {
    const inUse = hasAny(selection.own, node) || (other && hasAny(other.own, node));
    if (inUse) addStack(root, node, node);
  }
  return root;
}
