// Keys: the list of them, and what lets them work on a canvas.

/** Runs the action for the event's key, if there is one. The browser keeps its own shortcuts. */
function handleKey(event, actions) {
  if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return false;
  event.preventDefault();
  event.stopPropagation();
  actions[event.key]();
  return true;
}

/** The actions of the keys that move along `count` things, from the one `at`. */
function movingKeys(at, count, [back, forth], moveTo) {
  const by = (distance) => () => moveTo(clamp(at + distance, 0, count - 1));
  return {
    [back]: by(-1),
    [forth]: by(1),
    PageUp: by(-10),
    PageDown: by(10),
    Home: by(-count),
    End: by(count),
  };
}

const TABLE_KEYS = [
  ["Tables"],
  ["↑ ↓, Page Up, Page Down, Home, End", "Move among the rows"],
  ["Enter", "Choose the row; on a heading, sort by it"],
];
const CHART_KEYS = [["Arrows, Page Up, Page Down, Home, End", "Move, and show the figures there"]];

/** An entry is a heading; or keys and what they do, and the action if the key works anywhere. */
function startKeys(entries) {
  const showList = () => byId("keys").showModal();
  const all = [
    ["Anywhere"],
    ["?", "Show this list", showList],
    ["Tab, Shift+Tab", "Go to the next or the previous part"],
    ["Back, Forward", "Undo or redo a change of the view; the address always names it"],
    ...entries,
    ...TABLE_KEYS,
  ];
  byId("key-list").append(...all.flatMap(([keys, meaning]) =>
    meaning ? [element("dt", "", keys), element("dd", "", meaning)] : element("h3", "", keys)));
  byId("show-keys").onclick = showList;
  const actions = Object.fromEntries(all.filter((it) => it[2]).map((it) => [it[0], it[2]]));
  addEventListener("keydown", (event) => {
    const types = event.target.type === "search" || event.target.tagName === "SELECT";
    if (!byId("keys").open && (!types || event.key === "Escape")) handleKey(event, actions);
  });
}

/** The frame round the part of a canvas where the keys are. The canvas is in a "chart". */
class Marker {
  /** `onFocus` is called when the keys, and not the pointer, come to the canvas. */
  constructor(canvas, onFocus) {
    this.node = Object.assign(element("div", "marker"), {hidden: true});
    canvas.after(this.node);
    canvas.tabIndex = 0;
    canvas.setAttribute("role", "application");
    canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && onFocus());
    canvas.addEventListener("blur", () => this.hide());
    canvas.addEventListener("pointerdown", () => this.node.hidden = true);
    canvas.addEventListener("pointerleave", (event) => showTooltip(event, ""));
  }

  show(box, text) {
    for (const side of ["left", "top", "width", "height"]) this.node.style[side] = `${box[side]}px`;
    this.node.hidden = false;
    this.node.scrollIntoView({block: "nearest"});
    const {right, bottom} = this.node.getBoundingClientRect();
    showTooltip({clientX: right, clientY: bottom - 12}, text);
  }

  hide() {
    if (!this.node.hidden) showText("tooltip", "");
    this.node.hidden = true;
  }
}

/**
 * A canvas of cells that the pointer and the keys can visit. A subclass sets `grid` when it draws,
 * and has `describe(cell)`. It may `choose(cell, event)` on a click or Enter.
 */
class GridChart {
  constructor(canvas) {
    Object.assign(this, {canvas, cursor: {column: 0, row: 0}});
    this.grid = {left: 0, width: 0, columns: 0, rows: 0, rowHeight: 1};
    this.marker = new Marker(canvas, () => this.moveTo(this.cursor));
    canvas.addEventListener("pointermove", (event) =>
      showTooltip(event, this.cellAt(event) && this.describe(this.cellAt(event))));
    canvas.onclick = (event) => {
      // A row's label counts as its first cell.
      const {offsetX, offsetY} = event;
      const cell = this.cellAt({offsetX: Math.max(offsetX, this.grid.left), offsetY});
      if (cell) this.choose(this.cursor = cell, event);
    };
    canvas.addEventListener("keydown", (event) => handleKey(event, this.keys(event)));
  }

  choose() {}

  keys(event) {
    const {columns, rows} = this.grid;
    const {column, row} = this.cursor;
    return {
      ...movingKeys(row, rows, ["ArrowUp", "ArrowDown"], (to) => this.moveTo({column, row: to})),
      ...movingKeys(column, columns, ["ArrowLeft", "ArrowRight"],
        (to) => this.moveTo({column: to, row}, event)),
      Enter: () => rows > 0 && this.choose(this.cursor, event),
    };
  }

  /** Null outside the grid. */
  cellAt({offsetX, offsetY}) {
    const {left, width, columns, rows, rowHeight} = this.grid;
    const column = Math.floor(columns * (offsetX - left) / width);
    const row = Math.floor(offsetY / rowHeight);
    return column >= 0 && column < columns && row >= 0 && row < rows ? {column, row} : null;
  }

  moveTo(cell) {
    const {left, width, columns, rows, rowHeight} = this.grid;
    if (rows === 0) return;
    const {column, row} = this.cursor =
      {column: Math.min(cell.column, columns - 1), row: Math.min(cell.row, rows - 1)};
    const each = width / columns;
    this.marker.show(
      {left: left + column * each, width: each, top: row * rowHeight, height: rowHeight},
      this.describe(this.cursor));
  }
}
