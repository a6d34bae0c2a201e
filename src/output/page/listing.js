// The chosen function's instructions, or why the page has none.

class Listing {
  constructor(model) {
    Object.assign(this, {model, hot: [], at: -1});
    this.show = remembered((selection, index) => this.fill(selection, index));
    byId("hottest").onclick = () => this.jump();
  }

  whyNone({samples}, index) {
    const {kind: page, unlisted, withSource, labels} = this.model.data;
    const {name, kind} = this.model.functions[index];
    const [, cause, fix] = unlisted.find(([each]) => each === index) || [];
    if (labels) return "a store has only the names of functions.";
    if (page === "comparison") {
      return "the two builds may differ. 'reperf annotate' lists either one's.";
    }
    if (KIND_NAMES[kind] === "Inlined") return "they are part of the function it was inlined into.";
    if (KIND_NAMES[kind] === "JIT") return "this code was made while the program ran.";
    if (KIND_NAMES[kind] === "Other") return "this frame stands for no function.";
    if (samples[index] === 0) return "none of these samples was taken in its own code.";
    if (name.startsWith("[")) return "this frame stands for all the code there that has no name.";
    if (!cause) {
      return "the page has those of each event's ten hottest functions, if it is sorted by " +
        "function. 'reperf annotate' lists any.";
    }
    if (KIND_NAMES[kind] === "Kernel" && !withSource && fix.includes("--vmlinux")) {
      return "a page has the kernel's code only if it is exported with --vmlinux or --with-source.";
    }
    return `${cause}. ${fix}`;
  }

  /** `index` is -1 for no function. */
  fill(selection, index) {
    const listing = this.model.data.listings.find((it) => it.function === index);
    const weights = listing ? this.model.lineWeights(selection, listing) : [];
    this.at = -1;
    this.hot = weights.map(({weight}, line) => ({line, share: weight / selection.self[index]}))
      .filter(({share}) => share > 0).sort((a, b) => b.share - a.share);
    const hasAny = this.hot.length > 0;
    showText("no-code", hasAny || index < 0 ? "" :
      `No instructions: ${this.whyNone(selection, index)}`);
    byId("code").hidden = byId("hottest").hidden = !hasAny;
    if (!hasAny) return;

    const {name, module} = this.model.functions[index];
    const event = this.model.data.events[selection.choice.event].name;
    byId("code-title").textContent =
      `${name} in ${module}: ${countText(selection.samples[index])} samples of ${event}`;
    byId("listing").replaceChildren(...listing.lines.map(([text, offset], line) => {
      if (offset === undefined) return element("span", "faint", `${"".padStart(8)}${text}\n`);
      const share = 100 * weights[line].weight / selection.self[index];
      return element("span", share > 5 ? "hot" : "", `${share.toFixed(2).padStart(8)}${text}\n`);
    }));
    this.mark(0);
  }

  mark(rank) {
    const box = byId("listing");
    for (const old of box.querySelectorAll(".chosen")) old.classList.remove("chosen");
    const line = box.children[this.hot[rank].line];
    line.classList.add("chosen");
    box.scrollTop = line.offsetTop - box.clientHeight / 2;
    byId("code-place").textContent = `Hot instruction ${rank + 1} of ${this.hot.length}: ` +
      `${percentText(this.hot[rank].share, 1)} · h for the next, H for the one before`;
  }

  /** Goes to the hottest instruction, and then from each to the next hottest, or back. */
  jump(step = 1) {
    if (this.hot.length === 0) return byId("no-code").focus();
    this.at = this.at < 0 ? 0 : (this.at + step + this.hot.length) % this.hot.length;
    this.mark(this.at);
    byId("code").scrollIntoView({block: "nearest"});
    byId("listing").focus({preventScroll: true});
  }
}
