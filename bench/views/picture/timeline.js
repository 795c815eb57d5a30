// Scenes one above another on one time axis. Each kind of mark is one filled Plotly trace.

const ROW_PIXELS = 27;
const MARK_HEIGHT = 0.8; // of a row
const DEPTH_ROWS = 1.5;
const SHORTEST_NAME = 10; // characters that are worth showing of a longer name
const SHORTEST_VIEW_NS = 200;
const PICK_LABEL_PIXELS = 18;

/**
 * A timeline with its buttons, keys and tooltip.
 *
 * A place is a stretch that can be picked: {label, span}, and perhaps a `lane` of the ranges that it
 * is about. The timeline outlines the picked place, and draws its lane above the others.
 */
class TimelineChart {
  constructor(id) {
    this.id = id;
    this.figure = byId(id);
    this.chart = this.figure.querySelector(".chart");
    this.tooltip = this.figure.querySelector(".tooltip");
    this.scenes = [];
    this.places = [];
    this.picked = null;
    this.rows = [];
    this.readRow = -1;

    const views = {
      earlier: () => VIEW_KEYS.ArrowLeft(this.chart),
      later: () => VIEW_KEYS.ArrowRight(this.chart),
      in: () => VIEW_KEYS["+"](this.chart),
      out: () => VIEW_KEYS["-"](this.chart),
      opening: () => this.move(this.opening, null),
      gap: () => {
        this.focus(this.largestGap);
        amendState();
      },
      whole: () => this.move(this.whole, null),
    };
    for (const button of this.figure.querySelectorAll("[data-view]")) {
      button.addEventListener("click", views[button.dataset.view]);
    }
    listen(id, "plotly_relayout", (change) => this.follow(change));
    this.chart.addEventListener("mousemove", (event) => this.hover(event));
    this.chart.addEventListener("pointerup", (event) => event.pointerType === "touch" && this.hover(event));
    this.chart.addEventListener("keydown", (event) => this.readLanes(event));
    for (const event of ["mouseleave", "blur"]) {
      this.chart.addEventListener(event, () => (this.tooltip.hidden = true));
    }
  }

  /** Keeps the picked place and the view in the address. Keep what chooses the scenes first. */
  keepView() {
    const nameOf = (place) => `${place.label} at ${place.span[0]}`;
    keep("pick", () => this.picked && nameOf(this.picked), (name) => {
      const place = [this.largestGap, ...this.places].find((each) => each && nameOf(each) === name);
      this.look(this.view, place ?? null);
    });
    const spelt = (view) => view.map(Math.round).join("_");
    keep("view", () => (spelt(this.view) === spelt(this.first) ? null : spelt(this.view)), (text) => {
      const view = (text ?? "").split("_").map(Number);
      const isStretch = view.length === 2 && view.every(Number.isSafeInteger) && view[0] < view[1];
      this.look(isStretch ? view : this.first, this.picked);
    });
  }

  /** Draws `scenes`, which are {title, scene}. The Start button shows the stretch `opening`. */
  show(scenes, opening, remark, { whole = false, places = [] } = {}) {
    const around = (spans) => [Math.min(...spans.map(([from]) => from)), largestOf(spans.map(([, to]) => to))];
    Object.assign(this, { scenes, opening, remark, places });
    this.whole = scenes.length ? around(scenes.map(({ scene }) => scene.span)) : [0, 0];
    // The host's lanes may begin before the GPU's work, and end after it.
    const shortest = [this.whole[0], this.whole[0] + SHORTEST_VIEW_NS];
    this.bounds = around([shortest, ...scenes.map(({ scene }) => scene.extent), ...places.map(({ span }) => span)]);
    const [gap] = scenes
      .map(({ scene }) => scene.largestGap)
      .filter((span) => span.length)
      .sort(([a, b], [c, d]) => d - c - (b - a));
    this.largestGap = gap && { label: `Gap of ${formatTime(gap[1] - gap[0])}`, span: gap };
    this.figure.querySelector("[data-view=gap]").disabled = !gap;
    this.readRow = -1;
    this.look(whole ? this.whole : opening, null);
    this.first = this.view;
  }

