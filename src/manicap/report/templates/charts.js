// Draws the charts of chart.py with plotly.
const MOST_STACKED = 3;
const DASHES = { data: "solid", control: "6px,4px", reference: "2px,3px" };
const GLYPHS = {
  circle: "M11 7a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  square: "M11.5 3.5h7v7h-7z",
  "triangle-up": "M15 2l4.5 8h-9z",
  "triangle-down": "M15 12l4.5-8h-9z",
  cross: "M13.5 2.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
  diamond: "M15 2l5 5-5 5-5-5z",
};
const CONFIG = {
  responsive: true,
  typesetMath: false,
  displaylogo: false,
  // Listed, because the default set has a button that uploads the chart.
  modeBarButtons: [["toImage", "resetScale2d"]],
  toImageButtonOptions: { format: "svg" },
};
// On a touch screen, dragging should scroll the page.
const TOUCH = matchMedia("(pointer: coarse)").matches;

// Plotly reads tags and entities in any text that it is given.
const literal = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

function axisLayout(axis, isX) {
  const layout = {
    title: { text: literal(axis.title), standoff: 8 },
    automargin: true,
    fixedrange: TOUCH,
    zeroline: false,
    showgrid: !isX && !axis.names,
    gridcolor: "#edf0f3",
    showline: true,
    linecolor: "#8a949e",
    ticks: "outside",
    ticklen: 3,
    rangemode: axis.from_zero ? "tozero" : "normal",
    ...(axis.limits && { range: [...axis.limits] }),
  };
  if (!axis.names) return layout;
  const tickangle = isX && axis.slanted ? -50 : 0;
  return { ...layout, tickvals: axis.ticks, ticktext: axis.labels.map(literal), tickangle, ticklabeloverflow: "allow" };
}

function bandTrace({ x, y, arms: [below, above], color }) {
  const outline = { x: [], y: [] };
  let run = [];
  for (let at = 0; at <= x.length; at++) {
    if (at < x.length && y[at] !== null && above[at] !== null) {
      run.push(at);
    } else if (run.length) {
      const back = [...run].reverse();
      outline.x.push(...[...run, ...back].map((index) => x[index]), null);
      outline.y.push(...run.map((i) => y[i] + above[i]), ...back.map((i) => y[i] - below[i]), null);
      run = [];
    }
  }
  return { ...outline, mode: "none", fill: "toself", fillcolor: `${color}33`, hoverinfo: "skip" };
}

function seriesTraces(series) {
  const { name, x, y, color, role, interval, arms, notes, dense } = series;
  const hollow = (at) => Boolean(series.stand_in?.[at]);
  const width = role === "data" ? 2 : 1.3;
  const size = dense ? (role === "points" ? 4 : width) : role === "control" ? 5 : 7;
  const hover = (value, at) => {
    if (value === null) return "";
    const number = formatNumber(value) + (interval?.[at] ? ` ± ${interval[at].toPrecision(2)}` : "");
    return [name, notes ? notes[at] : String(x[at]), number, hollow(at) && data.standIn]
      .filter(Boolean).map(literal).join("<br>");
  };
  const trace = {
    x,
    y,
    mode: { points: "markers", reference: "lines" }[role] ?? "lines+markers",
    line: { color, dash: DASHES[role], width },
    marker: {
      opacity: 1,
      symbol: y.map((_, at) => (hollow(at) ? "diamond" : series.marker)),
      size: y.map((_, at) => (hollow(at) ? Math.max(size + 1.5, 5) : size)),
      color: y.map((_, at) => (hollow(at) ? "white" : color)),
      line: { color, width: y.map((_, at) => (hollow(at) ? 1.2 : 0)) },
    },
    hovertext: y.map(hover),
    hoverinfo: role === "reference" ? "skip" : "text",
  };
  if (!interval) return [trace];
  if (dense) return [bandTrace(series), trace];
  return [{ ...trace, error_y: { arrayminus: arms[0], array: arms[1], color, thickness: 1.2, width: 0 } }];
}

function lineTraces({ series, bars }, hidden) {
  // Plotly draws later traces on top.
  const shown = series.filter(({ name }) => !hidden.has(name)).sort((a, b) => (a.role === "data") - (b.role === "data"));
  const bar = ({ x, y, color, role }) => (
    { type: "bar", x, y, width: data.barWidth, marker: { color, opacity: role === "data" ? 0.5 : 0.2 }, hoverinfo: "skip" }
  );
  return [...shown.filter(({ role }) => bars && role !== "reference").map(bar), ...shown.flatMap(seriesTraces)];
}

