// The timeline of both pages. The browser's own scrolling pans it, and only the part in view is
// drawn, on a canvas for each track, so hours of video and thousands of actions stay quick.

const MAX_WIDTH_PX = 8e6; // browsers cannot scroll much further
const MAX_PX_PER_SECOND = 2000;
const LANE_PX = 26;
const TRACK_PX = 8 * LANE_PX; // a track with more lanes makes them thinner
const GRIP_PX = 6; // how near an edge the pointer must be to take hold of it
const TICK_STEPS_S = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const INK = "#1d232a";

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const inTimeOrder = (a, b) => a.start - b.start || a.end - b.end;
// A threshold of 0 hides nothing, since other tools' scores can be negative.
const reaches = ({ score }, threshold) => !threshold || (score ?? 1) >= threshold;

// Text is appended as text, so nothing that a user wrote becomes markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  return element("i", { className: "swatch", style: `background:${colour}` });
}

// 75.5 is "1:15.50", and 3675 is "1:01:15.00".
function clock(seconds, decimals = 2) {
  const [whole, fraction] = Math.max(seconds, 0).toFixed(decimals).split(".");
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const lead = hours ? `${hours}:${two(minutes)}` : minutes;
  return `${lead}:${two(whole % 60)}${fraction ? `.${fraction}` : ""}`;
}

function describe({ start, end, label, score, status }) {
  const when = start === end ? `at ${clock(start)}` : `${clock(start)} to ${clock(end)}`;
  const facts = [label || "action", when, score != null && `score ${score.toPrecision(2)}`, status];
  return facts.filter(Boolean).join(", ");
}

// Each action's lane: the first in which it overlaps nothing. The actions are in time order.
function assignLanes(actions) {
  const freeFrom = [];
  return actions.map(({ start, end }) => {
    let lane = freeFrom.findIndex((time) => time <= start);
    if (lane < 0) lane = freeFrom.length;
    freeFrom[lane] = Math.max(end, start + 1e-6); // an instant takes room too
    return lane;
  });
}

class Timeline {
  // `page` gives colour(label), select(action) and seek(seconds). If it also gives
  // edit(action, start, end), actions can be dragged, and drawn: the action is then null.
  constructor(host, page) {
    this.page = page;
    [this.scroller, this.sheet, this.window, this.axis, this.lanes, this.playhead, this.range] = [
      "scroller", "sheet", "window", "axis", "tracks", "playhead", "range",
    ].map((name) => host.querySelector(`.${name}`));
    this.reset(1);
    host.querySelector(".zoom-in").onclick = () => this.zoom(2);
    host.querySelector(".zoom-out").onclick = () => this.zoom(0.5);
    host.querySelector(".zoom-all").onclick = () => this.view(0, this.duration);
    new ResizeObserver(() => this.view(this.from, this.span)).observe(this.scroller);
    this.scroller.addEventListener("scroll", () => this.scrolled());
    this.scroller.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.listenToPointer();
    this.listenToPinch();
  }

  reset(duration) {
    Object.assign(this, { duration, tracks: [], selected: null, drag: null, time: 0 });
    this.view(0, duration);
  }

  // Each track is { name, actions, shaded }. An action is { start, end, label, score, status },
  // and `shaded` lists [start, end] spans to hatch, in time order.
  show(tracks) {
    if (tracks.length !== this.lanes.children.length) {
      const row = () => element("div", {}, element("p"), element("canvas"));
      this.lanes.replaceChildren(...tracks.map(row));
    }
    this.tracks = tracks.map(({ name, actions, shaded }, position) => {
      const [heading, canvas] = this.lanes.children[position].children;
      const sorted = [...actions].sort(inTimeOrder);
      const lanes = assignLanes(sorted);
      const spare = this.page.edit ? 1 : 0; // room to draw a new action
      const count = lanes.reduce((most, lane) => Math.max(most, lane), 0) + 1 + spare;
      const lanePx = clamp(TRACK_PX / count, 2, LANE_PX);
      heading.textContent = name;
      return { name, canvas, shaded, actions: sorted, lanes, lanePx, height: Math.ceil(count * lanePx) };
    });
    this.draw();
  }

