// Send each change to the server at once, and never call it saved before it is on disk.

const RETRY_MS = 2000;

class Saver {
  // `page` gives saved(video), and status(text, failed).
  constructor(page) {
    this.page = page;
    this.waiting = new Set(); // videos whose latest state has not been sent
    this.busy = this.failed = false;
    addEventListener("beforeunload", (event) => this.busy && event.preventDefault());
  }

  // One request at a time, each with a video's whole state, so none can overtake another.
  async save(video) {
    this.waiting.add(video);
    if (this.busy) return;
    this.busy = true;
    this.page.status("Saving…", false);
    for (const next of this.waiting) {
      this.waiting.delete(next);
      const body = JSON.stringify({ revision: next.revision, ...next.state });
      while (!(await this.send(next, body))) await new Promise((wake) => setTimeout(wake, RETRY_MS));
      this.page.saved(next);
    }
    this.busy = false;
    this.page.status(`Saved in ${DATA.out}`, false);
  }

  async send(video, body) {
    let problem;
    try {
      const headers = { "Content-Type": "application/json" };
      const answer = await fetch(video.url, { method: "PUT", headers, body });
      if (answer.ok) Object.assign(video, await answer.json());
      else problem = await answer.text();
    } catch {
      problem = "tal review has stopped. Earlier changes are safe; start it again to carry on.";
    }
    this.failed = problem !== undefined;
    if (this.failed) this.page.status(`The last change is not saved: ${problem}`, true);
    return !this.failed;
  }
}
