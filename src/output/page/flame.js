// The flame graph, with its root at the top.

const FRAME_HEIGHT = 19;
const KIND_HUES = [36, 8, 275, 140, 195, 220];

function kindColour(kind, variation = 0.5) {
  const saturation = kind === KIND_NAMES.length - 1 ? 8 : isDark() ? 52 : 88;
  const lightness = (isDark() ? 31 : 68) + 10 * variation;
  return `hsl(${KIND_HUES[kind] + 12 * (variation - 0.5)} ${saturation}% ${lightness}%)`;
}

/** Red for more than before and blue for less; `change` runs from -1 to 1. */
function changeColour(change) {
  const strength = Math.sqrt(Math.min(1, Math.abs(change)));
  const lightness = isDark() ? 26 + 16 * strength : 90 - 26 * strength;
  return `hsl(${change > 0 ? 4 : 218} ${80 * strength}% ${lightness}%)`;
}

class Flame {
  /**
   * `view` has a frame's `colour`, `label` and `description`. It is told to `zoom` into a frame,
   * and when the keys `point` at one.
   */
  constructor(canvas, view) {
    Object.assign(this, {canvas, view, boxes: [], focus: null, cursor: null});
    this.marker = new Marker(canvas, () => this.mark());
    canvas.onmousemove = (event) => {
      const box = this.boxAt(event);
      showTooltip(event, box && view.description(box.frame));
    };
    canvas.onclick = (event) => this.boxAt(event) && view.zoom(this.boxAt(event).frame);
    canvas.onkeydown = (event) => {
      const above = this.focus.parent || this.focus;
      const move = (box) => () => box && this.moveTo(box.frame);
      const row = (step) => this.boxes.filter(({depth}) => depth === this.cursor.depth + step)
        .sort((a, b) => a.left - b.left);
      const peers = row(0);
      const used = handleKey(event, {
        ArrowUp: move(row(-1).find(({frame}) => frame === this.cursor.frame.parent)),
        ArrowDown: move(row(1).find(({frame}) => frame.parent === this.cursor.frame)),
        ArrowLeft: move(peers[peers.indexOf(this.cursor) - 1]),
        ArrowRight: move(peers[peers.indexOf(this.cursor) + 1]),
        Home: move(this.boxes[0]),
        Enter: () => view.zoom(this.cursor.frame),
        Backspace: () => view.zoom(above),
      });
      if (used) this.mark();
    };
  }

  boxAt({offsetX, offsetY}) {
    const depth = Math.floor(offsetY / FRAME_HEIGHT);
    return this.boxes.find((each) =>
      each.depth === depth && offsetX >= each.left && offsetX < each.left + each.width);
  }

  moveTo(frame) {
    this.cursor = this.boxes.find((box) => box.frame === frame);
    this.view.point(frame);
  }

  mark() {
    const {frame, depth, left, width} = this.cursor;
    this.marker.show({left, width, top: depth * FRAME_HEIGHT, height: FRAME_HEIGHT},
      this.view.description(frame));
  }

  /** Gives the focus the whole width, below the frames that lead to it. */
  layOut(focus, whole) {
    const boxes = focus.path.map((frame, depth) =>
      ({frame, depth, left: 0, width: whole, faded: frame !== focus}));
    for (let at = boxes.length - 1; at < boxes.length; ++at) {
      let left = boxes[at].left;
      for (const frame of boxes[at].frame.children) {
        const width = whole * frame.weight / focus.weight;
        if (!(width >= 0.4)) break;
        boxes.push({frame, depth: boxes[at].depth + 1, left, width});
        left += width;
      }
    }
    return boxes;
  }

  /** The frames of the function `chosen` get an outline. */
  show(focus, chosen) {
    const isNew = focus !== this.focus;
    const boxOf = (wanted) => this.boxes.find(({frame}) => frame === wanted);
    this.focus = focus;
    this.boxes = this.layOut(focus, this.canvas.clientWidth);
    this.cursor = (!isNew && boxOf(this.cursor.frame)) || boxOf(focus);
    const depths = this.boxes[this.boxes.length - 1].depth + 1;
    const context = prepareCanvas(this.canvas, depths * FRAME_HEIGHT);
    const textColour = context.strokeStyle = themeColour("--text");
    for (const box of this.boxes) {
      this.draw(context, box, textColour);
      if (chosen < 0 || box.frame.index !== chosen) continue;
      context.strokeRect(box.left + 0.5, box.depth * FRAME_HEIGHT + 0.5,
        Math.max(0, box.width - 2), FRAME_HEIGHT - 2);
    }
    if (!isNew) return;
    this.marker.hide();
    reveal(byId("flame-box"), this.cursor.depth * FRAME_HEIGHT, 3 * FRAME_HEIGHT, 0);
  }

  draw(context, {frame, depth, left, width, faded}, textColour) {
    const top = depth * FRAME_HEIGHT;
    context.globalAlpha = faded ? 0.55 : 1;
    context.fillStyle = this.view.colour(frame);
    context.fillRect(left, top, width > 2 ? width - 1 : width, FRAME_HEIGHT - 1);
    const hasStates = frame.byState.length > 0;
    if (hasStates) this.drawStates(context, frame, left, top + FRAME_HEIGHT - 5, width - 1);
    if (width < 28) return;
    const label = fittedText(context, this.view.label(frame), width - 9);
    // The colours of states are light in both themes.
    context.fillStyle = hasStates ? "#10131a" : textColour;
    context.fillText(label, left + 4, top + FRAME_HEIGHT / 2 - (hasStates ? 1 : 0));
  }

  /** A frame has the colour of its main state. If it has others too, a strip shows the shares. */
  drawStates(context, {byState, weight}, left, top, width) {
    if (width < 2 || byState.includes(weight)) return;
    context.fillStyle = themeColour("--card");
    context.fillRect(left, top - 0.5, width, 1);
    byState.forEach((part, state) => {
      context.fillStyle = STATES[state].colour;
      context.fillRect(left, top + 0.5, width * part / weight, 3.5);
      left += width * part / weight;
    });
  }
}
