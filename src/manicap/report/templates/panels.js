// Turns one panel of chart.py into plotly's traces and layout. What to draw was decided there.
const PIXELS = 1.5; // to a point of chart.py
// On a touch screen, dragging should scroll the page.
const TOUCH = matchMedia("(pointer: coarse)").matches;

// Plotly reads tags and entities in any text that it is given.
const literal = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const tooltip = (lines) => lines.filter(Boolean).map(literal).join("<br>");
const faded = (color, opacity) => color + Math.round(255 * opacity).toString(16).padStart(2, "0");
const dashes = (look) => look.dashes.map((length) => `${length * PIXELS}px`).join(",");
const formatKey = (value) => value.toLocaleString("en", { maximumSignificantDigits: 7 });
const placeOn = (axis, position) => (axis.names ? axis.names[Math.round(position)] : position);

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
    exponentformat: "none",
    separatethousands: true,
    rangemode: axis.from_zero ? "tozero" : "normal",
    ...(axis.limits && { range: [...axis.limits] }),
  };
  if (!axis.names) return layout;
  return {
    ...layout,
    tickvals: axis.ticks,
    ticktext: axis.labels.map(literal),
    tickangle: isX ? -axis.slant : 0,
    tickfont: { size: axis.ticks.length > (isX ? 24 : 40) ? 10 : 12 },
    ticklabeloverflow: "allow",
  };
}

function panelLayout(panel) {
  // Over a short range, plotly would put ticks between whole numbers.
  const places = panel.steps ?? panel.series.flatMap(({ x }) => x);
  const isShort = panel.x.whole && places.every((place) => Math.abs(place - places[0]) <= 6);
  return {
    margin: { l: 52, r: 14, t: 10, b: 40 },
    font: FONT,
    showlegend: false,
    barmode: "overlay",
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: "#8a949e", font: { color: FONT.color }, align: "left" },
    dragmode: TOUCH ? false : "zoom",
    uirevision: true, // The reader's zoom outlasts a redrawing.
    xaxis: { ...axisLayout(panel.x, true), ...(isShort && { dtick: 1 }) },
    yaxis: axisLayout(panel.y, false),
  };
}

// The lines that describe one point, on hover and to a screen reader.
function pointLines({ name, x, y, low, high, notes, hollow }, at) {
  const interval = low[at] === null ? "" : ` (95% interval ${formatNumber(low[at])}–${formatNumber(high[at])})`;
  const place = notes ? notes[at] : formatKey(x[at]);
  return [name, place, formatNumber(y[at]) + interval, hollow[at] && "Mean of the measurable parts only"];
}

function seriesTraces(series, panel) {
  const { x, y, low, high, color, look, hollow } = series;
  const quiet = { hoverinfo: "skip", mode: "lines" };
  const traces = series.bands.map(([start, stop]) => {
    const outline = (out, back) => [...out.slice(start, stop), ...back.slice(start, stop).reverse()];
    const fill = { fill: "toself", fillcolor: faded(color, look.band_opacity), line: { width: 0 } };
    return { ...quiet, ...fill, x: outline(x, x), y: outline(high, low) };
  });
  if (panel.bars && look.bar_opacity) {
    traces.push({ type: "bar", x, y, width: panel.bar_width, marker: { color, opacity: look.bar_opacity }, hoverinfo: "skip" });
  }
  if (series.whiskers.length) {
    const ends = (from, to) => series.whiskers.flatMap((at) => [from[at], to[at], null]);
    traces.push({ ...quiet, x: ends(x, x), y: ends(low, high), line: { color, width: 1.2 } });
  }
  if (!look.line_width && !look.marker_size) return traces;
  const marked = new Set(series.markers);
  traces.push({
    name: literal(series.name),
    x,
    y,
    mode: [look.line_width && "lines", look.marker_size && "markers"].filter(Boolean).join("+"),
    line: { color, dash: dashes(look) || "solid", width: look.line_width * PIXELS },
    marker: {
      opacity: 1,
      symbol: series.marker,
      size: y.map((_, at) => (marked.has(at) ? look.marker_size * PIXELS : 0)),
      color: hollow.map((is) => (is ? "white" : color)),
      line: { color, width: hollow.map((is) => (is ? 1.2 : 0)) },
    },
    cliponaxis: false,
    hovertext: y.map((value, at) => (value === null ? "" : tooltip(pointLines(series, at)))),
    hoverinfo: look.marker_size ? "text" : "skip",
  });
  return traces;
}

// A tile of a slower layer is named by the time at which that layer was measured, not by its column.
const tilePlace = ({ x, steps, measured_at }, row, column) => placeOn(x, measured_at?.[row][column] ?? steps[column]);

function tileLines(panel, row, column) {
  const place = tilePlace(panel, row, column);
  const value = panel.values[row][column];
  return [
    panel.y.names[row],
    panel.x.names ? place : `${panel.x.title}: ${formatKey(place)}`,
    value !== null && `${panel.title}: ${formatNumber(value)}`,
    panel.marked?.[row][column] && panel.mark_means,
  ];
}

function heatMapTraces(panel) {
  const { edges, values, limits, colors, marks: [x, y, size] } = panel;
  const isBlank = (row, column) => values[row][column] === null && !panel.marked?.[row][column];
  const map = {
    type: "heatmap",
    x: edges,
    z: values,
    zmin: limits[0],
    zmax: limits[1],
    colorscale: colors.map((color, index) => [index / (colors.length - 1), color]),
    colorbar: { thickness: 10, outlinewidth: 0, xpad: 4, ypad: 0 },
    hovertext: values.map((line, row) => line.map((_, at) => (isBlank(row, at) ? "" : tooltip(tileLines(panel, row, at))))),
    hoverinfo: "text",
  };
  const marker = { size: size * PIXELS, color: "white", line: { color: "#222222", width: 0.8 } };
  return [map, { x, y, mode: "markers", marker, hoverinfo: "skip" }];
}

function panelTraces(panel, hidden) {
  if (!panel.series) return heatMapTraces(panel);
  // Plotly draws later traces on top, so the bands come first and the true labels last.
  const shown = panel.series.filter(({ name }) => !hidden.has(name)).sort((a, b) => a.look.on_top - b.look.on_top);
  return shown.flatMap((series) => seriesTraces(series, panel)).sort((a, b) => !a.fill - !b.fill);
}

// Every point or tile of a panel: its row of the CSV, and the lines that describe it.
function panelPoints(panel) {
  const { title, x, y } = panel;
  if (!panel.series) {
    return panel.values.flatMap((line, row) => line.flatMap((value, column) => {
      const place = tilePlace(panel, row, column);
      const marked = Boolean(panel.marked?.[row][column]);
      const isOwn = x.names || place === panel.steps[column];
      if (!isOwn || (value === null && !marked)) return [];
      const fields = [title, y.names[row], x.title, place, value, null, null, marked ? panel.mark_means : null];
      return [{ fields, lines: tileLines(panel, row, column) }];
    }));
  }
  return panel.series.flatMap((series) => series.y.flatMap((value, at) => {
    if (value === null && series.low[at] === null) return [];
    const { name, low, high, notes, hollow } = series;
    const note = [notes?.[at], hollow[at] && "incomplete"].filter(Boolean).join("; ") || null;
    const place = placeOn(x, Math.min(Math.max(series.x[at], x.names ? 0 : -Infinity), (x.names?.length ?? Infinity) - 1));
    return [{ fields: [title, name, x.title, place, value, low[at], high[at], note], lines: pointLines(series, at) }];
  }));
}
