// The report's viewer: one video at a time, with its labels above each run's detections.

const byId = (id) => document.getElementById(id);
const colours = new Map(DATA.colours);
const timeline = new Timeline(byId("timeline"), {
  colour: (label) => colours.get(label) ?? "#5c6672",
  select,
  seek: (time) => player.seek(time),
});
const player = new Player(byId("player"), timeline);
let tracks = []; // of the video on show

function select(action) {
  const track = tracks.find(({ actions }) => actions.includes(action));
  byId("caption").textContent = `${track.name}: ${describe(action)}`;
  player.play(action);
  timeline.select(action);
}

function showTracks() {
  const threshold = byId("threshold").valueAsNumber;
  byId("threshold-value").value = threshold.toFixed(2);
  const shown = (action) => reaches(action, threshold);
  timeline.show(tracks.map((track) => ({ ...track, actions: track.actions.filter(shown) })));
}

function openVideo(position) {
  const video = DATA.videos[position];
  const action = ([start, end, label, score]) => ({ start, end, label, score });
  tracks = video.tracks.map(({ rows, ...rest }) => ({ ...rest, actions: rows.map(action) }));
  const hatching = tracks.some(({ shaded }) => shaded.length) ? " Hatched time was not validated on." : "";
  byId("videos").selectedIndex = position;
  byId("caption").textContent = `Click an action, or use the arrow keys.${hatching}`;
  timeline.reset(video.duration);
  showTracks();
  if (video.link) {
    const path = decodeURIComponent(video.link);
    const problem =
      `${path} has moved, or this browser cannot play its format. Put it back and reload the ` +
      "page, or open the video with tal review, which plays any format.";
    player.load(video.link, () => player.say(problem));
  } else {
    player.say(`There is no video to play: the data folder held none called ${video.name}.`, "note");
  }
}

// A row in a list of mistakes shows itself in the viewer.
for (const button of document.querySelectorAll("button[data-video]")) {
  button.onclick = () => {
    const { video, track, row } = button.dataset;
    if (byId("videos").selectedIndex !== Number(video)) openVideo(Number(video));
    byId("threshold").value = 0;
    showTracks();
    byId("viewer").scrollIntoView();
    timeline.scroller.focus({ preventScroll: true });
    select(tracks[track].actions[row]);
  };
}
byId("videos").onchange = () => openVideo(byId("videos").selectedIndex);
byId("threshold").oninput = showTracks;
timeline.scroller.onkeydown = (event) => pressKey(event, { ...timeline.keys, ...player.keys });
openVideo(0);
