// Opens a cell's trace, and makes each grid one tab stop in which the arrow keys move.
const dialog = document.querySelector("dialog");
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function open(grid, button) {
  const cell = button.parentElement;
  const { prefix } = grid.querySelectorAll("col")[cell.cellIndex].dataset;
  const trial = `${prefix}/${cell.parentElement.cells[0].textContent}/${button.dataset.repeat}`;
  const text =
    document.getElementById(`trace-${button.value}`)?.content.textContent ??
    `${button.title}\n\nThis page does not hold the trace. To print it, give the name above to: harnest show STUDY`;
  const lines = text.split("\n").map((line) => {
    // Attempts and nodes head their parts; all that they said is indented further.
    const element = document.createElement(/^ {0,2}\S/.test(line) ? "b" : "span");
    element.textContent = `${line}\n`;
    return element;
  });
  dialog.querySelector("h2").textContent = trial;
  dialog.querySelector("pre").replaceChildren(...lines);
  dialog.showModal();
  dialog.querySelector("pre").scrollTop = 0;
}

function neighbour(grid, button, [down, across]) {
  let row = button.closest("tr").rowIndex;
  let column = button.parentElement.cellIndex;
  for (let cell; (cell = grid.rows[(row += down)]?.cells[(column += across)]); ) {
    if (cell.firstElementChild) return cell.firstElementChild;
  }
  return button;
}

for (const grid of document.querySelectorAll(".grid")) {
  let current = grid.querySelector("button");
  for (const button of grid.querySelectorAll("button")) button.tabIndex = button === current ? 0 : -1;
  grid.addEventListener("focusin", ({ target }) => {
    current.tabIndex = -1;
    (current = target).tabIndex = 0;
  });
  grid.addEventListener("click", ({ target }) => target.matches("button") && open(grid, target));
  grid.addEventListener("keydown", (event) => {
    if (!STEPS[event.key]) return;
    event.preventDefault();
    neighbour(grid, current, STEPS[event.key]).focus();
  });
}
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
