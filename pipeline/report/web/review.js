// The review page. A video's state is { actions, confirmed }. It is replaced and never altered, so
// undoing is going back to an earlier one.

const QUEUE_ROWS = 5;
const byId = (id) => document.getElementById(id);
const classes = [...DATA.classes];
let video = null; // the one on show
let selected = null;
let lastClass = classes[0] ?? ""; // for the next new action

const colour = (label) => DATA.palette[classes.indexOf(label) % DATA.palette.length] ?? "#5c6672";
const timeline = new Timeline(byId("timeline"), {
  colour,
  select: (action) => select(action),
  seek: (time) => player.seek(time),
  edit: (action, start, end) => (action ? move(action, start, end) : add(start, end)),
});
const player = new Player(byId("player"), timeline);
const saver = new Saver({
  saved: (which) => which === video && showChecked(),
  status(text, failed) {
    Object.assign(byId("saved"), { textContent: text, className: failed ? "problem" : "note" });
  },
});

const isUndecided = ({ status }) => status === "undecided";
const isShown = (action) =>
  action === selected ||
  action.status === "accepted" ||
  reaches(action, byId("threshold").valueAsNumber);
const framesAt = (time) => (time - video.first_frame_s) * video.fps;
const frameTime = (frame) => clamp(video.first_frame_s + frame / video.fps, 0, video.duration);
const onFrame = (time) => frameTime(Math.round(framesAt(time)));
const frameOnShow = () => frameTime(Math.floor(framesAt(timeline.time) + 0.01));

function inChosenOrder(a, b) {
  const byDoubt = byId("order").value === "doubt" ? (a.score ?? 1) - (b.score ?? 1) : 0;
  return byDoubt || inTimeOrder(a, b);
}

// The undecided actions, and the selected one, which marks our place among them.
function queue() {
  const waits = (action) => action === selected || (isUndecided(action) && isShown(action));
  return video.state.actions.filter(waits).sort(inChosenOrder);
}

// Showing

function showChecked() {
  const unchecked = video.unchecked.reduce((sum, [start, end]) => sum + end - start, 0);
  const percent = Math.floor(100 * (1 - unchecked / video.duration) + 1e-6);
  byId("progress").textContent = `${percent}% checked`;
  timeline.tracks[0].shaded = video.unchecked;
  timeline.draw();
  showQueue();
}

function showQueue() {
  const all = queue();
  const first = clamp(all.indexOf(selected) - 1, 0, Math.max(all.length - QUEUE_ROWS, 0));
  const row = (action) =>
    element("li", {}, element(
      "button",
      { onclick: () => select(action), ariaCurrent: String(action === selected) },
      swatch(colour(action.label)),
      describe({ ...action, status: isUndecided(action) ? "" : action.status }),
    ));
  const hadFocus = byId("queue").contains(document.activeElement);
  byId("queue").replaceChildren(...all.slice(first, first + QUEUE_ROWS).map(row));
  if (hadFocus) byId("queue").querySelector("[aria-current=true]")?.focus();
  const count = all.filter(isUndecided).length;
  byId("last-step").hidden = count > 0 || !video.unchecked.length || !video.state.actions.length;
  const hidden = video.state.actions.filter(isUndecided).length - count;
  byId("waiting").textContent = `${count} undecided${hidden ? `, and ${hidden} below the threshold` : ""}`;
}

function showCounts(shown) {
  const totals = new Map(classes.map((label) => [label, { count: 0, seconds: 0, undecided: 0, reach: 0 }]));
  for (const { label, start, end, status } of [...shown].sort(inTimeOrder)) {
    const own = totals.get(label);
    if (status === "undecided") own.undecided++;
    if (status !== "accepted") continue;
    own.count++;
    own.seconds += Math.max(end - Math.max(start, own.reach), 0); // an overlap counts once
    own.reach = Math.max(own.reach, end);
  }
  const cell = (...content) => element("td", {}, ...content);
  const rows = [...totals].map(([label, { count, seconds, undecided }], position) =>
    element(
      "tr",
      {},
      cell(position < 9 ? element("kbd", {}, position + 1) : ""),
      cell(element(
        "button",
        { className: "link", title: "Give the selected action this class", onclick: () => relabel(label) },
        swatch(colour(label)),
        label || "(no class)",
      )),
      cell(count),
      cell(clock(seconds, 1)),
      cell(undecided),
    ));
  byId("counts").querySelector("tbody").replaceChildren(...rows);
  byId("classes").replaceChildren(...classes.map((value) => element("option", { value })));
}

