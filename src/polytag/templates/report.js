const table = document.getElementById("labels");
const rows = [...table.tBodies[0].rows];

for (const [column, header] of [...table.querySelectorAll("th")].entries()) {
  header.querySelector("button").addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentNode.cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const value = (row) => row.cells[column].dataset.value ?? row.cells[column].textContent;
    rows.sort((a, b) => sign * (column ? value(a) - value(b) : value(a).localeCompare(value(b))));
    table.tBodies[0].append(...rows);
  });
}

document.getElementById("filter").addEventListener("input", ({ target }) => {
  for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(target.value.toLowerCase());
});