  // Mark an action, and bring it into view at a size that can be seen.
  select(action) {
    this.selected = action;
    if (action && !this.drag) {
      const length = action.end - action.start;
      const tooSmall = Math.max(length, 0.25) * this.scale < 12;
      const span = tooSmall ? Math.max(length * 12, 6) : Math.max(this.span, length * 1.25);
      if (span !== this.span || action.start < this.from || action.end > this.to) {
        this.view((action.start + action.end - span) / 2, span);
      }
    }
    this.draw();
  }

  // Move the playhead. The view follows it when it leaves.
  setTime(time) {
    const inView = (at) => this.from <= at && at <= this.to;
    const left = inView(this.time) && !inView(time) && !this.drag;
    this.time = time;
    if (left) this.view(time - this.span / 10, this.span);
    this.placePlayhead();
  }

  get to() {
    return this.from + this.span;
  }

  get scale() {
    return this.width / this.span;
  }

  x(time) {
    return (time - this.from) * this.scale;
  }

  timeAt(clientX) {
    const x = clientX - this.window.getBoundingClientRect().left;
    return clamp(this.from + x / this.scale, 0, this.duration);
  }

  allowedSpan(span) {
    const finest = Math.min(MAX_PX_PER_SECOND, MAX_WIDTH_PX / this.duration);
    return Math.min(Math.max(span, this.width / finest), this.duration);
  }

  view(from, span) {
    this.width = this.scroller.clientWidth || 1;
    this.span = this.allowedSpan(span);
    this.from = clamp(from, 0, this.duration - this.span);
    this.window.style.width = `${this.width}px`;
    this.sheet.style.width = `${Math.round(this.duration * this.scale)}px`;
    this.scroller.scrollLeft = this.from * this.scale;
    this.draw();
  }

  zoom(factor, anchor) {
    anchor ??= this.from <= this.time && this.time <= this.to ? this.time : this.from + this.span / 2;
    const span = this.allowedSpan(this.span / factor);
    this.view(anchor - ((anchor - this.from) * span) / this.span, span);
  }

  scrolled() {
    // `view` scrolls too, but only to the nearest pixel.
    if (Math.abs(this.scroller.scrollLeft - this.from * this.scale) < 1) return;
    this.from = clamp(this.scroller.scrollLeft / this.scale, 0, this.duration - this.span);
    this.draw();
  }

