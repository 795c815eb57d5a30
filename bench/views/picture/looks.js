// Gives each kind of mark its look. Work is cool and idle time warm; patterns tell more apart.

/** For each kind of mark: its colour, the colour of text on it, and a pattern if it has one. */
const LOOKS = {
  range: ["pale", "text"],
  launch_call: ["slate", "card"],
  waiting_call: ["slate", "card", "/"],
  call: ["pale", "text"],
  kernel: ["blue", "white"],
  main: ["blue", "white"],
  conv: ["blue", "white"],
  graph: ["blue", "white", "|"],
  helper: ["sky", "black"],
  step: ["green", "black"],
  transfer: ["green", "black", "\\"],
  launch: ["orange", "black"],
  host: ["orange", "black"],
  host_work: ["vermilion", "black"],
  sync: ["purple", "black"],
  copy: ["yellow", "black"],
  first_use: ["orange", "black", "x"],
  allocation: ["yellow", "black", "/"],
  other_call: ["vermilion", "black", "/"],
  profiler: ["purple", "black", "x"],
  turnaround: ["grey", "black"],
  in_graph: ["grey", "black", "|"],
  dependency: ["purple", "black", "-"],
  other_context: ["vermilion", "black", "x"],
  queued_unexplained: ["yellow", "black", "."],
  unknown: ["grey", "black", "x"],
  unclear: ["grey", "black", "x"],
};

function look(kind) {
  const [fill, ink, shape = ""] = LOOKS[kind];
  return {
    fill: colour(fill),
    ink: colour(ink) || ink,
    // Faint, so that a name can be read on top of it.
    pattern: { shape, bgcolor: colour(fill), fgcolor: "white", fgopacity: 0.5, size: 7, solidity: 0.18 },
  };
}
