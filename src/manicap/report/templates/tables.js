// The tables of tables.py: filtered, sorted, downloaded and printed.
const ROWS_AT_ONCE = 100;
const PRINTED_FONT_SIZE = 9; // as in page.css
const collator = new Intl.Collator("en", { numeric: true });

// Gives a column `value(row)`, which is exact, and `text(row)`, which is what the reader sees.
function readColumn(column) {
  const { title, codes, levels, texts } = column;
  if (codes) {
    const isNumber = levels.some((level) => typeof level === "number");
    return { ...column, isNumber, length: codes.length, value: (row) => levels[codes[row]], text: (row) => texts[codes[row]] };
  }
  const text = atob(column.numbers), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const numbers = new Float64Array(bytes.buffer);
  const value = (row) => (Number.isNaN(numbers[row]) ? null : numbers[row]);
  return { title, isNumber: true, length: numbers.length, value, text: (row) => formatNumber(numbers[row]) };
}

function compareValues(a, b, direction = 1) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
}

// A heading may break after each underscore.
const breakable = (title) => title.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

function tableRows(columns, rows) {
  const cell = (column, row) => element("td", { className: column.className }, column.text(row));
  return rows.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row))));
}

// Paper cannot scroll, so the columns come in blocks that each fit a page and repeat the keys.
function printedTables(columns, nKeys, rows) {
  // Text that is longer than a quarter of the page wraps.
  const width = ({ title, texts }) => {
    const longest = (texts ?? ["0.000000"]).reduce((most, text) => (text.length > most.length ? text : most));
    const words = [...title.split(/(?<=_)/), longest];
    return 10 + Math.min(PAGE_WIDTH / 4, Math.max(...words.map((word) => textWidth(word, PRINTED_FONT_SIZE))));
  };
  const keys = columns.slice(0, nKeys), blocks = [[...keys]];
  for (const column of columns.slice(nKeys)) {
    const used = blocks.at(-1).reduce((sum, each) => sum + width(each), width(column));
    if (used > PAGE_WIDTH && blocks.at(-1).length > nKeys) blocks.push([...keys]);
    blocks.at(-1).push(column);
  }
  return blocks.map((block) => {
    const heads = block.map(({ title, className }) => element("th", { className }, ...breakable(title)));
    const body = element("tbody");
    tableRows(block, rows).forEach((row) => body.append(row));
    return element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  });
}

function showTable(section, table) {
  const columns = table.columns.map(readColumn), keys = columns.slice(0, table.n_keys);
  columns.forEach((column, at) => {
    column.className = [column.isNumber && "number", at < keys.length && "key"].filter(Boolean).join(" ");
  });
  const chosen = new Map(); // by key column, the code that a row must have
  let rows = [], limit = ROWS_AT_ONCE, sortBy = null, direction = 1;

  const search = element("input", { type: "search", oninput: fill });
  const menus = keys.filter(({ levels }) => levels.length > 1).map((column) => {
    const order = column.levels.map((_, code) => code);
    if (column.isNumber) order.sort((a, b) => compareValues(column.levels[a], column.levels[b]));
    const opening = column.title in table.opening ? column.levels.indexOf(table.opening[column.title]) : -1;
    if (opening >= 0) chosen.set(column, opening);
    return menu(column.title, ["all", ...order.map((code) => column.texts[code])], order.indexOf(opening) + 1, (index) => {
      if (index) chosen.set(column, order[index - 1]);
      else chosen.delete(column);
      fill();
    });
  });
  const heads = columns.map((column) => {
    const head = element("th", { scope: "col", className: column.className });
    const onclick = () => {
      [direction, sortBy] = [sortBy === column ? -direction : 1, column];
      heads.forEach((other) => (other.ariaSort = other !== head ? null : direction > 0 ? "ascending" : "descending"));
      fill();
    };
    head.append(element("button", { onclick }, ...breakable(column.title)));
    return head;
  });
  const body = element("tbody"), count = element("span", { role: "status" });
  const more = button("Show more", () => ((limit *= 5), fill()));
  const save = button("Download CSV", () => downloadCsv(
    table.name, [columns.map(({ title }) => title), ...rows.map((row) => columns.map(({ value }) => value(row)))]));
  const scroller = element("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: section.dataset.heading },
    element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body));
  const printed = element("div", { className: "printed" });
  section.append(
    element("div", { className: "menus" }, element("label", {}, "Filter", search), ...menus),
    scroller, printed, element("div", { className: "actions" }, save, more, count));

  function fill() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const named = columns.filter(({ codes }, at) => codes && (at < keys.length || !columns[at].isNumber));
    const filters = [...chosen];
    rows = Array.from({ length: columns[0].length }, (_, row) => row).filter((row) =>
      filters.every(([column, code]) => column.codes[row] === code)
      && words.every((word) => named.some(({ text }) => text(row).toLowerCase().includes(word))));
    if (sortBy) rows.sort((a, b) => compareValues(sortBy.value(a), sortBy.value(b), direction));
    body.replaceChildren();
    tableRows(columns, rows.slice(0, limit)).forEach((row) => body.append(row));
    more.hidden = rows.length <= limit;
    const shown = more.hidden ? "" : `, of which the first ${formatKey(limit)} are shown`;
    count.textContent = `${formatKey(rows.length)} of ${formatKey(columns[0].length)} rows${shown}`;
    pinKeys();
  }

  // Each key column sticks where the one before it ends. On a narrow screen, only those that leave room do.
  function pinKeys() {
    let left = 0;
    keys.forEach((_, at) => {
      const width = heads[at].getBoundingClientRect().width;
      const fits = !at || left + width < 0.6 * scroller.clientWidth;
      for (const row of scroller.querySelectorAll("tr")) row.cells[at].style.left = fits ? `${left}px` : "auto";
      left += width;
    });
  }

  addEventListener("resize", pinKeys);
  addEventListener("beforeprint", () => {
    const filters = [...chosen].map(([{ title, texts }, code]) => `${title} ${texts[code]}`).concat(search.value || []);
    const note = filters.length ? [element("p", { className: "quiet" }, `Filtered by ${filters.join(", ")}.`)] : [];
    printed.replaceChildren(...note, ...printedTables(columns, keys.length, rows));
  });
  addEventListener("afterprint", () => printed.replaceChildren());
  fill();
}

for (const [id, table] of Object.entries(data.tables)) showTable(document.getElementById(id), table);
