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
  /** `view` has a frame's `colour`, `label` and `description`, and is told what is `chosen`. */
  constructor(canvas, view) {
    Object.assign(this, {canvas, view, boxes: []});
    canvas.onmousemove = (event) => {
      const frame = this.frameAt(event);
      showTooltip(event, frame && view.description(frame));
    };
    canvas.onmouseleave = (event) => showTooltip(event, "");
    canvas.onclick = (event) => {
      const frame = this.frameAt(event);
      if (!frame) return;
      this.show(frame);
      view.chosen(frame);
    };
  }

  frameAt({offsetX, offsetY}) {
    const depth = Math.floor(offsetY / FRAME_HEIGHT);
    const box = this.boxes.find((each) =>
      each.depth === depth && offsetX >= each.left && offsetX < each.left + each.width);
    return box && box.frame;
  }

  /** Gives a frame the whole width. */
  show(focus = this.focus) {
    this.focus = focus;
    const whole = this.canvas.clientWidth;
    const above = [];
    for (let frame = focus.parent; frame; frame = frame.parent) above.unshift(frame);
    this.boxes = above.map((frame, depth) => ({frame, depth, left: 0, width: whole, faded: true}));
    const pending = [{frame: focus, depth: above.length, left: 0, width: whole}];
    let deepest = 0;
    while (pending.length > 0) {
      const box = pending.pop();
      this.boxes.push(box);
      deepest = Math.max(deepest, box.depth);
      let left = box.left;
      for (const frame of box.frame.children) {
        const width = whole * frame.weight / focus.weight;
        if (!(width >= 0.4)) break;
        pending.push({frame, depth: box.depth + 1, left, width});
        left += width;
      }
    }
    const context = prepareCanvas(this.canvas, (deepest + 1) * FRAME_HEIGHT);
    const textColour = themeColour("--text");
    for (const box of this.boxes) this.draw(context, box, textColour);
  }

  draw(context, {frame, depth, left, width, faded}, textColour) {
    const top = depth * FRAME_HEIGHT;
    context.globalAlpha = faded ? 0.55 : 1;
    context.fillStyle = this.view.colour(frame);
    context.fillRect(left, top, width > 2 ? width - 1 : width, FRAME_HEIGHT - 1);
    const hasStates = frame.byState.length > 0;
    if (hasStates) this.drawStates(context, frame, left, top + FRAME_HEIGHT - 5, width - 1);
    if (width < 28) return;
    let label = this.view.label(frame);
    const room = width - 9;
    for (let length = label.length; context.measureText(label).width > room;) {
      length = Math.floor(Math.min(length - 1, length * room / context.measureText(label).width));
      label = `${label.slice(0, length)}…`;
    }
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
