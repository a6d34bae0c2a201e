// The page for a profile. Each step from the state to the picture is redone only if what it
// depends on has changed.

const FUNCTION_ORDERS = ["Self", "Total", "Samples", "Time", "States", "Function", "Binary"];

class ProfileView {
  /** `events` are the `name` and `index` of those that can be chosen. */
  constructor(data, state, events = sampledEvents(data)) {
    const model = new Model(data);
    Object.assign(this, {model, state, scale: new (data.labels ? ClockScale : TimeScale)(data)});
    this.picker = new (data.labels ? LabelPicker : ThreadPicker)(
      data, state, () => model.threadWeights(this.selection));
    this.coverage = data.coverage && new Coverage(byId("coverage"), data.coverage);
    this.flame = new Flame(byId("flame"), this);
    this.timeline = new Timeline(byId("timeline"), this.scale, state);
    this.tracks = new Tracks(byId("tracks"), data, this.picker);
    this.panes = new FunctionPanes(model, state);
    this.kinds = [...new Set(model.functions.map(({kind}) => kind))].sort();

    const names = distinctNames(events.map(({name}) => name));
    this.events = new Map(names.map((name, at) => [name, events[at].index]));
    byId("event").append(...names.map((name) => new Option(name, name)));
    const isFunction = (name) => model.find(name) >= 0;
    this.fields = {
      event: oneOf(names),
      time: this.scale.field,
      ...this.picker.fields,
      search: anyText,
      invert: oneOf(["no", "yes"]),
      order: orderField(FUNCTION_ORDERS),
      function: textIf(isFunction),
      zoom: {
        initial: [],
        settle: (path) => path.slice(0, [...path.map(isFunction), false].indexOf(false)),
      },
    };

    this.summed = remembered(() => this.sum(state.values));
    this.rootOf = remembered((selection, other, invert) =>
      (invert === "yes" ? invertedRoot : callerFrame)(model, selection, other));
    this.matchesOf = remembered((text) =>
      text ? model.functions.map(({name}) => name.toLowerCase().includes(text)) : null);
    this.matchedWeight = remembered((selection, matches) => model.matching(selection, matches));
    this.listen();
  }

  listen() {
    const {state} = this;
    state.bindControls("event");
    const search = byId("search");
    search.oninput = () => state.change({search: search.value, function: ""}, "search");
    search.addEventListener("keydown", (event) => handleKey(event, {
      Enter: () => this.panes.table.focusRow(),
      Escape: () => search.value ? state.change({search: ""}) : search.blur(),
    }));
    // A path from the root means nothing in the other direction.
    byId("invert").oninput = () =>
      state.change({invert: byId("invert").checked ? "yes" : "no", zoom: []});
    byId("reset").onclick = () =>
      state.reset(Object.keys(this.fields).filter((name) => name !== "event"));
  }

  get keys() {
    const search = () => {
      byId("search").focus();
      byId("search").select();
    };
    const hasTime = this.scale.slots > 1;
    return [
      ["/", "Search; Enter then goes to the table", search],
      ["t", this.picker.help, () => this.picker.open()],
      ["i", "Invert the flame graph", () => byId("invert").click()],
      ["g", "Go to the flame graph", () => byId("flame").focus()],
      ["f", "Go to the table of functions", () => this.panes.table.focusRow()],
      ...hasTime ? [["r", "Go to the timeline", () => byId("timeline").focus()]] : [],
      ["h", "Go to the hottest instruction, then the next", () => this.panes.listing.jump()],
      ["H", "Go back to a hotter one", () => this.panes.listing.jump(-1)],
      ["Escape", "Reset the view", () => byId("reset").click()],
      ["Flame graph"],
      ["Arrows, Home", "Move among the frames"],
      ["Enter, Backspace", "Zoom into the frame, or out by one"],
      ...hasTime ? [
        ["Timeline and tracks"],
        ...CHART_KEYS,
        ["Shift and those", "Choose a range; Backspace drops it"],
        ["Enter, Shift+Enter", "On a track: choose its thread, or add it"],
      ] : [],
    ];
  }

  /** The sums for the chosen event, threads and range. */
  sum(values) {
    const selection = this.model.select(this.choice(values));
    return {selection, figures: new ProfileFigures(this.model, selection)};
  }

  choice(values) {
    return {
      event: this.events.get(values.event),
      threads: this.picker.mask(values),
      range: this.scale.range(values.time),
    };
  }

  /** The `selection` to draw, the `other` that it is compared with, and the tables' `figures`. */
  partsToDraw(sums) {
    return {...sums, other: null};
  }