function heatMapTraces({ y, steps, edges, values, limits, stand_in }) {
  const hover = (value, row, column) =>
    value === null ? "" : [literal(y.names[row]), steps[column], formatNumber(value)].join("<br>");
  const map = {
    type: "heatmap",
    x: edges,
    z: values,
    zmin: limits[0],
    zmax: limits[1],
    colorscale: data.colorScale.map((color, index, all) => [index / (all.length - 1), color]),
    colorbar: { thickness: 10, outlinewidth: 0, xpad: 4, ypad: 0 },
    hovertext: values.map((line, row) => line.map((value, column) => hover(value, row, column))),
    hoverinfo: "text",
    hoverongaps: false,
  };
  const marked = (stand_in ?? []).flatMap((line, row) => line.flatMap((on, at) => (on ? [[steps[at], row]] : [])));
  const marks = {
    x: marked.map(([step]) => step),
    y: marked.map(([, row]) => row),
    mode: "markers",
    marker: { symbol: "diamond", size: steps.length > 30 ? 3.5 : 7, color: "white", line: { color: "black", width: 0.4 } },
    hoverinfo: "skip",
  };
  return [map, marks];
}

// One panel at a time, so that the page can be read and scrolled meanwhile.
let queue = Promise.resolve(), waiting = 0;
function drawPanel(plot, panel, hidden) {
  const layout = {
    margin: { l: 52, r: 12, t: 10, b: 40 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2530" },
    showlegend: false,
    barmode: "overlay",
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: "#8a949e", font: { color: "#1c2530" }, align: "left" },
    dragmode: TOUCH ? false : "zoom",
    xaxis: axisLayout(panel.x, true),
    yaxis: axisLayout(panel.y, false),
  };
  waiting++;
  document.body.ariaBusy = true;
  queue = queue.then(async () => {
    await new Promise((resume) => setTimeout(resume));
    if (plot.isConnected) {
      await Plotly.react(plot, panel.series ? lineTraces(panel, hidden) : heatMapTraces(panel), layout, CONFIG);
    }
    document.body.ariaBusy = --waiting > 0;
  });
}

function legendEntry({ name, color, marker, role }, toggle) {
  const isNote = name === data.standIn;
  const entry = element(isNote ? "span" : "button");
  const dashes = role === "data" ? "none" : DASHES[role];
  entry.innerHTML = `<svg width="30" height="14" stroke="${color}" aria-hidden="true">
    ${role === "points" ? "" : `<path d="M0 7h30" stroke-width="1.8" stroke-dasharray="${dashes}"/>`}
    ${role === "reference" ? "" : `<path d="${GLYPHS[marker]}" fill="${isNote ? "white" : color}"/>`}</svg>`;
  entry.append(name);
  if (!isNote) {
    entry.ariaPressed = true;
    entry.onclick = () => (entry.ariaPressed = toggle(name));
  }
  return entry;
}

function chartFigure(chart, withTitle) {
  const hidden = new Set();
  const plots = chart.panels.map((panel) =>
    element("div", { className: panel.x.slanted ? "plot tall" : "plot", role: "group", ariaLabel: panel.title }));
  const draw = () => chart.panels.forEach((panel, index) => drawPanel(plots[index], panel, hidden));
  const toggle = (name) => {
    if (!hidden.delete(name)) hidden.add(name);
    draw();
    return !hidden.has(name);
  };
  draw();
  const panels = chart.panels.map(({ title }, at) => element("div", {}, element("h4", {}, title), plots[at]));
  return element("figure", {},
    element("h3", {}, withTitle ? chart.title : ""),
    element("div", { className: "legend" }, ...chart.legend.map((series) => legendEntry(series, toggle))),
    element("div", { className: "pairs" }, ...panels),
    element("figcaption", {}, chart.caption));
}

for (const [id, charts] of Object.entries(data.sections)) {
  const section = document.getElementById(id);
  if (charts.length <= MOST_STACKED) {
    const className = charts.every((chart) => chart.panels.length === 1) ? "pairs" : "";
    section.append(element("div", { className }, ...charts.map((chart) => chartFigure(chart, true))));
    continue;
  }
  const holder = element("div");
  const show = (index) => {
    holder.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
    holder.replaceChildren(chartFigure(charts[index], false));
  };
  const opening = Math.max(0, charts.findIndex((chart) => chart.featured));
  const titles = charts.map((chart) => chart.title);
  section.append(element("div", { className: "menus" }, menu("Show", titles, opening, show)), holder);
  show(opening);
}
