// Source beside PTX, with heat by line, and the details of the chosen instruction.

const sameLine = (a, b) => a.line !== undefined && a.file === b.file && a.line === b.line;
/** No order of threads would improve on four sectors. */
const waste = ({ unit, cost, ideal, requests }) => (unit === "sectors" && cost <= 4 * requests ? 1 : cost / ideal);

/** What stands out about an instruction or a line, in a word or two. */
function tagOf({ traffic, divergent, warps }) {
  if (traffic) {
    const worst = greatest(traffic, waste), bad = waste(worst) >= 1.5;
    const text = worst.unit !== "wavefronts" ? counted(worst.cost / worst.requests, worst.unit)
      : bad ? `${Math.round(waste(worst))}-way conflict` : "shared";
    return html("span", { class: bad ? "tag bad" : "tag" }, text);
  }
  return divergent > 0 && html("span", { class: divergent > warps / 4 ? "tag bad" : "tag" }, "diverges");
}

/** A list in which the mouse or the keys choose one of the rows that have an `item`. */
class Pane {
  constructor(title, rows, choose) {
    const hottest = Math.max(1e-9, ...rows.map(({ item }) => item?.share ?? 0));
    this.options = [];
    this.current = 0;
    this.list = html("div", { class: "listing", role: "listbox", tabindex: 0, "aria-label": title },
      rows.map((row) => this.rowElement(row, `${title[0]}${this.options.length}`, hottest, choose)));
    stepWithKeys(this.list, this.options.length, () => this.current,
                 (index) => choose(this.options[index].item));
    this.element = html("div", { class: "pane" }, html("h3", {}, title), this.list);
  }

  rowElement({ number, text, item }, id, hottest, choose) {
    const element = html("div", { class: item ? "row" : "row muted" },
      html("span", { class: "number" }, number),
      html("span", { class: "share" }, item?.share >= 0.005 && percentText(item.share)),
      html("span", { class: "text" }, text),
      item && tagOf(item));
    if (!item) return element;
    this.options.push({ item, element });
    return fill(element, { id, role: "option", style: `--warmth: ${item.share / hottest}`,
                           onclick: () => choose(item) }, []);
  }

  mark(isChosen, isRelated) {
    this.options.forEach(({ item, element }, index) => {
      element.setAttribute("aria-selected", isChosen(item));
      element.classList.toggle("related", isRelated(item));
      if (isChosen(item)) this.reveal(index);
    });
  }

  reveal(index) {
    const { element } = this.options[index], { list } = this;
    this.current = index;
    list.setAttribute("aria-activedescendant", element.id);
    const top = element.offsetTop - list.scrollTop;
    if (top < 0 || top > list.clientHeight - 40)
      list.scrollTop = element.offsetTop - list.clientHeight / 2;
  }
}

function sourceRows(kernel) {
  const key = (file, line) => `${file}:${line}`;
  const items = new Map(kernel.lines.map((line) => [key(line.file, line.line), line]));
  const rows = new Map(kernel.lines.map(({ file, line }) => [key(file, line), [file, line, "(no source)"]]));
  for (const row of kernel.source) rows.set(key(row[0], row[1]), row);
  const sorted = [...rows.values()].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  return sorted.flatMap(([file, line, text], index) => {
    const [lastFile, lastLine] = sorted[index - 1] ?? [];
    const row = { number: line, text, item: items.get(key(file, line)) };
    if (file !== lastFile) return [{ text: `── ${fileName(kernel.files[file])} ──` }, row];
    return line === lastLine + 1 ? [row] : [{ text: "…" }, row];
  });
}

function instructionDetails(instruction) {
  const { warps, threads, divergent, traffic = [], examples = [] } = instruction;
  const facts = [
    `${counted(warps, "warps")} ran it, with ${counted(threads / warps, "lanes")} on average.`,
    divergent !== undefined && `It split ${numberText(divergent)} of them.`,
    ...traffic.map((each) => `Its ${each.kind} took ${counted(each.cost / each.requests, each.unit)} ` +
      `a request; the least would be ${numberText(each.ideal / each.requests)}.`),
  ];
  return [
    html("p", {}, html("code", {}, instruction.text), " ", facts.filter(Boolean).join(" ")),
    examples.map((example) => [
      html("p", {}, html("strong", { class: example.cost > example.ideal ? "bad" : "good" },
        `Its costliest request: ${counted(example.cost, example.unit)}`),
        example.variable && [" on ", withCode(example.variable)],
        `, by warp ${example.warp} of block (${example.block.join(", ")}).`),
      example.unit === "wavefronts" ? bankPicture(example) : sectorPicture(example),
    ]),
  ];
}

/** Returns the card, and a function that chooses the instruction on a line of PTX. */
function codeCard(kernel) {
  const { instructions } = kernel;
  const details = html("div", { id: "details", "aria-live": "polite" });
  const interest = (each) => (each.share + 0.01) * (each.traffic ? 4 * waste(greatest(each.traffic, waste)) : 1);

  function choose(instruction) {
    if (!instruction) return;
    ptx.mark((item) => item === instruction, (item) => sameLine(item, instruction));
    source.mark((item) => sameLine(item, instruction), () => false);
    show(details, instructionDetails(instruction));
  }
  const source = new Pane("Source", sourceRows(kernel),
    (line) => choose(greatest(instructions.filter((each) => sameLine(each, line)), interest)));
  const ptx = new Pane("PTX",
    instructions.map((item) => ({ number: item.ptx_line, text: item.text, item })), choose);

  const element = card(kernel.name,
    html("div", { class: "panes" }, kernel.lines.length > 0 && source.element, ptx.element),
    kernel.lines.length === 0 && note("Compile with -lineinfo to see the source beside the PTX."),
    leftOut(kernel.cut_instructions, "instructions, the coldest,"), details);
  const chooseLine = (line) =>
    choose(instructions.find((each) => each.ptx_line === line) ?? greatest(instructions, interest));
  return [element, chooseLine];
}
