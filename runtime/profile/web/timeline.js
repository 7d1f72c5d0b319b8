// Streams and transfers over time.

function spanStyle(kind) {
  if (kind === "kernel") return "on";
  if (kind.startsWith("page faults")) return "fault";
  if (kind.endsWith("to device") || kind === "prefetch") return "upload";
  return kind.endsWith("to host") ? "download" : "hot";
}

/** Gives each span its `at`, on an axis where long idle times are cut short. Returns the cuts. */
function squeeze(spans) {
  const longestGap = sum(spans.map((span) => span.seconds)) / 25;
  const cuts = [];
  let end = spans[0].start, removed = end;
  for (const span of spans) {
    if (span.start - end > longestGap) {
      cuts.push({ at: end - removed + longestGap / 2, seconds: span.start - end });
      removed += span.start - end - longestGap;
    }
    span.at = span.start - removed;
    end = Math.max(end, span.start + span.seconds);
  }
  return cuts;
}

function timelineCard(run) {
  if (run.timeline.length === 0) return null;
  const spans = run.timeline.toSorted((a, b) => a.start - b.start);
  const cuts = squeeze(spans);
  const trackOf = (span) => `GPU ${span.device}, stream ${span.stream}`;
  const tracks = [...new Set(spans.map(trackOf))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const left = 120, height = tracks.length * 26;
  const scale = 1190 / Math.max(...spans.map((span) => span.at + span.seconds));
  const describe = (span) => `${span.name}: ${timeText(span.seconds)}` +
    `${span.bytes ? ` for ${bytesText(span.bytes)}` : ""}, from ${timeText(span.start)}, on ${trackOf(span)}.`;

  const caption = html("p", { id: "span", "aria-live": "polite" });
  let current = 0;
  function choose(index) {
    boxes[current].classList.remove("current");
    boxes[current = index].classList.add("current");
    show(caption, describe(spans[index]));
  }
  const names = [];
  const boxes = spans.map((span, index) => {
    const x = left + span.at * scale, y = tracks.indexOf(trackOf(span)) * 26, width = span.seconds * scale;
    if (width > span.name.length * 7) names.push(label(x + width / 2, y + 16, span.name, "middle", "inside"));
    return fill(box(x, y + 2, Math.max(width - 0.5, 1), 21, spanStyle(span.kind), describe(span)),
                { onclick: () => choose(index) }, []);
  });
  const picture = figure(1312, height, "Timeline; the arrow keys move from span to span",
    tracks.map((track, index) => label(0, index * 26 + 16, track, "start")),
    cuts.map(({ at, seconds }) => svg("line",
      { x1: left + at * scale, x2: left + at * scale, y1: 0, y2: height, class: "roof", "stroke-dasharray": "3 3" },
      svg("title", {}, `idle for ${timeText(seconds)}`))),
    boxes, names);
  picture.setAttribute("tabindex", 0);
  stepWithKeys(picture, spans.length, () => current, choose);
  choose(0);

  return card("Timeline", picture, caption,
    cuts.length > 0 && note("A dashed line stands for a longer time in which the device is idle."),
    leftOut(run.omitted_spans + run.cut_timeline, "spans"),
    table(["Activity", "Count", "Duration", "Size"], run.activities.map((each) =>
      [each.kind, numberText(each.count), timeText(each.seconds), each.bytes ? bytesText(each.bytes) : "–"])));
}
