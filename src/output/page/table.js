// Tables that sort by their headings, and whose rows can be chosen.
//
// A column has a `title` and a `value` of a row. One of figures also has their `text`, which may be
// an element, and may have a `share` to show as a bar, a `tone`, which is the cell's class, and a
// `tieBreak` to sort by next. An order is a column's title: figures fall and names rise, or the
// reverse after a "-".

const FIRST_ROWS = 300;
const MORE_ROWS = 1000;

const orderField = (titles) => oneOf(["", ...titles.flatMap((title) => [title, `-${title}`])]);

class Table {
  /**
   * `keyOf` tells rows apart. `onChoose(row, gesture)` gets a gesture if the arrows chose the row,
   * which they do if `follows` is set. Without `onOrder`, the headings do nothing. `arrange(rows,
   * compare)` may sort in a way of its own.
   */
  constructor(node, {keyOf, onChoose, onOrder, follows, arrange}) {
    Object.assign(this, {node, keyOf, onChoose, onOrder, limit: FIRST_ROWS, shown: []});
    this.sorted = remembered((rows, column, reversed) => {
      if (!column) return rows;
      const sign = Boolean(column.text) === reversed ? 1 : -1;
      const {value, tieBreak = () => 0} = column;
      const compare = (a, b) => {
        const first = value(a);
        const second = value(b);
        return sign * ((first > second) - (first < second) || tieBreak(a) - tieBreak(b));
      };
      return arrange ? arrange(rows, compare) : [...rows].sort(compare);
    });
    this.fill = remembered((...parts) => this.build(...parts));
    node.onkeydown = (event) => {
      const at = event.target.sectionRowIndex;
      if (at === undefined) return;
      const moveTo = (index) => {
        const row = this.shown[index];
        this.focusRow(index);
        if (follows) onChoose(row, this);
      };
      handleKey(event, {
        ...movingKeys(at, this.shown.length, ["ArrowUp", "ArrowDown"], moveTo),
        Enter: () => event.target.click(),
      });
    };
  }

  /**
   * `usual` is the order if `order` names none of the columns, `chosen` is a row's key, and `none`
   * stands for the rows if there are none. The rows are built again only if they have changed.
   */
  show(content) {
    const {columns, rows, order = "", usual, chosen, none = ""} = this.content = content;
    const reversed = columns.find(({title}) => order === `-${title}`);
    const titled = (wanted) => wanted && columns.find(({title}) => title === wanted);
    const sortedBy = reversed || titled(order) || titled(usual);
    const sorted = this.sorted(rows, sortedBy, Boolean(reversed));
    const isChosen = (row) => chosen !== undefined && this.keyOf(row) === chosen;
    const isLate = sorted.findIndex(isChosen) >= this.limit;
    const focused = this.node.contains(document.activeElement) && document.activeElement;
    const heading = focused && focused.closest("th");
    const headingIndex = heading && heading.cellIndex;
    this.fill(columns, sorted, sortedBy, Boolean(reversed), this.limit,
      isLate && sorted.find(isChosen), none);

    const at = this.shown.findIndex(isChosen);
    const lines = [...this.node.tBodies[0].rows];
    lines.forEach((line, index) => {
      line.classList.toggle("chosen", index === at);
      line.setAttribute("aria-selected", index === at);
      // One stop for Tab among all the rows.
      line.tabIndex = index === Math.max(0, at) ? 0 : -1;
    });
    if (focused && !focused.isConnected) {
      if (heading) this.node.tHead.rows[0].cells[headingIndex].firstChild.focus();
      else this.focusRow();
    }
    const box = this.node.closest(".scrolling");
    if (box && at >= 0 && chosen !== this.revealed && (at > 0 || this.revealed !== undefined)) {
      reveal(box, this.node.offsetTop + lines[at].offsetTop, lines[at].offsetHeight,
        this.node.tHead.offsetHeight);
    }
    this.revealed = chosen;
  }

  /** By default, the chosen row or else the first. */
  focusRow(index) {
    const lines = [...this.node.tBodies[0].rows];
    const line = lines[index] || lines.find(({tabIndex}) => tabIndex === 0);
    lines.forEach((each) => each.tabIndex = each === line ? 0 : -1);
    (line || Object.assign(this.node, {tabIndex: -1})).focus();
  }

  /** `late` is the chosen row if it lies beyond the limit. */
  build(columns, sorted, sortedBy, reversed, limit, late, none) {
    this.shown = sorted.slice(0, limit).concat(late || []);
    const headings = columns.map((column) => this.heading(column, column === sortedBy, reversed));
    const figures = columns.filter(({text}) => text).length;
    this.node.setAttribute("role", "grid");
    this.node.classList.toggle("many", columns.length > 2);
    // On narrow screens the figures take several lines, evenly filled with at most so many each.
    for (const most of [4, 6]) {
      const perLine = Math.ceil(figures / Math.ceil(figures / most));
      this.node.style.setProperty(`--one-of-${most}`, `${Math.floor(100 / perLine)}%`);
    }
    this.node.replaceChildren(element("thead", "", element("tr", "", ...headings)),
      element("tbody", "", ...this.shown.map((row) => this.line(columns, row))));
    if (sorted.length === 0) this.node.append(element("caption", "", none));
    if (sorted.length <= this.shown.length) return;
    const more = element("button", "", "Show more");
    more.onclick = () => {
      this.limit += MORE_ROWS;
      this.show(this.content);
      this.focusRow(limit);
    };
    this.node.append(
      element("caption", "", `${countText(sorted.length - this.shown.length)} more rows `, more));
  }

  heading({title, text}, isSorted, reversed) {
    const sorts = this.onOrder && title;
    const heading = element("th", text ? "" : "name", sorts ? element("button", "", title) : title);
    if (!sorts) return heading;
    if (isSorted) {
      heading.setAttribute("aria-sort", Boolean(text) === reversed ? "ascending" : "descending");
    }
    heading.onclick = () => this.onOrder(isSorted && !reversed ? `-${title}` : title);
    return heading;
  }

  line(columns, row) {
    const line = element("tr", "", ...columns.map(({value, text, share, tone}) => {
      const figure = value(row);
      if (!text) return Object.assign(element("td", "name", figure), {title: figure});
      const cell = element("td", share ? "bar" : tone && tone(row), text(figure, row));
      if (share) cell.style.setProperty("--share", `${100 * share(figure)}%`);
      return cell;
    }));
    if (this.onChoose) line.onclick = () => this.onChoose(row, null);
    return line;
  }
}