function show() {
  for (const { label } of video.state.actions) if (!classes.includes(label)) classes.push(label);
  const shown = video.state.actions.filter(isShown);
  timeline.show([{ name: "", actions: shown, shaded: video.unchecked }]);
  timeline.selected = selected;
  byId("threshold-value").value = byId("threshold").valueAsNumber.toFixed(2);
  byId("caption").textContent = selected ? describe(selected) : "Choose an action, or press N.";
  byId("editor").disabled = !selected;
  byId("label").value = selected?.label ?? "";
  for (const edge of ["start", "end"]) byId(edge).value = selected ? +selected[edge].toFixed(3) : "";
  byId("undo").disabled = !video.past.length;
  byId("redo").disabled = !video.future.length;
  showQueue();
  showCounts(shown);
}

function select(action, play = true) {
  selected = action;
  if (action && play) player.play(action);
  timeline.select(action);
  show();
}

function selectNeighbour(direction) {
  const all = queue();
  const next = all.at(selected ? (all.indexOf(selected) + direction) % all.length : 0);
  if (next && next !== selected) select(next);
}

async function openVideo(position) {
  const wanted = DATA.videos[position];
  if (!wanted.state) {
    const answer = await fetch(wanted.url).catch(() => null);
    if (!answer?.ok) return saver.page.status("tal review has stopped; start it again.", true);
    const { actions, confirmed, ...rest } = await answer.json();
    Object.assign(wanted, rest, { state: { actions, confirmed }, past: [], future: [] });
  }
  if (byId("videos").selectedIndex !== position) return; // another was chosen meanwhile
  video = wanted;
  history.replaceState(null, "", `#${position}`);
  timeline.reset(video.duration);
  player.intoFrame = 0.4 / video.fps;
  const convert = () => playInPieces(player, wanted, DATA.piece_s);
  if (video.plays_in_browser) player.load(`${video.url}/file`, convert);
  else convert();
  select(null);
  showChecked();
}

// Changing

// `step` is the new state and selection. The present ones go on `stack`.
function goTo(step, stack) {
  stack.push({ state: video.state, selected });
  video.state = step.state;
  saver.save(video);
  select(step.selected, false);
}

// While saving fails, changes are refused: they would only be lost.
function change(changes, nowSelected) {
  if (saver.failed) return show();
  video.future = [];
  goTo({ state: { ...video.state, ...changes }, selected: nowSelected }, video.past);
}

function travel(from, to) {
  if (from.length && !saver.failed) goTo(from.pop(), to);
}

// To correct an action is to accept it.
function update(action, changes) {
  if (!action) return;
  const changed = { ...action, status: "accepted", ...changes };
  change({ actions: video.state.actions.map((other) => (other === action ? changed : other)) }, changed);
}

function decide(status) {
  if (!selected) return;
  if (selected.status !== status) update(selected, { status });
  if (!saver.failed) selectNeighbour(1);
}

// An edge that was not moved stays exactly where it was.
function move(action, start, end) {
  const placed = (time, before) => (time === before ? time : onFrame(time));
  const [newStart, newEnd] = [placed(start, action.start), placed(end, action.end)];
  update(action, { start: Math.min(newStart, newEnd), end: newEnd });
}

// Moving one edge past the other takes the other along, and so does moving an instant's start.
function moveEdge(edge, time) {
  if (!selected || Number.isNaN(time)) return show();
  const { start, end } = selected;
  const at = clamp(time, 0, video.duration);
  if (edge === "end") update(selected, { start: Math.min(start, at), end: at });
  else update(selected, { start: at, end: start === end ? at : Math.max(end, at) });
}

