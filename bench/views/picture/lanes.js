// From a scene's lanes to what is visible of them between two times.

const MOST_SINGLE_MARKS = 600; // in one lane; beyond this, the narrow ones are pooled
const PIXELS_PER_COLUMN = 3;

/** Returns a lane's marks, {start, end, kind, name, count, filled}. Part of a gap has `whole` too. */
function laneMarks(lane) {
  if (!lane.marks) {
    lane.marks = runningTotals(lane.starts).map((start, index) => ({
      start,
      end: start + lane.lengths[index],
      kind: lane.kinds[index],
      name: DATA.names[lane.names[index]],
      count: 1,
      filled: lane.lengths[index],
      whole: lane.wholes?.[index],
    }));
    for (const [index, count, filled] of lane.merged) {
      Object.assign(lane.marks[index], { count, filled });
    }
  }
  return lane.marks;
}

/**
 * Returns what to draw of a lane. `singles` are marks; `columns` hold, for the marks that are merged or too
 * narrow to see, the share of the column's time that each kind takes.
 */
function visiblePart(lane, [from, to], pixels) {
  const count = Math.max(1, Math.round(pixels / PIXELS_PER_COLUMN));
  const width = (to - from) / count;
  const marks = laneMarks(lane).filter((mark) => mark.end >= from && mark.start <= to);
  const crowded = marks.length > MOST_SINGLE_MARKS || marks.some((mark) => mark.count > 1);
  const columns = Array.from({ length: count }, () => new Map());
  const singles = [];
  for (const mark of marks) {
    const length = mark.end - mark.start;
    if (mark.count === 1 && (!crowded || length >= width)) {
      singles.push(mark);
      continue;
    }
    const first = Math.max(0, Math.floor((mark.start - from) / width));
    const last = Math.min(count - 1, Math.floor((mark.end - from) / width));
    for (let index = first; index <= last && length > 0; index++) {
      const left = from + index * width;
      const overlap = Math.min(mark.end, left + width) - Math.max(mark.start, left);
      const share = ((overlap / width) * mark.filled) / length;
      columns[index].set(mark.kind, (columns[index].get(mark.kind) ?? 0) + share);
    }
  }
  return { singles, columns, from, width };
}

/** Returns boxes of {start, end, kind, low, high}, where heights are shares of the lane's. */
function boxesOf({ singles, columns, from, width }) {
  const boxes = singles.map((mark) => ({ ...mark, low: 0, high: 1 }));
  columns.forEach((shares, index) => {
    // Streams can overlap, and so fill a column more than once.
    const total = Math.max(1, [...shares.values()].reduce((sum, share) => sum + share, 0));
    const start = from + index * width;
    let low = 0;
    for (const [kind, share] of [...shares].sort(([one], [other]) => one - other)) {
      boxes.push({ start, end: start + width, kind, low, high: (low += share / total) });
    }
  });
  return boxes;
}

/** Returns lines about what a lane holds at a time, give or take `slack`. */
function describeAt({ singles, columns, from, width }, time, slack) {
  const distance = (mark) => Math.max(mark.start - time, time - mark.end, 0);
  const [mark] = singles
    .filter((each) => distance(each) <= slack)
    .sort((one, other) => distance(one) - distance(other) || other.start - one.start);
  if (mark) {
    const label = DATA.kinds[mark.kind][1];
    const when = `${formatTime(mark.end - mark.start)}, from ${exactTime(mark.start)}`;
    if (mark.name !== undefined) return [mark.name, label, when];
    if (mark.whole === undefined) return [label, when];
    return [label, when, mark.whole ? `part of a gap of ${formatTime(mark.whole)}` : "the whole gap"];
  }
  const shares = [...(columns[Math.floor((time - from) / width)] ?? [])];
  const lines = shares.map(([kind, share]) => `${DATA.kinds[kind][1]}: ${formatShare(share)}`);
  return lines.length ? [`Shares of the time around ${exactTime(time)}`, ...lines] : [];
}

function exactTime(ns) {
  const [name, size] = unitFor(ns, TIME_UNITS);
  return `${Number((ns / size).toFixed(size > 1e6 ? 6 : 3))} ${name}`;
}

/** Returns the queue's [time, depth] steps between two times: at most two for each pixel. */
function visibleDepths(scene, [from, to], pixels) {
  scene.depthSteps ??= runningTotals(scene.depthTimes).map((time, i) => [time, scene.depths[i]]);
  const before = scene.depthSteps.findLast(([time]) => time <= from)?.[1] ?? 0;
  const inside = scene.depthSteps.filter(([time]) => time > from && time < to);
  const steps = [[from, before]];
  let pixel = -1;
  for (const [time, depth] of inside) {
    const own = Math.floor(((time - from) / (to - from)) * pixels);
    if (own !== pixel) steps.push([time, depth], [time, depth]);
    steps.at(-2)[1] = Math.max(steps.at(-2)[1], depth);
    steps[steps.length - 1] = [time, depth];
    pixel = own;
  }
  return [...steps, [to, steps.at(-1)[1]]];
}
