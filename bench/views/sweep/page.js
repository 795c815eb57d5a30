// The sweep's page: the chosen layer, pair and case decide what every chart shows.

const caseName = (key) => `${DATA.cases[key].name}, limit ${DATA.cases[key].limit}`;
const chosenLayer = () => DATA.layers[byId("layer").value];
const usualCase = () => chosenLayer().best ?? chosenLayer().cases[0];

function showLayer(index) {
  const layer = DATA.layers[index];
  byId("layer").value = index;
  markPicked("advice", index);
  byId("layer-name").textContent = printable(layer.name);
  byId("verdict").textContent = printable(layer.verdict);
  byId("verdict").parentElement.classList.toggle("warning", layer.uncertain);
  byId("comparisons").textContent = printable(layer.comparisons);
  draw("heat-map", () => heatMap(layer));
  draw("stairs", () => stairsChart(layer));
  draw("iteration", () => iterationChart(layer));

  const choices = layer.cases.map((key) => [key, caseName(key)]);
  offerPair(choices, layer.pair);
  fillMenu(byId("case"), choices);
  showCase(usualCase());
  limitCases();
}

function showCase(key) {
  const one = DATA.cases[key];
  byId("case").value = key;
  markPicked("cases", key);
  fillPairs(byId("case-details"), [
    ["id", [one.id]],
    ["status", one.reason ? `${one.status}: ${one.reason}`.split("\n") : [one.status]],
    ["call", [one.call]],
    ["engine", one.engine],
    ["repeats", one.repeats],
    ["kernels", one.kernels ?? ["not recorded"]],
    ["their times", one.kernelTimes],
    ["output error", [one.error ?? "not checked"]],
    ["notes", one.notes],
  ]);
  byId("command").textContent = `${DATA.rerun} --only ${one.quotedId}`;
  byId("copy").textContent = "Copy";
}

function goToLayer(index) {
  showLayer(index);
  goToSection("algorithms");
}

function goToCase(key) {
  const index = DATA.layers.findIndex((layer) => layer.cases.includes(key));
  if (DATA.layers[index] !== chosenLayer()) showLayer(index);
  showCase(key);
  goToSection("details");
  byId("case").focus({ preventScroll: true });
}

/** Limits the table to the chosen layer, unless its box asks for all of them. */
function limitCases() {
  const all = byId("all-layers").checked;
  byId("cases").classList.toggle("all-layers", all);
  limitRows("cases", all ? null : chosenLayer()?.cases);
}

keepMenu(byId("layer"), {
  nameOf: (index) => DATA.layers[index].name,
  usual: () => DATA.firstLayer,
  show: showLayer,
});
keepMenu(byId("case"), { nameOf: (key) => DATA.cases[key].id, usual: usualCase, show: showCase });
keep("all-layers", () => (byId("all-layers").checked ? "yes" : null), (text) => {
  byId("all-layers").checked = text === "yes";
  limitCases();
});
byId("all-layers").addEventListener("change", () => {
  limitCases();
  amendState();
});
onPick("cases", goToCase);
onPick("advice", goToLayer);
if (DATA.roofline) {
  draw("roofline", () => rooflineChart(DATA.roofline));
  onPick("shares", goToLayer);
  listen("roofline", "plotly_click", ({ points: [point] }) => goToLayer(point.customdata));
}
listen("heat-map", "plotly_click", ({ points: [{ x, y }] }) => {
  const key = chosenLayer().grid[y].cases[x];
  if (key !== null) goToCase(key);
});
byId("copy").addEventListener("click", () => {
  getSelection().selectAllChildren(byId("command"));
  // Unlike the clipboard API, this needs no permission in a local file.
  if (document.execCommand("copy")) byId("copy").textContent = "Copied";
});

fillMenu(byId("layer"), DATA.layers.map((layer, index) => [index, layer.name]));
if (DATA.layers.length) {
  showLayer(DATA.firstLayer);
  keepPair();
}
finishPage();