  draw(values) {
    const sums = this.summed(JSON.stringify(
      ["event", "time", ...Object.keys(this.picker.fields)].map((name) => values[name])));
    const {selection, other, figures} = this.partsToDraw(sums, values);
    Object.assign(this, {selection, other, matches: this.matchesOf(values.search.toLowerCase())});
    this.isWall = selection.totalByState.length > 0;
    const chosen = values.function ? this.model.find(values.function) : -1;

    // Setting it while the user types would move the caret.
    if (byId("search").value !== values.search) byId("search").value = values.search;
    byId("invert").checked = values.invert === "yes";
    this.picker.show(values);
    const matched = !this.matches ? "" :
      `; ${percentText(this.matchedWeight(selection, this.matches), selection.weight)} match`;
    byId("summary").textContent = this.summary() + matched;
    byId("legend").replaceChildren(...this.legend().map((entry) => legendEntry(...entry)));
    // The legend of states also explains the tracks, so it must be in sight with them.
    if (this.isWall) byId("time-box").before(byId("legend"));
    this.panes.show(figures, this.matches, chosen, values);
    this.drawFlame(values, chosen);
    this.tracks.show(selection.choice, this.scale.slots);
    if (this.coverage) this.coverage.show(values[`${LABEL_PREFIX}host`] || []);
    this.timeline.show(selection, (weight) => this.weightText(weight), this.coverage);
  }

  /** A zoom outlasts a choice in which it has no samples, and meanwhile goes as far as it can. */
  drawFlame({invert, zoom}, chosen) {
    let focus = this.rootOf(this.selection, this.other, invert);
    const missing = zoom.find((name) => {
      const index = this.model.find(name);
      const child = focus.children.find((frame) => frame.index === index && frame.weight > 0);
      focus = child || focus;
      return !child;
    });
    const isEmpty = focus.weight === 0;
    showText("flame-note",
      isEmpty ? "There are no samples of this event in the chosen threads and range." :
        missing ? `The zoom stops early: no sample in this view goes on to ${missing}.` : "");
    byId("flame-box").hidden = isEmpty;
    if (!isEmpty) this.flame.show(focus, chosen);
  }

  summary() {
    const {count, weight, choice} = this.selection;
    return `${this.amount(count, weight)} ${this.scale.words(choice.range)}`.trim();
  }

  legend() {
    if (!this.isWall) return this.kinds.map((kind) => [KIND_NAMES[kind], kindColour(kind)]);
    return stateParts(this.selection.below.byState.map(([weight]) => weight))
      .filter(({nanos}) => nanos > 0).map((part) => [partsText([part]), part.colour]);
  }

  weightText(weight) {
    const {isTime} = this.model.data.events[this.selection.choice.event];
    return isTime ? durationText(weight) : countText(weight);
  }

  /** Where samples stand for different lengths of time, their number alone would mislead. */
  amount(samples, weight) {
    if (this.isWall) return `${durationText(weight)} of thread time`;
    const {events, labels} = this.model.data;
    const {isTime, uniform} = events[this.selection.choice.event];
    const showsTime = isTime && (!uniform || labels);
    return samplesText(samples) + (showsTime ? ` (${durationText(weight)})` : "");
  }

  label({index}) {
    return index < 0 ? "all" : this.model.functions[index].name;
  }

  colour(frame) {
    const isMatch = this.matches && this.matches[frame.index];
    if (this.isWall) {
      return isMatch ? "#f0e442" : STATES[frame.byState.indexOf(Math.max(...frame.byState))].colour;
    }
    return isMatch ? (isDark() ? "#b02fa0" : "#f08be0") : this.usualColour(frame);
  }

  usualColour({index}) {
    if (index < 0) return themeColour("--line");
    return kindColour(this.model.functions[index].kind, index * 0.618 % 1);
  }

  description(frame) {
    const module = frame.index >= 0 && this.model.functions[frame.index].module;
    return [this.label(frame), module, ...this.frameFacts(frame)].filter(Boolean).join("\n");
  }

  frameFacts({weight, samples, byState}) {
    const share = percentText(weight, this.selection.weight);
    return [`${share}, ${this.amount(samples, weight)}`, partsText(stateParts(byState))];
  }

  zoom(frame) {
    const zoom = frame.path.slice(1).map(({index}) => this.model.linkName(index));
    this.state.change({zoom, function: zoom[zoom.length - 1] || ""});
  }

  point({index}) {
    this.state.change({function: index < 0 ? "" : this.model.linkName(index)}, "frames");
  }
}

const samplesText = (count) => `${countText(count)} sample${count === 1 ? "" : "s"}`;

function sampledEvents({events}) {
  return events.flatMap(({name, samples}, index) => samples > 0 ? {name, index} : []);
}
