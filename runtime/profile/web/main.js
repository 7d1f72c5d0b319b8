// Puts the page together.

const { run, baseline } = JSON.parse(byId("data").text);
const kernels = run.kernels.toSorted((a, b) => b.estimated_seconds - a.estimated_seconds);
const kernelButtons = kernels.map((kernel) => link(kernel.name, () => showKernel(kernel)));

function showKernel(kernel, ptxLine) {
  kernelButtons.forEach((button, index) => button.setAttribute("aria-pressed", kernels[index] === kernel));
  const [code, chooseLine] = codeCard(kernel);
  const metrics = Object.entries(kernel.metrics).map(([name, value]) => [html("code", {}, name), numberText(value)]);
  show(byId("kernel"), code,
    html("div", { class: "columns" },
      card(`${timeText(kernel.estimated_seconds)}, bound by ${kernel.bound}`,
        bars(descending(kernel.resource_seconds).slice(0, 9), timeText, kernel.bound),
        note("The time that each resource would take alone. They work side by side.")),
      occupancyCard(kernel, run.card),
      card("Instruction mix", bars(descending(kernel.instruction_mix), numberText),
        note("PTX instructions, counted once for each warp."))),
    html("div", { class: "columns" }, masksCard(kernel), rooflineCard(kernel, run.card)),
    html("section", {}, html("details", {}, html("summary", {}, "Metrics, under Nsight Compute's names"),
      table(["Metric", "Value"], metrics))));
  chooseLine(ptxLine);
}

/** A link to the instruction that a piece of advice or a finding is about, if it was profiled. */
function placeOf({ kernel: name, ptx_line: ptxLine, source }) {
  const kernel = kernels.find((each) => each.name === name || each.kernel === name);
  const text = source ? `${fileName(source.file)}:${source.line}` : name || "host";
  if (!kernel) return html("strong", {}, text);
  return link(text, () => {
    showKernel(kernel, ptxLine);
    byId("kernel").querySelector(".listing").focus();
  });
}

function adviceCard() {
  if (!run.card) return null;
  const advice = run.advice.toSorted((a, b) => b.saved_seconds - a.saved_seconds).slice(0, 5);
  return card("The changes worth most",
    advice.length === 0 && note("The profiler sees nothing to change."),
    html("ol", { class: "advice" }, advice.map((each) =>
      html("li", {}, placeOf(each), ": ", withCode(each.message),
        each.saved_seconds >= 1e-7 && html("span", { class: "saving" }, `saves ${timeText(each.saved_seconds)}`)))));
}

function findingsCard() {
  if (run.findings.length === 0) return null;
  return card("The checker's findings",
    run.findings.map((finding, index) => html("details", index < 3 ? { open: "" } : {},
      html("summary", {}, html("span", { class: "bad" }, finding.kind), " ", finding.message),
      placeOf(finding), html("pre", { tabindex: 0 }, finding.text))),
    leftOut(run.cut_findings, "findings"));
}

function kernelsCard() {
  if (kernels.length === 0) return card("Kernels", note("No launch was profiled."));
  const rows = kernels.map((kernel, index) => {
    const global = kernel.traffic.filter(({ kind }) => kind.startsWith("global"));
    const shared = kernel.traffic.filter(({ unit }) => unit === "wavefronts");
    const total = (list, field) => sum(list.map((each) => each[field]));
    return [
      kernelButtons[index], numberText(kernel.launches), timeText(kernel.estimated_seconds), kernel.bound,
      percentText(kernel.occupancy.achieved),
      numberText(kernel.metrics["smsp__thread_inst_executed_per_inst_executed.ratio"]),
      global.length ? numberText(total(global, "cost") / total(global, "requests")) : "–",
      shared.length ? numberText(total(shared, "cost") - total(shared, "ideal")) : "–",
    ];
  });
  return html("section", {},
    table(["Kernel", "Launches", "Duration", "Bound by", "Occupancy", "Threads/Warp", "Sectors/Req",
           "Bank Conflicts"], rows),
    kernels.some((kernel) => kernel.profiled_blocks !== kernel.blocks) &&
      note("Counts are of the blocks that were profiled; times are for the whole grid."),
    leftOut(run.cut_kernels, "kernels, the shortest,"));
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

byId("theme").addEventListener("click", toggleTheme);
byId("other-run").addEventListener("change", ({ target }) => target.files[0] && compareWithFile(target.files[0], run));
show(byId("subtitle"), run.card &&
  `Times are estimates for the ${run.card.name}. The device is busy for ${timeText(run.device_busy_seconds)}.`);
show(byId("comparison"), baseline && comparisonCard(baseline, run));
show(byId("overview"), findingsCard(), adviceCard(), kernelsCard());
show(byId("timeline"), timelineCard(run));
if (kernels.length > 0) showKernel(kernels[0]);
