// What the user has chosen, kept in the URL's fragment. Controls only ask for changes here, and a
// view draws everything, controls included, from the state that results. So a click, a reload, a
// link and Back all take the same way.
//
// Each value is a text or a list of texts, and names things and not their numbers. A field has its
// `initial` value, and `settle`, which turns anything from a link into a value that the data have.

const anyText = {initial: "", settle: String};
const textIf = (isKnown) => ({initial: "", settle: (text) => text && isKnown(text) ? text : ""});
const oneOf = (texts, initial = texts[0]) =>
  ({initial, settle: (text) => texts.includes(text) ? text : initial});
const someOf = (known) => ({initial: [], settle: (texts) => texts.filter((it) => known.has(it))});

/** Browsers refuse more than a few changes of the history in a second. */
const HISTORY_PAUSE_MS = 350;

class ViewState {
  constructor() {
    Object.assign(this, {bound: [], timer: null, written: -Infinity});
  }

  /** Shows the view that the URL names. `view` has `fields`, and `draw(values)`. */
  start(view) {
    this.view = view;
    addEventListener("popstate", () => this.load());
    // Moving among a table's rows moves the focus too, and is one gesture.
    addEventListener("focusout", ({target}) => target.tagName === "TR" || this.endGesture());
    this.load();
  }

  load() {
    clearTimeout(this.timer);
    Object.assign(this, {timer: null, gesture: null, values: {}});
    const link = new URLSearchParams(location.hash.slice(1));
    const stale = [];
    for (const [name, {initial, settle}] of Object.entries(this.view.fields)) {
      const isList = Array.isArray(initial);
      const wanted = !link.has(name) ? initial : isList ? link.getAll(name) : link.get(name);
      const value = this.values[name] = settle(wanted);
      if (isList ? value.length < wanted.length : value === initial && wanted !== initial) {
        stale.push(name);
      }
    }
    showText("stale", stale.length === 0 ? "" :
      `This page does not have the link's ${stale.join(", ")}, and shows the rest of its view.`);
    this.draw();
  }

  draw() {
    for (const name of this.bound) {
      if (byId(name).type === "checkbox") byId(name).checked = this.values[name] === "yes";
      else byId(name).value = this.values[name];
    }
    this.view.draw(this.values);
  }

  /** Changes in a row with the same `gesture`, such as typing, are one step in the history. */
  change(changes, gesture = null) {
    const values = {...this.values, ...changes};
    if (this.fragment(values) === this.fragment(this.values)) return;
    const goesOn = gesture !== null && gesture === this.gesture;
    if (!goesOn) this.endGesture();
    Object.assign(this, {values, gesture});
    const wait = this.written + HISTORY_PAUSE_MS - performance.now();
    if (!goesOn) this.write("pushState");
    else if (wait <= 0) this.write("replaceState");
    else this.timer = this.timer || setTimeout(() => this.write("replaceState"), wait);
    showText("stale", "");
    this.draw();
  }

  /** Gives these fields their initial values. */
  reset(names) {
    this.change(Object.fromEntries(names.map((name) => [name, this.view.fields[name].initial])));
  }

  endGesture() {
    if (this.timer) this.write("replaceState");
    this.gesture = null;
  }

  fragment(values) {
    const link = new URLSearchParams();
    for (const [name, value] of Object.entries(values)) {
      if (value === this.view.fields[name].initial) continue;
      for (const text of [value].flat()) link.append(name, text);
    }
    // These need no escape in a fragment, and names are full of them.
    return `#${link}`.replace(/%(2C|2F|3A|40)/g, decodeURIComponent);
  }

  write(method) {
    clearTimeout(this.timer);
    Object.assign(this, {timer: null, written: performance.now()});
    try {
      history[method](null, "", this.fragment(this.values));
    } catch (error) {
      // A sandboxed frame has no history of its own. The page works without.
      if (error.name !== "SecurityError") throw error;
    }
  }

  /** Ties each of these fields to the menu or checkbox whose id is its name. */
  bindControls(...names) {
    this.bound.push(...names);
    for (const name of names) {
      const control = byId(name);
      control.oninput = () => this.change(
        {[name]: control.type !== "checkbox" ? control.value : control.checked ? "yes" : "no"});
    }
  }
}
