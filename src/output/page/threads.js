// The menu of commands, processes and threads, of which any number can be chosen together.
//
// A choice has a `key` for links, a `label`, and its `members` among the data's threads. Those
// after the single threads are groups of light ones, cut so that each choice here is whole.

const THREAD_KINDS = {command: "Commands", process: "Processes", thread: "Threads"};
/** Of each kind. The filter finds the lighter ones. */
const MOST_LISTED_CHOICES = 500;

/** Keeps a label's name apart from the other fields of a link. */
const LABEL_PREFIX = "label.";

class ThreadPicker {
  /** `weights()` gives each thread's weight in the view. */
  constructor(data, state, weights, titles = THREAD_KINDS, all = "All threads") {
    Object.assign(this, {state, weights, titles, all, count: data.threads.length});
    this.choices = this.forEachKind(() => new Map());
    this.addChoices(data, (kind, key, label, index) => {
      if (!this.choices[kind].has(key)) this.choices[kind].set(key, {key, label, members: []});
      this.choices[kind].get(key).members.push(index);
      return this.choices[kind].get(key);
    });
    this.fields = this.forEachKind((kind) => someOf(this.choices[kind]));
    byId("all-threads").textContent = all;
    this.listen();
  }

  get help() {
    return "Choose commands, processes or threads";
  }

  /** Also sets the `kinds` that the menu lists. */
  addChoices({threads, singleThreads}, add) {
    // A process is named after its main thread, or else its busiest.
    const mainNames = new Map(threads.filter(([, pid, tid]) => pid === tid).reverse()
      .map(([name, pid]) => [pid, name]));
    /** By index into the data's threads. */
    this.threadChoices = threads.map(([name, pid, tid], index) => {
      if (name) add("command", name, name, index);
      if (pid >= 0) add("process", `${pid}`, `${mainNames.get(pid) || name} (${pid})`, index);
      if (index >= singleThreads) return add("thread", "others", "All other threads", index);
      const label = tid >= 0 ? `${name} (${tid})` : name;
      return add("thread", label, label, index);
    });
    // Without ids, the threads are the commands again.
    this.kinds = threads.some(([, , tid]) => tid >= 0) ? Object.keys(THREAD_KINDS) : ["command"];
  }

  forEachKind(valueOf) {
    return Object.fromEntries(Object.keys(this.titles).map((kind) => [kind, valueOf(kind)]));
  }

  listen() {
    const menu = byId("threads");
    const filter = byId("thread-filter");
    byId("thread").onclick = (event) => {
      event.preventDefault();
      menu.open ? this.close() : this.open();
    };
    filter.oninput = () => this.fillList();
    byId("all-threads").onclick = () => this.state.reset(Object.keys(this.titles));
    for (const type of ["pointerdown", "focusin"]) {
      addEventListener(type, ({target}) => menu.open = menu.open && menu.contains(target));
    }
    menu.onkeydown = (event) => {
      if (!menu.open) return;
      const stops = [filter, ...byId("thread-list").querySelectorAll("input")];
      const at = Math.max(0, stops.indexOf(event.target));
      const {Home, End, ...steps} =
        movingKeys(at, stops.length, ["ArrowUp", "ArrowDown"], (to) => stops[to].focus());
      // In the filter, Enter takes the first that matches.
      const box = stops.includes(event.target) && stops[at || 1];
      const Enter = box && (() => box.click());
      handleKey(event, {...steps, ...at > 0 && {Home, End}, Enter, Escape: () => this.close()});
    };
  }

  open() {
    byId("threads").open = true;
    byId("thread-filter").value = "";
    this.fillList();
    byId("thread-filter").focus();
  }

  close() {
    byId("threads").open = false;
    byId("thread").focus();
  }

  toggle(kind, key) {
    const keys = this.state.values[kind];
    this.state.change(
      {[kind]: keys.includes(key) ? keys.filter((it) => it !== key) : [...keys, key]});
  }