  /** Picks a place, and shows it with its surroundings. */
  focus(place) {
    this.readRow = -1;
    const [from, to] = place.span;
    const margin = Math.max(0.35 * (to - from), SHORTEST_VIEW_NS);
    this.look([from - margin, to + margin], place);
  }

  look([from, to], picked) {
    this.view = within([from, Math.max(to, from + SHORTEST_VIEW_NS)], this.bounds);
    this.picked = picked;
    this.tooltip.hidden = true;
    draw(this.id, () => this.describe());
  }

  /** Changes the view at the reader's wish, so the address follows. */
  move(view, picked) {
    this.look(view, picked);
    amendState();
  }

  /** Works out again what is visible, after Plotly has zoomed or panned. */
  follow(change) {
    const moved = Object.keys(change).some((key) => key.startsWith("xaxis.range"));
    if (change["xaxis.autorange"]) this.move(this.whole, null);
    else if (moved) this.move(this.chart.layout.xaxis.range.map((x) => x * this.unit), this.picked);
  }

  describe() {
    if (this.scenes.length === 0) return { remark: this.remark };
    const [from, to] = this.view;
    const [unitName, unit] = unitFor((to - from) / 3, TIME_UNITS);
    const titles = this.scenes.flatMap(({ scene }) => scene.lanes.map((lane) => this.laneLabel(lane)));
    const left = Math.max(isNarrow(this.figure) ? 84 : 100, 12 + largestOf(titles.map(labelPixels)));
    this.unit = unit;
    this.pixels = chartPixels(this.figure) - left - 16;
    const height = this.placeRows();

    const kinds = new Set(this.scenes.flatMap(({ scene }) => this.lanes(scene).flatMap((l) => l.kinds)));
    const legend = legendRows([...kinds].map((kind) => DATA.kinds[kind][1]), this.pixels);
    const { shape, label } = this.outline();
    const headings = this.rows.filter((row) => row.heading).map((row) => headingOf(row, this.pixels));
    this.margin = { l: left, r: 16, t: PICK_LABEL_PIXELS, b: 58 + LEGEND_ROW_PIXELS * legend };
    const labelled = this.rows.filter((row) => row.label);
    return {
      traces: [...this.markTraces(kinds), this.depthTrace(), this.nameTrace()],
      remark: [this.remark, ...this.omissions()].join(" "),
      fitsAnyWidth: true,
      layout: {
        height: Math.round(height * ROW_PIXELS) + this.margin.t + this.margin.b,
        margin: this.margin,
        hovermode: false,
        xaxis: axis(`Time (${unitName})`, {
          range: [from / unit, to / unit],
          minallowed: this.bounds[0] / unit,
          maxallowed: this.bounds[1] / unit,
          showline: true,
          tickformat: ",~f",
        }),
        yaxis: axis("", {
          range: [height, 0],
          tickvals: labelled.map((row) => row.top + row.height / 2),
          ticktext: labelled.map((row) => row.label),
          ticklabelstandoff: 6,
          showgrid: false,
          fixedrange: true,
        }),
        legend: {
          orientation: "h",
          x: 0,
          y: -48 / (height * ROW_PIXELS),
          yanchor: "top",
          itemclick: false,
          itemdoubleclick: false,
        },
        annotations: label ? [...headings, label] : headings,
        shapes: shape ? [shape] : [],
      },
    };
  }

  lanes(scene) {
    return this.picked?.lane ? [this.picked.lane, ...scene.lanes] : scene.lanes;
  }

  laneLabel({ title }) {
    return isNarrow(this.figure) ? literal(title).replace(", ", "<br>") : literal(title);
  }

