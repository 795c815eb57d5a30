// The trace's page: one device at a time, and buttons that lead to places on its timeline.

const MARKS_AT_THE_START = 40;

function causesChart({ causes }) {
  if (causes.length === 0) return { remark: "The GPU was never idle." };
  const times = causes.map(([, time]) => time);
  const total = times.reduce((sum, time) => sum + time, 0);
  const [unitName, unit] = unitFor(times[0], TIME_UNITS);
  const looks = causes.map(([cause]) => look(cause));
  const bars = looks.map(({ fill, pattern }, row) => ({
    type: "bar",
    orientation: "h",
    x: [times[row] / unit],
    y: [row],
    marker: { color: fill, pattern },
    text: [`${formatTime(times[row])}, ${formatShare(times[row] / total)}`],
    textposition: "outside",
    cliponaxis: false,
    hoverinfo: "skip",
  }));
  return {
    traces: bars,
    layout: {
      height: 84 + 28 * causes.length,
      margin: { r: 110 },
      barmode: "overlay",
      bargap: 0.3,
      showlegend: false,
      xaxis: axis(`Idle time (${unitName})`, { range: [0, times[0] / unit] }),
      yaxis: rowAxis(causes.map(([cause, , meaning]) => `${cause.replaceAll("_", " ")}: ${meaning}`)),
    },
  };
}

function start() {
  const timeline = new TimelineChart("timeline");
  const menu = byId("device");

  function showDevice(id) {
    const device = DATA.devices.find((each) => each.id === Number(id));
    menu.value = id;
    for (const part of document.querySelectorAll("[data-device]")) {
      part.hidden = part.dataset.device !== menu.value;
    }
    const work = laneMarks(device.scene.lanes.at(-2)).slice(0, MARKS_AT_THE_START);
    const scenes = device.predicted ? [device, device.predicted] : [device];
    timeline.show(scenes, [work[0].start, work.at(-1).end], "", { whole: true, places: device.places });
    draw("causes", () => causesChart(device));
  }

  keepMenu(menu, { nameOf: String, usual: () => DATA.devices[0].id, show: showDevice });
  timeline.keepView();
  document.querySelector("main").addEventListener("click", (event) => {
    const button = event.target.closest("button[value]");
    if (!button) return;
    const isPicked = ({ key }) => key === Number(button.value);
    const device = DATA.devices.find(({ places }) => places.some(isPicked));
    if (String(device.id) !== menu.value) showDevice(device.id);
    timeline.focus(device.places.find(isPicked));
    goToSection("where");
    timeline.chart.focus({ preventScroll: true });
  });
  fillMenu(menu, DATA.devices.map(({ id, title }) => [id, title]));
  showDevice(DATA.devices[0].id);
}

if (DATA.devices.length) start();
finishPage();
