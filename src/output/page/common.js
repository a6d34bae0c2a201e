// Names come from the recording, so they only ever become text nodes.

const byId = (id) => document.getElementById(id);
const isDark = () => document.documentElement.classList.contains("dark");
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const countText = new Intl.NumberFormat("en").format;
const percentText = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
const signedText = (value, text) =>
  (value > 0 ? "+" : value < 0 ? "-" : "") + text(Math.abs(value));
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

/** Returns a function that calls `compute` only if an argument is not the same as last time. */
function remembered(compute) {
  let last = null;
  let result;
  return (...now) => {
    if (!last || now.some((each, at) => each !== last[at])) result = compute(...now);
    last = now;
    return result;
  };
}

/** Numbers the names that come again, so that a link can tell them apart. */
function distinctNames(names) {
  const seen = new Map();
  return names.map((name) => {
    seen.set(name, (seen.get(name) || 0) + 1);
    return seen.get(name) > 1 ? `${name} #${seen.get(name)}` : name;
  });
}

function durationText(nanos) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([least]) => nanos >= least) || [1, "ns"];
  return `${Number((nanos / size).toPrecision(3))} ${unit}`;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** An element without a text is hidden. */
function showText(id, text) {
  byId(id).hidden = !text;
  byId(id).textContent = text;
}

/** Scrolls the box, and not the page, if that part of its content is out of sight. */
function reveal(box, top, height, margin) {
  const inSight = top - margin >= box.scrollTop && top + height <= box.scrollTop + box.clientHeight;
  if (!inSight) box.scrollTop = top - box.clientHeight / 3;
}

/** A bar that is split among parts, each with a `name`, a `colour` and `nanos`. */
function splitBar(parts) {
  const whole = sumOf(parts.map(({nanos}) => nanos));
  const bar = element("div", "states", ...parts.map(({colour, nanos}) => {
    const part = element("i");
    Object.assign(part.style, {width: percentText(nanos, whole), background: colour});
    return part;
  }));
  return Object.assign(bar, {title: partsText(parts)});
}

const partsText = (parts, separator = "\n") => parts.filter(({nanos}) => nanos > 0)
  .map(({name, nanos}) => `${name} ${durationText(nanos)}`).join(separator);

function legendEntry(name, colour) {
  const swatch = element("i");
  swatch.style.background = colour;
  return element("span", "", swatch, name);
}

/** Shows a text beside the pointer; without one, hides it. */
function showTooltip({clientX, clientY}, text) {
  showText("tooltip", text);
  if (!text) return;
  const {offsetWidth, offsetHeight, style} = byId("tooltip");
  const fitsBelow = clientY + 16 + offsetHeight <= innerHeight;
  style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - offsetWidth - 20))}px`;
  style.top = `${fitsBelow ? clientY + 16 : Math.max(0, clientY - offsetHeight - 16)}px`;
}

/** The text, cut to that many pixels. */
function fittedText(context, text, room) {
  for (let length = text.length; length > 0 && context.measureText(text).width > room;) {
    length = Math.floor(Math.min(length - 1, length * room / context.measureText(text).width));
    text = `${text.slice(0, length)}…`;
  }
  return text;
}

/** Sizes a canvas for the screen's density, and returns its context in CSS pixels. */
function prepareCanvas(canvas, height) {
  // Browsers refuse canvases much taller than this.
  const density = Math.min(devicePixelRatio, 30000 / height);
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * density;
  canvas.height = height * density;
  const context = canvas.getContext("2d");
  context.scale(density, density);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}
