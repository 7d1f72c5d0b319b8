// This run beside an earlier one.

/** Kernels pair up by name, and those that are left over by their order. */
function pairKernels(before, after) {
  const unused = [...before];
  const take = (index) => (index < 0 ? undefined : unused.splice(index, 1)[0]);
  return after
    .map((kernel) => [take(unused.findIndex(({ name }) => name === kernel.name)), kernel])
    .map(([earlier, kernel]) => [earlier ?? take(0), kernel])
    .filter(([earlier]) => earlier);
}

function timeRow(name, before, after) {
  const faster = after <= before, factor = faster ? before / after : after / before;
  const verdict = !(factor >= 1.02) ? "the same"
    : html("strong", { class: faster ? "good" : "bad" }, `${numberText(factor)}× ${faster ? "faster" : "slower"}`);
  return [name, timeText(before), timeText(after), verdict];
}

function kernelComparison([before, after], index) {
  const changed = Object.keys(after.metrics)
    .filter((name) => name !== "gpu__time_duration.sum" && name in before.metrics)
    .map((name) => [name, before.metrics[name], after.metrics[name]])
    .filter(([, old, now]) => old !== now);
  const title = before.name === after.name ? after.name : `${before.name} → ${after.name}`;
  return html("details", index === 0 ? { open: "" } : {}, html("summary", {}, title),
    table(["", "Before", "After", "Change"], [
      timeRow("Duration", before.estimated_seconds, after.estimated_seconds),
      ["Bound by", before.bound, after.bound, ""],
      ...changed.map(([name, old, now]) => [html("code", {}, name), numberText(old), numberText(now),
        old === 0 ? "" : `${now > old ? "+" : ""}${percentText(now / old - 1)}`]),
    ]));
}

function comparisonCard(before, after) {
  if (!before.card || !after.card) return card("Comparison", note("Both runs need a profile."));
  return card("Comparison",
    table(["", "Before", "After", "Change"],
          [timeRow("The device is busy for", before.device_busy_seconds, after.device_busy_seconds)]),
    pairKernels(before.kernels, after.kernels).map(kernelComparison));
}

/** Takes the JSON of `--report`, or another page like this one. */
function runIn(text) {
  if (!text.startsWith("<")) return JSON.parse(text);
  return JSON.parse(new DOMParser().parseFromString(text, "text/html").getElementById("data").text).run;
}

async function compareWithFile(file, run) {
  try {
    show(byId("comparison"), comparisonCard(runIn(await file.text()), run));
  } catch {
    show(byId("comparison"), card("Comparison", note(`${file.name} is not a report of vgpu's.`)));
  }
}
