// Puts each section's charts on the page, with their legends, downloads and menus.
const MOST_STACKED = 3;
// Plotly's own toolbar would cover the last points, so each figure has buttons below it instead.
const CONFIG = { typesetMath: false, displayModeBar: false, showTips: false };
const PRINTED = { width: PAGE_WIDTH / 2 - 13, height: 250 };
const heightOfNames = (panel) => 60 + 15 * panel.y.ticks.length;
const figures = [];

// One panel at a time, so that the page can be read and scrolled meanwhile.
let queue = Promise.resolve(), waiting = 0;
function enqueue(job) {
  waiting++;
  document.body.ariaBusy = true;
  queue = queue.then(async () => {
    await new Promise((resume) => setTimeout(resume));
    await job();
    document.body.ariaBusy = --waiting > 0;
  });
}

function legendEntry(series, toggle) {
  if (series.hollow[0]) return element("span", {}, legendGlyph(series), series.name);
  const entry = element("button", { ariaPressed: true }, legendGlyph(series), series.name);
  entry.onclick = () => (entry.ariaPressed = toggle(series.name));
  return entry;
}

// The arrow keys read out one point after another, as hovering does for a mouse.
function readByKeyboard(plot, panel, readout) {
  let points, at = -1;
  plot.onkeydown = (event) => {
    const move = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    points ??= panelPoints(panel);
    at = (Math.max(at, -move) + move + points.length) % points.length;
    readout.textContent = points[at].lines.filter(Boolean).join(" · ");
  };
  plot.onblur = () => (readout.textContent = "");
}

function chartFigure(chart, heading) {
  const hidden = new Set();
  const readout = element("span", { role: "status" });
  const plots = chart.panels.map((panel) => {
    const shape = panel.x.slant === 90 && !panel.series ? "matrix" : panel.x.slant ? "tall" : "";
    const ariaLabel = `${panel.title}. The left and right arrow keys read its values.`;
    const plot = element("div", { className: `plot ${shape}`, role: "group", tabIndex: 0, ariaLabel });
    // Long names beside a heat map would leave it no room on a phone, where it then scrolls.
    const names = panel.y.labels.map((label) => textWidth(label, FONT.size));
    if (names.length) plot.style.minWidth = `${310 + Math.max(...names)}px`;
    if (!shape) plot.style.minHeight = `${heightOfNames(panel)}px`;
    readByKeyboard(plot, panel, readout);
    return plot;
  });

  function drawPanel(plot, index, size = { width: plot.clientWidth, height: plot.clientHeight }) {
    const isNew = !plot.data, panel = chart.panels[index];
    const drawn = Plotly.react(plot, panelTraces(panel, hidden), { ...panelLayout(panel), ...size }, CONFIG);
    if (isNew) plot.on("plotly_relayout", () => (reset.hidden = false));
    return drawn;
  }
  const draw = () => plots.forEach((plot, index) => enqueue(() => plot.offsetParent && drawPanel(plot, index)));
  const print = () => plots.forEach((plot, index) => {
    const height = Math.max(PRINTED.height + 50 * plot.classList.contains("tall"), heightOfNames(chart.panels[index]));
    drawPanel(plot, index, plot.classList.contains("matrix") ? { width: PAGE_WIDTH, height: 670 } : { ...PRINTED, height });
  });
  const toggle = (name) => {
    if (!hidden.delete(name)) hidden.add(name);
    draw();
    return !hidden.has(name);
  };
  const reset = button("Reset zoom", () => {
    plots.forEach((plot) => Plotly.purge(plot));
    reset.hidden = true;
    draw();
  });
  reset.hidden = true;

  const name = [heading, chart.title].filter(Boolean).join(": ");
  const panels = chart.panels.map(({ title }, at) =>
    element("div", { className: "panel" }, element("h4", {}, title), element("div", { className: "frame" }, plots[at])));
  const node = element("figure", {},
    element("div", { className: "top" },
      ...(chart.title ? [element("h3", {}, chart.title)] : []),
      element("div", { className: "legend" }, ...chart.legend.map((series) => legendEntry(series, toggle)))),
    element("div", { className: "panels" }, ...panels),
    element("figcaption", {}, chart.caption),
    element("div", { className: "actions" },
      button("Download figure", () => downloadFigure(name, `${document.title}. ${name}`, chart, plots, hidden)),
      button("Download CSV", () => downloadNumbers(name, chart)),
      reset,
      readout));
  figures.push({ node, draw, print });
  return figures.at(-1);
}

for (const [id, charts] of Object.entries(data.charts)) {
  const section = document.getElementById(id);
  const heading = section.dataset.heading;
  const own = charts.map((chart) => chartFigure(chart, heading));
  if (charts.length > MOST_STACKED) {
    const show = (chosen) => own.forEach(({ node }, index) => node.classList.toggle("unchosen", index !== chosen));
    const opening = Math.max(0, charts.findIndex((chart) => chart.featured));
    const choose = (index) => (show(index), own[index].draw());
    const titles = charts.map((chart) => chart.title || chart.panels[0].title);
    section.append(element("div", { className: "menus" }, menu("Show", titles, opening, choose)));
    show(opening);
  }
  section.append(...own.map(({ node }) => node));
}

const drawAll = () => figures.forEach(({ node, draw }) => node.offsetParent && draw());
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  // A phone's height changes as it scrolls, which is no reason to draw again.
  if (innerWidth !== drawnWidth) drawAll();
  drawnWidth = innerWidth;
});
// A browser prints without waiting, so every chart, chosen or not, is drawn at once for the paper's width.
addEventListener("beforeprint", () => figures.forEach(({ node, print }) => {
  node.classList.add("printing");
  print();
}));
addEventListener("afterprint", () => {
  figures.forEach(({ node }) => node.classList.remove("printing"));
  drawAll();
});
drawAll();
document.body.ariaBusy = waiting > 0;