  /** Sets `rows`, and returns their height. */
  placeRows() {
    let top = 0;
    const add = (height, row) => {
      this.rows.push({ top, height, ...row });
      top += height;
    };
    const depths = this.scenes.map(({ scene }) => visibleDepths(scene, this.view, this.pixels));
    this.deepest = Math.max(1, largestOf(depths.flat().map(([, depth]) => depth)));
    this.rows = [];
    this.scenes.forEach(({ title, scene }, index) => {
      add(index ? 1.3 : 0.9, { heading: title });
      for (const lane of this.lanes(scene)) {
        const part = visiblePart(lane, this.view, this.pixels);
        add(1, { label: this.laneLabel(lane), title: lane.title || "Ranges", part });
      }
      if (scene.depths.length) {
        const label = `Queue depth<br>0–${formatCount(this.deepest)} ops`;
        add(DEPTH_ROWS, { label, title: "Queue depth", depths: depths[index] });
      }
    });
    return top;
  }

  markTraces(kinds) {
    const [from, to] = this.view;
    const pixel = (to - from) / this.pixels;
    const outlines = new Map([...kinds].sort((a, b) => a - b).map((k) => [k, { x: [], y: [] }]));
    for (const row of this.rows.filter(({ part }) => part)) {
      const bottom = row.top + (1 + MARK_HEIGHT) / 2;
      for (const box of boxesOf(row.part)) {
        // A sliver is left between neighbours, and no mark is too thin to see.
        const sliver = box.count && box.end - box.start > 4 * pixel ? pixel : 0;
        const start = Math.max(box.start, from);
        const end = Math.max(Math.min(box.end - sliver, to), start + 0.8 * pixel);
        const [left, right] = [start / this.unit, end / this.unit];
        const [low, high] = [box.low, box.high].map((share) => bottom - share * MARK_HEIGHT);
        outlines.get(box.kind).x.push(left, right, right, left, left, null);
        outlines.get(box.kind).y.push(low, low, high, high, low, null);
      }
    }
    return [...outlines].map(([kind, { x, y }]) => {
      const { fill, pattern } = look(DATA.kinds[kind][0]);
      return {
        x: x.length ? x : [from / this.unit],
        y: y.length ? y : [0],
        name: DATA.kinds[kind][1],
        mode: "none",
        line: { simplify: false },
        fill: "toself",
        fillcolor: fill,
        fillpattern: pattern,
      };
    });
  }

  depthTrace() {
    const [x, y] = [[], []];
    for (const { top, height, depths } of this.rows.filter((row) => row.depths)) {
      const level = (depth) => top + height - 0.15 - ((height - 0.3) * depth) / this.deepest;
      x.push(...[depths[0], ...depths, depths.at(-1)].map(([time]) => time / this.unit), null);
      y.push(level(0), ...depths.map(([, depth]) => level(depth)), level(0), null);
    }
    const line = { shape: "hv", width: 1, color: colour("slate") };
    return { x, y, mode: "lines", line, fill: "toself", fillcolor: colour("pale"), showlegend: false };
  }

  /** Returns the names of the marks that have room for them. */
  nameTrace() {
    const [from, to] = this.view;
    const trace = { x: [], y: [], text: [], mode: "text", showlegend: false };
    const inks = [];
    for (const row of this.rows.filter(({ part }) => part)) {
      let reached = from;
      for (const mark of row.part.singles) {
        const [start, end] = [Math.max(mark.start, from), Math.min(mark.end, to)];
        const room = Math.floor((((end - start) / (to - from)) * this.pixels - 6) / CHARACTER_PIXELS);
        const name = mark.name ?? lengthLabel(mark, room);
        const needed = mark.name ? Math.min(name.length, SHORTEST_NAME) : name.length - 1;
        if (start < reached || room < needed) continue;
        reached = end;
        trace.x.push((start + end) / 2 / this.unit);
        trace.y.push(row.top + 0.5);
        trace.text.push(literal(mark.name ? elide(name, room) : name));
        inks.push(look(DATA.kinds[mark.kind][0]).ink);
      }
    }
    return { ...trace, textfont: { size: 11, color: inks } };
  }

