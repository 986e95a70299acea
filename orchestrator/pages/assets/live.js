const REPORT = "fedorbit report draws what it left in its folder.";
let latest = data;
// A round is played on the map for as long as the one before it took to come.
let [arrivedMs, playMs] = [performance.now(), 1000];
let isOver = false;

function end(message) {
  updates.close();
  isOver = true;
  byId("ended").textContent = message;
  byId("ended").hidden = false;
}

const updates = new EventSource("updates");
updates.onmessage = (event) => {
  const update = JSON.parse(event.data);
  if (update.replay?.frames[0].time_s !== latest.replay?.frames[0].time_s) {
    [arrivedMs, playMs] = [performance.now(), performance.now() - arrivedMs];
  }
  latest = update;
};
updates.addEventListener("end", () => {
  end(`The run has ended. ${latest.status === "finished" ? "Its folder holds report.html." : REPORT}`);
});
updates.onerror = () => end(`The run no longer answers. ${REPORT}`);

// The rests below keep the page to about 1.5% of two cores. More cores or a paced run shorten them.
const haste = data.paced ? 35 : Math.max(1, (navigator.hardwareConcurrency ?? 2) / 2);

// Redraws whenever `choose` gives something new. `redraw` says how long to rest afterwards.
async function follow(choose, redraw) {
  for (let shown, restedMs = 0; !isOver || choose() !== shown; await sleep(data.paced ? 30 : 250)) {
    if (choose() === shown || (performance.now() < restedMs && !isOver)) continue;
    // A hidden tab waits here.
    await new Promise(requestAnimationFrame);
    restedMs = performance.now() + (await redraw((shown = choose()))) / haste;
  }
}

function currentFrame() {
  const frames = latest.replay.frames;
  const played = isOver ? 1 : (performance.now() - arrivedMs) / playMs;
  return frames[Math.min(Math.floor(played * frames.length), frames.length - 1)];
}

if (data.replay) {
  follow(currentFrame, async (frame) => {
    await showFrame(latest.replay, frame);
    return 3000 + 10 * (frame.lon.length + frame.crossing.length);
  });
}
follow(() => latest.charts, async (charts) => {
  // The page came with these.
  if (charts === data.charts) return 5000;
  await Promise.all(charts.map(draw));
  const symbols = charts.flatMap((chart) => chart.data).filter((trace) => trace.mode === "markers");
  return 10000 + 4 * symbols.flatMap((trace) => trace.x).length;
});
follow(() => latest.parts, (parts) => {
  // The server has escaped every text in these.
  for (const [id, html] of Object.entries(parts ?? {})) byId(id).innerHTML = html;
  return 3000;
});
