const ROWS_AT_ONCE = 100;
const collator = new Intl.Collator("en", { numeric: true });

// Adds a sortable table to a section, and returns the function that says which rows it holds.
function sortableTable(section, columns) {
  let rows = [], limit = ROWS_AT_ONCE, sortBy = null, direction = 1;
  const align = columns.map(({ values }) => (values.some((value) => typeof value === "number") ? "number" : ""));
  const heads = columns.map((column, index) => {
    const onclick = () => {
      direction = sortBy === column ? -direction : 1;
      sortBy = column;
      heads.forEach((head, other) => {
        head.ariaSort = other !== index ? null : direction > 0 ? "ascending" : "descending";
      });
      fill();
    };
    return element("th", { scope: "col", className: align[index] }, element("button", { onclick }, column.title));
  });
  const body = element("tbody");
  const more = element("button", { className: "more", onclick: () => ((limit *= 5), fill()) });
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  section.append(element("div", { className: "scroll", tabIndex: 0 }, table), more);

  function order(first, second) {
    const [a, b] = [sortBy.values[first], sortBy.values[second]];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  }

  function text({ values, measured }, row) {
    return values[row] === null ? "" : measured ? formatNumber(values[row]) : String(values[row]);
  }

  function fill() {
    const shown = (sortBy ? [...rows].sort(order) : rows).slice(0, limit);
    const cells = (row) => columns.map((column, at) => element("td", { className: align[at] }, text(column, row)));
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...cells(row))));
    more.hidden = rows.length <= limit;
    more.textContent = `Show more (${shown.length} of ${rows.length} rows)`;
  }

  return (start, stop) => {
    rows = Array.from({ length: stop - start }, (_, index) => start + index);
    fill();
  };
}

function showManifolds(section, { keys, cells, opening, columns }) {
  const menus = element("div", { className: "menus" });
  section.append(menus);
  const setRows = sortableTable(section, columns);

  function show(current, focus) {
    menus.replaceChildren();
    keys.forEach((title, key) => {
      // A menu offers what exists given the menus before it, and a choice keeps what it can of those after it.
      const offered = cells.filter((cell) => cell.keys.slice(0, key).every((name, at) => name === current.keys[at]));
      const names = [...new Set(offered.map((cell) => cell.keys[key]))];
      if (names.length < 2) return;
      const likeness = (cell) => cell.keys.filter((name, at) => name === current.keys[at]).length;
      const choose = (index) => {
        const matches = offered.filter((cell) => cell.keys[key] === names[index]);
        show(matches.reduce((best, cell) => (likeness(cell) > likeness(best) ? cell : best)), key);
      };
      menus.append(menu(title, names, names.indexOf(current.keys[key]), choose));
      if (key === focus) menus.lastChild.control.focus();
    });
    setRows(current.start, current.stop);
  }
  show(cells[opening]);
}

if (data.manifolds) showManifolds(document.getElementById("manifolds"), data.manifolds);
sortableTable(document.getElementById("cells"), data.cells)(0, data.cells[0].values.length);
