// The pictures of one kernel: lanes on banks and sectors, masks over time, occupancy and roofline.

const WORD_BYTES = 4, SECTOR_BYTES = 32;

/** The active lanes of an access by what `keyOf` gives for each of their words, in rising order. */
function lanesBy(example, keyOf) {
  const groups = new Map();
  example.offsets.forEach((offset, lane) => {
    for (let byte = 0; offset !== null && byte < example.size; byte += WORD_BYTES) {
      const key = keyOf(offset + byte);
      groups.set(key, (groups.get(key) ?? new Set()).add(lane));
    }
  });
  return new Map([...groups].sort((a, b) => a[0] - b[0]));
}

const wordOf = (offset) => Math.floor(offset / WORD_BYTES);
const lanesText = (lanes) => `${[...lanes][0]}${lanes.size > 1 ? "+" : ""}`;
const wordTip = (word, lanes) => `byte ${word * WORD_BYTES}: lanes ${[...lanes].join(", ")}`;

/** Each bank is a column, with a cell for each word that it must deliver. */
function bankPicture(example) {
  const banks = range(WARP).map(() => []);
  for (const entry of lanesBy(example, wordOf)) banks[entry[0] & (WARP - 1)].push(entry);
  const depth = Math.max(...banks.map((words) => words.length));
  // A deep bank stacks its words two abreast.
  const abreast = depth > 8 ? 2 : 1, width = 38 / abreast, height = depth > 8 ? 13 : 22;
  const cells = banks.map((words, bank) => [
    label(bank * 41 + 19, 12, bank),
    box(bank * 41, 18, 38, Math.ceil(depth / abreast) * height, "empty"),
    words.map(([word, lanes], index) => {
      const x = bank * 41 + (index % abreast) * width, y = 18 + Math.floor(index / abreast) * height;
      const style = example.cost > example.ideal && words.length > example.ideal ? "hot" : "on";
      return [box(x, y, width - 1, height - 1, `lane ${style}`, wordTip(word, lanes)),
              label(x + width / 2, y + height / 2 + 3.5, lanesText(lanes), "middle", "inside")];
    }),
  ]);
  return [
    figure(WARP * 41, 22 + Math.ceil(depth / abreast) * height, "Lanes on the 32 banks", cells),
    note("Each column is a bank, and each cell a word with the first lane that wants it. " +
         "A bank delivers one word in each wavefront."),
  ];
}

/** Each sector is a strip of eight words. */
function sectorPicture(example) {
  const words = lanesBy(example, wordOf);
  const sectors = [...lanesBy(example, (offset) => Math.floor(offset / SECTOR_BYTES)).keys()];
  const style = example.cost > example.ideal ? "lane hot" : "lane on";
  const strips = sectors.map((sector, index) => {
    const x = (index % 8) * 164, y = Math.floor(index / 8) * 42 + 16;
    return [label(x, y - 4, `byte ${numberText(sector * SECTOR_BYTES)}`, "start"), range(8).map((place) => {
      const word = sector * 8 + place, lanes = words.get(word), left = x + place * 19.5;
      if (!lanes) return box(left, y, 18.5, 20, "empty");
      return [box(left, y, 18.5, 20, style, wordTip(word, lanes)),
              label(left + 9, y + 14, [...lanes][0], "middle", "inside")];
    })];
  });
  return [
    figure(8 * 164, Math.ceil(sectors.length / 8) * 42, "Lanes on 32-byte sectors", strips),
    note("Each strip is a 32-byte sector, and each filled cell a word with the first lane that " +
         "wants it. Empty cells are moved for nothing."),
  ];
}

function masksCard({ masks }) {
  const { steps } = masks;
  if (steps.length === 0) return null;
  // Long stretches are wider, but not so much that short ones vanish.
  const weights = steps.map((step) => Math.sqrt(step.instructions));
  const scale = 560 / sum(weights);
  let x = 40;
  const columns = steps.map((step, index) => {
    const width = weights[index] * scale, left = x, place = step.line || step.ptx_line;
    const active = range(WARP).filter((lane) => (step.lanes >>> lane) & 1);
    x += width;
    return svg("g", {},
      svg("title", {}, `${step.line ? "line" : "PTX line"} ${place}: ${active.length} lanes`),
      active.map((lane) => svg("rect", { x: left, y: lane * 6, width: width * 0.92, height: 5,
                                         class: active.length === WARP ? "on" : "hot" })),
      width > 20 && label(left + width / 2, 206, place));
  });
  return card("A warp's lanes over time",
    figure(600, 212, "The active lanes of one warp, from left to right in time", columns,
           label(34, 8, "lane 0", "end"), label(34, 192, "31", "end"), label(34, 206, "line", "end")),
    note(`Warp ${masks.warp} of block (${masks.block.join(", ")}), the most divergent of those ` +
         "traced. Each column runs from one branch or barrier to the next; gaps are idle lanes."));
}

