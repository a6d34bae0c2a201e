// Weight over time. Dragging chooses a range of slots, and a click chooses all again.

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

  show(weights = this.weights) {
    this.weights = weights;
    if (this.canvas.hidden) return;
    const height = 38;
    const context = prepareCanvas(this.canvas, height + 18);
    const whole = this.canvas.clientWidth;
    const width = whole / this.slots;
    const tallest = Math.max(...weights);
    context.fillStyle = themeColour("--accent");
    weights.forEach((weight, slot) => {
      context.globalAlpha = slot >= this.range[0] && slot < this.range[1] ? 0.7 : 0.18;
      const bar = Math.max(1, height * weight / tallest || 0);
      context.fillRect(slot * width, height - bar, width - 1, bar);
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