function relabel(label) {
  if (label === undefined) return;
  lastClass = label.trim().normalize("NFC");
  update(selected, { label: lastClass });
}

function add(start, end) {
  const action = { start: onFrame(start), end: onFrame(end), label: lastClass, score: null, status: "accepted" };
  change({ actions: [...video.state.actions, action] }, action);
}

// What is in view is right: the actions on show are accepted, and nothing else happens there.
function confirmView() {
  const [from, to] = [timeline.from, Math.min(timeline.to + 1e-6, video.duration)];
  const settle = (action) =>
    isUndecided(action) && from <= action.start && action.end <= to
      ? { ...action, status: isShown(action) ? "accepted" : "rejected" }
      : action;
  change({ actions: video.state.actions.map(settle), confirmed: [...video.state.confirmed, [from, to]] }, null);
}

function unconfirmView() {
  const outside = ([start, end]) => end <= timeline.from || start >= timeline.to;
  change({ confirmed: video.state.confirmed.filter(outside) }, selected);
}

function stepFrames(count) {
  player.video.pause();
  player.seek(onFrame(frameOnShow() + count / video.fps));
}

// Controls

const buttons = {
  accept: () => decide("accepted"),
  reject: () => decide("rejected"),
  add: () => add(frameOnShow(), frameOnShow() + 1),
  confirm: confirmView,
  reopen: unconfirmView,
  undo: () => travel(video.past, video.future),
  redo: () => travel(video.future, video.past),
};
const keys = {
  ...timeline.keys,
  ...player.keys,
  ...Object.fromEntries([..."123456789"].map((digit) => [digit, () => relabel(classes[digit - 1])])),
  a: buttons.accept,
  r: buttons.reject,
  delete: buttons.reject,
  u: () => update(selected, { status: "undecided" }),
  n: () => selectNeighbour(1),
  p: () => selectNeighbour(-1),
  l: () => byId("label").focus(),
  ",": () => stepFrames(-1),
  ".": () => stepFrames(1),
  i: () => moveEdge("start", frameOnShow()),
  o: () => moveEdge("end", frameOnShow()),
  m: buttons.add,
  "shift+m": () => add(frameOnShow(), frameOnShow()),
  c: buttons.confirm,
  "ctrl+z": buttons.undo,
  "ctrl+shift+z": buttons.redo,
  "ctrl+y": buttons.redo,
};

for (const [id, action] of Object.entries(buttons)) byId(id).onclick = () => video && action();
for (const edge of ["start", "end"]) byId(edge).onchange = () => moveEdge(edge, byId(edge).valueAsNumber);
// The field is emptied for typing, since its list offers only the classes that match its text.
byId("label").onfocus = ({ target }) => Object.assign(target, { placeholder: selected.label, value: "" });
byId("label").onchange = ({ target }) => target.value.trim() && relabel(target.value);
byId("label").onblur = ({ target }) => Object.assign(target, { placeholder: "", value: selected?.label ?? "" });
byId("threshold").value = DATA.threshold;
byId("threshold").oninput = () => video && show();
byId("order").onchange = () => {
  selected = null;
  if (video) select(queue()[0] ?? null);
};
byId("videos").append(...DATA.videos.map(({ name }) => element("option", {}, name)));
byId("videos").onchange = () => openVideo(byId("videos").selectedIndex);

// A drag does not move the focus, and a field must hand over what was typed before the selection changes.
timeline.window.addEventListener("pointerdown", () => timeline.scroller.focus({ preventScroll: true }), true);

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!video || event.isComposing) return;
  if (target.matches("#editor input")) {
    if (key === "Escape") show(); // puts back what the field held
    if (key === "Enter" || key === "Escape") timeline.scroller.focus({ preventScroll: true });
    return;
  }
  // A control keeps the keys that work it.
  if (target.matches("button, select, video") && [" ", "Enter"].includes(key)) return;
  if (target.matches("input, select, video") && key.startsWith("Arrow")) return;
  pressKey(event, keys);
});

byId("videos").selectedIndex = clamp(parseInt(location.hash.slice(1)) || 0, 0, DATA.videos.length - 1);
openVideo(byId("videos").selectedIndex);