  /** Chooses only that one; or all again, if that is so already. */
  toggleAlone(kind, key) {
    const {values} = this.state;
    const isAlone = this.chosen(values).length === 1 && values[kind].includes(key);
    this.state.change(this.forEachKind((each) => each === kind && !isAlone ? [key] : []));
  }

  chosen(values) {
    return Object.keys(this.titles).flatMap((kind) =>
      values[kind].map((key) => ({kind, ...this.choices[kind].get(key)})));
  }

  /** For each of the data's threads whether it is chosen; null if all are. */
  mask(values) {
    const chosen = this.chosen(values);
    if (chosen.length === 0) return null;
    const mask = new Uint8Array(this.count);
    for (const {members} of chosen) members.forEach((index) => mask[index] = 1);
    return mask;
  }

  fillList() {
    const weights = this.weights();
    const whole = sumOf(weights);
    const text = byId("thread-filter").value.toLowerCase();
    const parts = this.kinds.flatMap((kind) => {
      const lines = [...this.choices[kind].values()]
        .filter(({label}) => label.toLowerCase().includes(text))
        .map((choice) => ({...choice, weight: sumOf(choice.members.map((it) => weights[it]))}))
        .sort((a, b) => b.weight - a.weight)
        .slice(0, MOST_LISTED_CHOICES)
        .map(({key, label, weight}) => {
          const box = Object.assign(element("input"), {type: "checkbox", name: kind, value: key});
          box.onchange = () => this.toggle(kind, key);
          box.tabIndex = -1;
          const share = element("span", "faint", percentText(weight, whole));
          return element("label", "", box, label, share);
        });
      return lines.length > 0 ? [element("h3", "", this.titles[kind]), ...lines] : [];
    });
    if (parts.length > 0) parts[1].firstChild.tabIndex = 0;
    else parts.push(element("p", "none", "Nothing has that name."));
    byId("thread-list").replaceChildren(...parts);
    this.show(this.state.values);
  }

  show(values) {
    const chosen = this.chosen(values);
    const names = chosen.map(({kind, label}) =>
      kind === "thread" ? label : `${kind.replace(LABEL_PREFIX, "")} ${label}`);
    const more = names.length > 1 ? ` and ${names.length - 1} more` : "";
    Object.assign(byId("thread"), {
      textContent: names.length > 0 ? names[0] + more : this.all,
      title: names.join("\n"),
      className: names.length > 0 ? "narrowed" : "",
    });
    const mask = this.mask(values);
    for (const box of byId("thread-list").querySelectorAll("input")) {
      const {members} = this.choices[box.name].get(box.value);
      box.checked = values[box.name].includes(box.value);
      box.indeterminate = Boolean(mask) && !box.checked && members.every((index) => mask[index]);
    }
  }
}

/** For a store, each of whose "threads" is a set of labels. As in --where, each key narrows. */
class LabelPicker extends ThreadPicker {
  constructor(data, state, weights) {
    const titles = Object.fromEntries(data.labels.map((name) => [LABEL_PREFIX + name, name]));
    super(data, state, weights, titles, "All labels");
    byId("thread-filter").setAttribute("aria-label", "Filter the labels");
  }

  get help() {
    return "Choose hosts, commands and other labels";
  }

  addChoices({threads}, add) {
    const kinds = Object.keys(this.titles);
    threads.forEach((texts, index) => texts.forEach((it, at) => add(kinds[at], it, it, index)));
    this.kinds = kinds.filter((kind, at) => at === 0 || this.choices[kind].size > 1);
  }

  mask(values) {
    const kinds = Object.keys(this.titles).filter((kind) => values[kind].length > 0);
    if (kinds.length === 0) return null;
    const matches = new Uint8Array(this.count);
    for (const {members} of this.chosen(values)) members.forEach((index) => ++matches[index]);
    return matches.map((count) => count === kinds.length);
  }
}
