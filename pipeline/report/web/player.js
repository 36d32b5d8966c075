// The video above a timeline: it plays one action, and moves the playhead.

const INSTANT_MARGIN_S = 0.5; // an instant is played with this much on either side

class Player {
  constructor(host, timeline) {
    [this.video, this.problem] = [host.querySelector("video"), host.querySelector(".problem")];
    this.timeline = timeline;
    this.stopAt = Infinity;
    this.intoFrame = 0.001; // seconds; a seek to a frame's very start can show the frame before
    this.video.addEventListener("playing", () => this.follow());
    this.video.addEventListener("seeking", () => {
      if (this.time !== this.sought) this.stopAt = Infinity; // by the video's own controls
      timeline.setTime(this.time);
    });
    this.video.addEventListener("error", () => this.onfailure());
    // A browser that knows the sound's codec but not the picture's reports no error.
    this.video.addEventListener("loadedmetadata", () => this.video.videoWidth || this.onfailure());
  }

  load(url, onfailure) {
    this.onfailure = onfailure;
    this.stopAt = Infinity;
    this.say("");
    this.video.src = url;
  }

  // A problem takes the video's place until another video is loaded.
  say(problem, look = "problem") {
    this.problem.className = look;
    this.problem.textContent = problem;
    this.problem.hidden = !problem;
    this.video.hidden = Boolean(problem);
    if (problem) this.video.pause();
  }

  // After a seek this is the time that was asked for, so that steps from it add up exactly.
  get time() {
    const now = this.video.currentTime;
    return Math.abs(now - this.intoFrame - this.sought) < 1e-4 ? this.sought : now;
  }

  seek(time) {
    this.stopAt = Infinity;
    this.timeline.setTime(time);
    this.sought = time;
    this.video.currentTime = time + this.intoFrame;
  }

  play({ start, end }) {
    if (this.video.hidden) return this.timeline.setTime(start);
    const margin = start === end ? INSTANT_MARGIN_S : 0;
    this.seek(Math.max(start - margin, 0));
    this.stopAt = end + margin;
    this.resume();
  }

  resume() {
    this.video.play().catch(() => {}); // the next click interrupts this one; errors have a listener
  }

  toggle() {
    if (this.video.paused && !this.video.hidden) this.resume();
    else this.video.pause();
  }

  // "timeupdate" fires four times a second, too seldom for a stroke.
  follow() {
    cancelAnimationFrame(this.following);
    if (this.video.currentTime >= this.stopAt) {
      this.video.pause();
      this.stopAt = Infinity;
    }
    this.timeline.setTime(this.time);
    if (!this.video.paused) this.following = requestAnimationFrame(() => this.follow());
  }

  get keys() {
    const replay = () => this.timeline.selected && this.play(this.timeline.selected);
    return { " ": () => this.toggle(), enter: replay };
  }
}