  // A pinch on a trackpad arrives as the wheel with Ctrl.
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(2 ** clamp(-event.deltaY / 60, -1, 1), this.timeAt(event.clientX));
  }

  listenToPinch() {
    const apart = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    let before;
    const touched = (event) => {
      const [first, second] = event.touches;
      if (second) {
        const between = this.timeAt((first.clientX + second.clientX) / 2);
        if (event.type === "touchmove") this.zoom(apart(event.touches) / before, between);
        before = apart(event.touches);
        this.drag = null;
      }
      // Otherwise the finger scrolls.
      if (event.cancelable && (second || this.drag?.grip)) event.preventDefault();
    };
    for (const type of ["touchstart", "touchmove"]) {
      this.window.addEventListener(type, touched, { passive: false });
    }
  }

  // What is under the pointer: a track, an action, and the part of it that a drag would move.
  hit(event) {
    const track = this.tracks.find(({ canvas }) => canvas === event.target);
    const time = this.timeAt(event.clientX);
    if (!track) return { time, grip: event.target === this.axis ? "playhead" : null };
    const lane = Math.floor((event.clientY - track.canvas.getBoundingClientRect().top) / track.lanePx);
    const reach = (event.pointerType === "touch" ? 2 * GRIP_PX : GRIP_PX) / this.scale;
    let [action, nearest] = [null, reach];
    track.actions.forEach((other, row) => {
      const away = Math.max(other.start - time, time - other.end, 0);
      if (track.lanes[row] === lane && away < nearest) [action, nearest] = [other, away];
    });
    // A finger drags only the selected action, and scrolls anywhere else.
    const scrolls = event.pointerType === "touch" && !(action && action === this.selected);
    if (!this.page.edit || scrolls) return { time, track, action };
    if (!action) return { time, track, action, lane, grip: "new" };
    const edge = Math.min(reach, (action.end - action.start) / 4);
    let grip = "whole";
    if (edge && time < action.start + edge) grip = "start";
    if (edge && time > action.end - edge) grip = "end";
    return { time, track, action, lane, grip };
  }

  // Where the dragged action would lie if it were let go at `time`.
  dragged(time) {
    const { action, grip, time: taken } = this.drag;
    const shift = time - taken;
    if (grip === "new") return { start: Math.min(taken, time), end: Math.max(taken, time) };
    const { start, end } = action;
    if (grip === "start") return { start: clamp(start + shift, 0, end), end };
    if (grip === "end") return { start, end: clamp(end + shift, start, this.duration) };
    const inside = clamp(shift, -start, this.duration - end);
    return { start: start + inside, end: end + inside };
  }

  listenToPointer() {
    const cursors = { start: "ew-resize", end: "ew-resize", whole: "grab", new: "crosshair" };
    this.window.onpointerdown = (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      this.drag = { ...this.hit(event), clientX: event.clientX };
      this.window.setPointerCapture(event.pointerId);
    };
    this.window.onpointermove = (event) => {
      if (!this.drag) {
        const { action, grip } = this.hit(event);
        this.window.style.cursor = cursors[grip] ?? "pointer";
        this.window.title = action ? describe(action) : "";
      } else if (this.drag.grip === "playhead") {
        this.page.seek(this.timeAt(event.clientX));
      } else if (this.drag.grip && (this.drag.to || Math.abs(event.clientX - this.drag.clientX) > 3)) {
        this.drag.to = this.dragged(this.timeAt(event.clientX));
        this.draw();
      }
    };
    this.window.onpointerup = (event) => {
      if (!this.drag) return;
      const { action, to } = this.drag;
      // The drag is still on, so the view stays still under the pointer.
      if (to) this.page.edit(action, to.start, to.end);
      this.drag = null;
      if (!to && action) this.page.select(action);
      if (!to && !action) this.page.seek(this.timeAt(event.clientX));
      this.draw();
    };
    this.window.onpointercancel = () => {
      this.drag = null;
      this.draw();
    };
  }

  // Select the next action of the track (1) or the one before (-1), or change track.
  step(along, across) {
    const filled = this.tracks.filter(({ actions }) => actions.length);
    const own = filled.findIndex(({ actions }) => actions.includes(this.selected));
    const actions = filled[clamp(own + across, 0, filled.length - 1)]?.actions ?? [];
    const row = actions.indexOf(this.selected);
    const away = ({ start }) => Math.abs(start - (this.selected?.start ?? this.time));
    const next =
      row >= 0
        ? actions[row + along]
        : actions.reduce((best, other) => (away(other) < away(best) ? other : best), actions[0]);
    if (next) this.page.select(next);
  }

  // What each key does. The page decides when they apply.
  get keys() {
    return {
      arrowright: () => this.step(1, 0),
      arrowleft: () => this.step(-1, 0),
      arrowdown: () => this.step(0, 1),
      arrowup: () => this.step(0, -1),
      "shift+arrowright": () => this.page.seek(Math.min(this.time + 1, this.duration)),
      "shift+arrowleft": () => this.page.seek(Math.max(this.time - 1, 0)),
      "]": () => this.view(this.from + 0.9 * this.span, this.span),
      "[": () => this.view(this.from - 0.9 * this.span, this.span),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(0.5),
      0: () => this.view(0, this.duration),
    };
  }

  // However often this is called, the timeline is painted once a frame.
  draw() {
    this.painting ??= requestAnimationFrame(() => {
      this.painting = null;
      this.paintAxis();
      for (const track of this.tracks) this.paintTrack(track);
      this.placePlayhead();
    });
  }

  placePlayhead() {
    this.playhead.style.left = `${clamp(this.x(this.time), -9, this.width + 9)}px`;
  }

  paintAxis() {
    const leastStep = 80 / this.scale; // room for a label
    const step = TICK_STEPS_S.find((s) => s >= leastStep) ?? 3600 * Math.ceil(leastStep / 3600);
    const decimals = step < 1 ? 2 : 0;
    const ticks = [];
    for (let count = Math.ceil(this.from / step); this.x(count * step) < this.width - 30; count++) {
      const time = count * step;
      ticks.push(element("span", { style: `left:${this.x(time)}px` }, clock(time, decimals)));
    }
    this.axis.replaceChildren(...ticks);
    const [from, to, whole] = [this.from, this.to, this.duration].map((t) => clock(t, decimals));
    this.range.textContent = `${from} to ${to} of ${whole}`;
  }

  paintTrack(track) {
    const { canvas, actions, lanes, lanePx, height } = track;
    canvas.width = this.width * devicePixelRatio; // which also clears it
    canvas.height = height * devicePixelRatio;
    canvas.style.height = `${height}px`;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
    this.paintShade(pen, track);
    const moving = this.drag?.to && this.drag.track.canvas === canvas ? this.drag : null;
    const margin = LANE_PX / this.scale;
    actions.forEach((action, row) => {
      const inView = action.end >= this.from - margin && action.start <= this.to + margin;
      if (inView && action !== this.selected && action !== moving?.action) {
        this.paintAction(pen, action, lanes[row] * lanePx, lanePx, false);
      }
    });
    const row = actions.indexOf(this.selected);
    if (row >= 0 && this.selected !== moving?.action) {
      this.paintAction(pen, this.selected, lanes[row] * lanePx, lanePx, true);
    }
    if (moving) {
      this.paintAction(pen, { ...moving.action, ...moving.to }, moving.lane * lanePx, lanePx, true);
    }
  }

  paintShade(pen, { shaded, height }) {
    pen.strokeStyle = "#c9d0d8";
    for (let x = -height; x < this.width; x += 8) {
      pen.moveTo(x, height);
      pen.lineTo(x + height, 0);
    }
    pen.stroke();
    // Clear the hatching from between the shaded spans.
    let from = 0;
    for (const [start, end] of [...shaded, [this.duration, this.duration]]) {
      const [left, right] = [from, start].map((time) => clamp(this.x(time), 0, this.width));
      if (right > left) pen.clearRect(left, 0, right - left, height);
      from = Math.max(from, end);
    }
  }

  // Solid when it stands, hollow while it is undecided, grey and struck through once rejected.
  paintAction(pen, { start, end, label, status }, laneTop, lanePx, selected) {
    const gap = lanePx > 10 ? 2 : 0.25;
    const [top, height] = [laneTop + gap, lanePx - 2 * gap];
    const middle = top + height / 2;
    const left = Math.max(this.x(start), -LANE_PX);
    const width = Math.max(Math.min(this.x(end), this.width + LANE_PX) - left, 1.5);
    const colour = status === "rejected" ? "#8a939d" : this.page.colour(label);
    const solid = status !== "undecided" && status !== "rejected";
    if (width < 4 && start < end && !selected) {
      // Too thin for an outline. This is most of the work when all of a long video is in view.
      pen.fillStyle = solid ? colour : `${colour}70`;
      pen.fillRect(left, top, width, height);
      return;
    }
    pen.beginPath();
    if (start < end) pen.rect(left, top, width, height);
    else {
      pen.moveTo(left, top); // an instant is a diamond
      pen.lineTo(left + 5, middle);
      pen.lineTo(left, top + height);
      pen.lineTo(left - 5, middle);
      pen.closePath();
    }
    for (const layer of solid ? [colour] : ["#fff", `${colour}30`]) {
      pen.fillStyle = layer;
      pen.fill();
    }
    pen.lineWidth = selected ? 3 : 1.25;
    pen.strokeStyle = selected ? INK : solid ? "#fff" : colour;
    pen.stroke();
    pen.fillStyle = solid ? "#fff" : INK;
    if (status === "rejected") pen.fillRect(left, middle, width, 1);
    const textLeft = Math.max(left, 0) + 5;
    if (height > 12 && label && textLeft + pen.measureText(label).width < left + width) {
      pen.fillText(label, textLeft, middle + 1);
    }
  }
}

// Run the handler of a key such as "a", "shift+arrowleft" or "ctrl+z", if there is one.
function pressKey(event, handlers) {
  const key = event.key.toLowerCase();
  const command = event.ctrlKey || event.metaKey;
  const typedWithAltGr = event.getModifierState("AltGraph");
  if (event.altKey && !typedWithAltGr) return;
  const prefix = command && !typedWithAltGr ? "ctrl+" : "";
  const handler = (event.shiftKey && handlers[`${prefix}shift+${key}`]) || handlers[prefix + key];
  if (handler) {
    event.preventDefault();
    handler();
  }
}