function occupancyCard({ occupancy, grid, block, metrics }, device) {
  const slots = device.warps_per_sm, used = Math.round(occupancy.theoretical * slots);
  const blockWarps = used / occupancy.blocks_per_sm;
  const warps = range(slots).map((slot) =>
    box((slot % 32) * 18.75, Math.floor(slot / 32) * 19, 16.5, 16.5,
        slot >= used ? "empty" : Math.floor(slot / blockWarps) % 2 ? "download" : "on"));
  const wave = device.sms * occupancy.blocks_per_sm;
  return card(`Occupancy: ${percentText(occupancy.theoretical)}, limited by ${occupancy.limiter}`,
    figure(600, Math.ceil(slots / 32) * 19, `${used} of an SM's ${slots} warp slots`, warps),
    note("An SM's warp slots, coloured by block. The blocks that each limit allows:"),
    bars(Object.entries(occupancy.limits), numberText, occupancy.limiter),
    note(`${grid.join("×")} blocks of ${block.join("×")} threads, with ` +
         `${metrics.launch__registers_per_thread} registers a thread and ` +
         `${bytesText(metrics.launch__shared_mem_per_block)} of shared memory. That is ` +
         `${numberText(occupancy.waves)} waves over ${device.sms} SMs; the last has ` +
         `${numberText(occupancy.blocks_in_last_wave)} of ${numberText(wave)} blocks. ` +
         `Achieved occupancy is about ${percentText(occupancy.achieved)}.`));
}

function rooflineCard(kernel, device) {
  const flops = sum(Object.values(kernel.flops));
  if (flops === 0) return card("Roofline", note("This kernel does no floating-point arithmetic."));
  const busiest = descending(kernel.flops)[0][0];
  const pipe = busiest in device.flops_per_second ? busiest : "fp32";
  const peak = device.flops_per_second[pipe];
  const within = (value, least, most) => Math.min(Math.max(value, least), most);
  const x = (intensity) => 60 + 88 * within(Math.log10(intensity) + 2, 0, 6);
  const y = (rate) => 220 - 42 * within(Math.log10(rate) - 10, 0, 5);
  const rate = flops * kernel.blocks / kernel.profiled_blocks / kernel.estimated_seconds;
  const styles = { L1: "upload", L2: "download", DRAM: "hot" };

  const grid = [
    range(7).map((power) => [
      svg("line", { x1: 60 + 88 * power, x2: 60 + 88 * power, y1: 10, y2: 220, class: "grid" }),
      label(60 + 88 * power, 235, numberText(10 ** (power - 2)), power === 6 ? "end" : "middle")]),
    range(6).map((power) => label(54, 224 - 42 * power, scaled(10 ** (power + 1), ["G", "T"], 1000), "end")),
  ];
  const levels = Object.entries(device.bytes_per_second).map(([level, bandwidth], index) => {
    const corners = [0.01, peak / bandwidth, 1e4].map((at) => `${x(at)},${y(Math.min(at * bandwidth, peak))}`);
    const intensity = flops / kernel.bytes[level];
    return [
      svg("polyline", { points: corners.join(" "), class: "roof" }),
      label(66, y(0.01 * bandwidth) + 8, level, "start"),
      svg("circle", { cx: 430, cy: 166 + 18 * index, r: 5, class: styles[level] }),
      label(440, 170 + 18 * index,
            `${level}: ${isFinite(intensity) ? `${numberText(intensity)} FLOP/B` : "no traffic"}`, "start"),
      isFinite(intensity) && svg("circle", { cx: x(intensity), cy: y(rate), r: 6, class: styles[level] }),
    ];
  });
  const rateText = (value) => scaled(value, ["", "k", "M", "G", "T"], 1000) + "FLOP/s";
  return card(`Roofline: ${rateText(rate)}`,
    figure(600, 240, "FLOP/s against FLOP for each byte, at each level of memory", grid, levels,
           label(586, y(peak) + 14, `${pipe} peak, ${rateText(peak)}`, "end")),
    note("FLOP/s against arithmetic intensity. A point near a slope is bound by that memory."));
}
