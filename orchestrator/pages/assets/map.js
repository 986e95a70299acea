const DEGREE = Math.PI / 180;

// Adds the great circle between two places to a line, and parts it at the date line.
function addArc(line, from, to) {
  const [a, b] = [from, to].map(([lon, lat]) => {
    const across = Math.cos(lat * DEGREE);
    return [across * Math.cos(lon * DEGREE), across * Math.sin(lon * DEGREE), Math.sin(lat * DEGREE)];
  });
  const steps = 1 + Math.floor(Math.hypot(to[0] - from[0], to[1] - from[1]) / 5);
  let last = from;
  for (let step = 0; step <= steps; step++) {
    const [x, y, z] = a.map((value, axis) => value + ((b[axis] - value) * step) / steps);
    const next = [Math.atan2(y, x) / DEGREE, Math.atan2(z, Math.hypot(x, y)) / DEGREE];
    if (Math.abs(next[0] - last[0]) > 180) {
      const lap = Math.sign(last[0]) * 360;
      line.x.push(next[0] + lap, null, last[0] - lap);
      line.y.push(next[1], null, last[1]);
    }
    line.x.push(next[0]);
    line.y.push(next[1]);
    last = next;
  }
  line.x.push(null);
  line.y.push(null);
}

function showFrame(replay, frame) {
  // A satellite that has re-entered has no place.
  const degrees = (tenths) => (tenths ?? NaN) / 10;
  const lon = [...frame.lon.map(degrees), ...replay.stations.lon];
  const lat = [...frame.lat.map(degrees), ...replay.stations.lat];
  const points = (places) => ({ x: places.map((at) => lon[at]), y: places.map((at) => lat[at]) });
  const arcs = (pairs) => {
    const line = { x: [], y: [] };
    for (const [a, b] of pairs) addArc(line, [lon[a], lat[a]], [lon[b], lat[b]]);
    return line;
  };
  const moved = { links: arcs(frame.links), crossing: arcs(frame.crossing), down: points(frame.down) };
  replay.groups.forEach((members, group) => {
    const linked = members.filter((at) => frame.hops[at] === "1");
    moved[`satellites-${group}`] = points(members);
    moved[`ring-${group}`] = arcs(linked.map((at) => [at, replay.ahead[at]]));
  });

  const instant = new Date(replay.start_ms + 1000 * frame.time_s).toISOString();
  const round = Math.floor(frame.time_s / replay.round_s + 1e-6);
  const links = `${frame.links.length} ground link${frame.links.length === 1 ? "" : "s"}`;
  byId("clock").value = `${instant.slice(0, 10)} ${instant.slice(11, 19)} UTC · round ${round} · ${links}`;

  const plot = plotOf("map");
  const traces = Object.keys(moved).map((key) => plot.data.findIndex((trace) => trace.meta === key));
  // A trace with no data would be skipped, and its last drawing would stay.
  const marks = Object.values(moved).map((mark) => (mark.x.length ? mark : { x: [null], y: [null] }));
  // Half the work of restyle, which draws the coastlines again.
  const atOnce = { transition: { duration: 0 }, frame: { duration: 0, redraw: false } };
  return Plotly.animate(plot, { data: marks, traces }, atOnce);
}

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
