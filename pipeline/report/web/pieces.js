// Play video that the browser cannot: the server converts a few seconds at a time, on request.

const PIECES_AHEAD = 2;
const KEPT_S = 60; // around the playhead; the browser limits what it holds

function playInPieces(player, { url, duration, has_sound: hasSound, first_frame_s: begins }, pieceS) {
  const { video } = player;
  const source = new MediaSource();
  const address = URL.createObjectURL(source);
  const once = (target, type) => new Promise((done) => target.addEventListener(type, done, { once: true }));
  const current = () => video.src === address && !video.hidden;
  const loaded = new Set();
  let buffer;

  function missingPiece() {
    const first = Math.floor(Math.min(video.currentTime, duration - 0.002) / pieceS);
    const wanted = Array.from({ length: 1 + PIECES_AHEAD }, (_, ahead) => first + ahead);
    // A seek to a piece's very start may fall just before its first frame.
    if (first > 0 && video.currentTime - first * pieceS < 0.1) wanted.splice(1, 0, first - 1);
    const hasFrames = (piece) => (piece + 1) * pieceS > begins + 0.001 && piece * pieceS < duration - 0.001;
    return wanted.find((piece) => hasFrames(piece) && !loaded.has(piece));
  }

  async function load(piece) {
    const answer = await fetch(`${url}/pieces/${piece}`);
    if (!answer.ok) throw new Error(await answer.text());
    const content = await answer.arrayBuffer();
    for (const old of loaded) {
      if (Math.abs(old - piece) * pieceS > KEPT_S) {
        loaded.delete(old);
        buffer.remove(old * pieceS, (old + 1) * pieceS);
        await once(buffer, "updateend");
      }
    }
    buffer.timestampOffset = Number(answer.headers.get("Piece-Start"));
    buffer.appendBuffer(content);
    await once(buffer, "updateend");
    loaded.add(piece);
  }

  async function feed() {
    await once(source, "sourceopen");
    URL.revokeObjectURL(address);
    source.duration = duration;
    buffer = source.addSourceBuffer(`video/mp4; codecs="avc1.42c028${hasSound ? ",mp4a.40.2" : ""}"`);
    while (current()) {
      if (video.currentTime < begins) video.currentTime = begins + 0.001; // the sound began first
      const piece = missingPiece();
      if (piece !== undefined) {
        await load(piece);
        continue;
      }
      // The last frames are shown only once the browser knows that no more will come.
      const atEnd = video.currentTime + PIECES_AHEAD * pieceS >= duration;
      if (atEnd && source.readyState === "open") source.endOfStream();
      await new Promise((wake) => (video.onseeking = video.ontimeupdate = video.onemptied = wake));
    }
  }

  player.load(address, () => player.say("This browser cannot play H.264 video. Try another."));
  feed().catch((error) => current() && player.say(`This video cannot be played: ${error.message}`));
}
