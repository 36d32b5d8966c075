const player = document.getElementById("player");
const video = player.querySelector("video");
const caption = player.querySelector("p");
let stopAt = Infinity;

function play(segment) {
  const { video: source, start, end } = segment.dataset;
  player.hidden = false;
  caption.textContent = `${decodeURIComponent(source.split("/").pop())}, ${start} to ${end} s`;
  const begin = () => {
    video.currentTime = Number(start);
    stopAt = Number(end);
    video.play().catch(() => {}); // the next click interrupts this one; errors have a listener
  };
  video.onloadedmetadata = begin;
  if (video.getAttribute("src") !== source) video.src = source;
  else if (video.readyState) begin();
}

// "timeupdate" fires four times a second, too seldom for a stroke.
function stopAtEnd() {
  if (video.currentTime >= stopAt) {
    video.pause();
    stopAt = Infinity;
  }
  if (!video.paused) requestAnimationFrame(stopAtEnd);
}

video.addEventListener("playing", stopAtEnd);
video.addEventListener("error", () => {
  caption.textContent = "This video has moved, or the browser cannot play its format.";
});
player.querySelector("button").addEventListener("click", () => {
  video.pause();
  player.hidden = true;
});
for (const type of ["click", "keydown"]) {
  document.addEventListener(type, (event) => {
    const segment = event.target.closest("[data-video]");
    if (segment && (type === "click" || event.key === "Enter")) play(segment);
  });
}