  /** Returns the outline of the picked place and the label above it, while it is in view. */
  outline() {
    const [from, to] = this.view;
    if (!this.picked || this.picked.span[1] < from || this.picked.span[0] > to) return {};
    const [start, end] = this.picked.span;
    const line = { color: colour("text"), width: 1, dash: "dot" };
    const text = fitted(literal(this.picked.label), this.pixels);
    const half = (labelPixels(text) / 2 / this.pixels) * (to - from);
    const middle = (Math.max(start, from) + Math.min(end, to)) / 2;
    const [left] = within([middle - half, middle + half], this.view);
    return {
      shape: { type: "rect", x0: start / this.unit, x1: end / this.unit, yref: "paper", y0: 0, y1: 1, line },
      label: { text, x: left / this.unit, xanchor: "left", yref: "paper", y: 1, yanchor: "bottom", showarrow: false },
    };
  }

  omissions() {
    const scenes = this.scenes.map(({ scene }) => scene);
    const total = (field) => formatCount(scenes.reduce((sum, scene) => sum + scene[field], 0));
    const notes = [...new Set(scenes.flatMap((scene) => scene.leftOut))];
    if (scenes.some((scene) => scene.merged)) {
      notes.push(
        `Thinned: ${total("merged")} of ${total("marks")} marks are merged. The start, the longest`,
        "marks and the surroundings of the largest gaps are exact.",
      );
    }
    if (this.rows.some(({ part }) => part?.columns.some((shares) => shares.size))) {
      notes.push("Where marks are merged or too narrow to see, height is their share of the time.");
    }
    return notes;
  }

  hover(event) {
    const frame = this.chart.getBoundingClientRect();
    const across = (event.clientX - frame.left - this.margin.l) / this.pixels;
    const down = (event.clientY - frame.top - this.margin.t) / ROW_PIXELS;
    const row = this.rows.find(({ top, height }) => down >= top && down < top + height);
    const lines = row && across >= 0 && across <= 1 ? this.linesAt(row, across) : [];
    this.tell(event.buttons ? [] : lines, across, down);
  }

  /** Lets the up and down keys show what hovering would, lane by lane. */
  readLanes(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") this.tooltip.hidden = true;
    if (!step) return;
    event.preventDefault();
    const rows = this.rows.filter((row) => row.title);
    const last = this.readRow < 0 && step < 0 ? 0 : this.readRow;
    this.readRow = (last + step + rows.length) % rows.length;
    const row = rows[this.readRow];
    const lines = this.linesAt(row, 0.5);
    this.tell([row.title, ...(lines.length ? lines : ["nothing here"])], 0.5, row.top + 0.5);
  }

  linesAt(row, across) {
    const [from, to] = this.view;
    const time = from + across * (to - from);
    if (row.part) return describeAt(row.part, time, (2 * (to - from)) / this.pixels);
    const depth = row.depths?.findLast(([since]) => since <= time)[1];
    return row.depths ? [`${depth} launched and not finished`, `at ${exactTime(time)}`] : [];
  }

  tell(lines, across, down) {
    const { tooltip, chart, margin } = this;
    tooltip.hidden = lines.length === 0;
    tooltip.textContent = lines.join("\n");
    const x = chart.offsetLeft + margin.l + across * this.pixels;
    const left = across < 0.6 ? x + 12 : x - 12 - tooltip.offsetWidth;
    tooltip.style.left = `${within([left, left + tooltip.offsetWidth], [4, this.figure.clientWidth - 4])[0]}px`;
    tooltip.style.top = `${chart.offsetTop + margin.t + down * ROW_PIXELS + 14}px`;
  }
}

/** Returns a mark's length, and for part of a gap the whole gap's too if there is room. */
function lengthLabel({ start, end, whole }, room) {
  const own = formatTime(end - start);
  const both = whole && `${own} of ${formatTime(whole)}`;
  return both && both.length <= room && own !== formatTime(whole) ? both : own;
}

function headingOf(row, pixels) {
  return {
    text: `<b>${fitted(literal(row.heading), pixels)}</b>`,
    xref: "paper",
    x: 0,
    xanchor: "left",
    y: row.top + row.height - 0.45,
    showarrow: false,
    bgcolor: colour("card"),
  };
}
