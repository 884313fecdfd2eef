// Shows status.json, once a second.

import { byId, count, counted, el, fill, size, span, stamp, svg, table, tag } from "./dom.js";
import { startTail } from "./tail.js";

const verdicts = { ok: "Healthy", warning: "Needs attention", critical: "Critical" };
const sinkTones = { active: "ok", seeding: "ok", retrying: "warning", stopped: "critical", absent: "" };

const note = (text) => text && el("p", "muted", text);
const fix = (text) => text && el("p", "", el("span", "muted", "Fix: "), el("code", "", text));
const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

function showHealth(tone, text) {
  byId("health").className = tone;
  fill("health", text);
  document.title = `${text} · pgwake`;
}

function showPath(view) {
  const probe = view.probe ?? {};
  fill("source", el("h2", "", "Source"), el("p", "title", view.source || "not reached yet"),
    note(probe.version && `PostgreSQL ${Math.floor(probe.version / 10000)}.${probe.version % 100}`),
    note(probe.slot && `Slot retains ${size(probe.slot.retained_bytes)} of WAL`),
    note(probe.queue_bytes >= 0 && `Queue holds ${size(probe.queue_bytes)} of ${size(view.limits.max_queue)}`));
  fill("mode", el("h2", "", "Mode"), el("p", "title", view.mode || "none yet", view.pinned && [" ", tag("", "pinned")]),
    note(view.why), note(view.next_run && `Next run ${stamp(view.next_run)}`));
  fill("log", el("h2", "", "Log"), el("p", "title", `seq ${count(view.position.seq)}`),
    note(`${size(view.log_bytes)} of ${size(view.limits.max_log)}`), note(view.position.lsn && `LSN ${view.position.lsn}`));
  fill("sinks", (view.sinks ?? []).map((sink) => {
    const since = sink.behind_since ? `, ${span(Math.max(secondsBetween(sink.behind_since, view.at), 0))}` : "";
    return el("div", `card ${sinkTones[sink.state] ?? ""}`, el("h2", "", "Sink"), el("p", "title", sink.id),
      note(`${sink.state} · ${sink.lag_events ? `${counted(sink.lag_events, "event")} behind${since}` : "up to date"}`),
      sink.error && el("p", "toned", sink.error));
  }));
}

// Draws points of {at, value} from zero to their peak.
function showChart(id, points, format) {
  if (points.length < 2) return fill(id, note("Gathering samples"));
  const [start, end] = [points[0].at, points.at(-1).at];
  const peak = Math.max(...points.map((point) => point.value));
  const line = points.map((point) =>
    `${(100 * secondsBetween(start, point.at) / secondsBetween(start, end)).toFixed(2)},${(99 - 94 * point.value / (peak || 1)).toFixed(2)}`).join(" ");
  fill(id, el("p", "", el("span"), el("span", "", `peak ${format(peak)}`)),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("polygon", { class: "area", points: `0,100 ${line} 100,100` }), svg("polyline", { class: "stroke", points: line })),
    el("p", "", el("span", "", `${span(Math.round(secondsBetween(start, end)))} ago`), el("span", "", "now")));
}

function showCharts(view) {
  const history = view.history ?? [];
  const rates = history.slice(1).map((point, i) =>
    ({ at: point.at, value: (point.events - history[i].events) / (secondsBetween(history[i].at, point.at) || 1) }));
  fill("rate", count(rates.at(-1)?.value ?? 0));
  showChart("rate-chart", rates, count);
  fill("lag", view.lag_seconds === null ? "catching up" : span(view.lag_seconds),
    view.lag_bytes !== null && el("span", "muted", ` · ${size(view.lag_bytes)} of WAL`));
  showChart("lag-chart", history.filter((point) => point.lag !== null).map((point) => ({ at: point.at, value: point.lag })), span);
}

function showTables(view) {
  fill("tables", table(["Table", "Method", "Rows"], (view.tables ?? []).map((item) => {
    const progress = item.method === "copying" && Object.assign(el("progress"), { max: item.total_bytes || 1, value: item.copied_bytes ?? 0 });
    return [
      [item.name, note(item.why), item.error && el("p", "critical toned", item.error), fix(item.fix)],
      [tag(item.error ? "critical" : item.method === view.mode ? "ok" : "", item.method), progress],
      count(item.rows),
    ];
  })));
}

function showModes(view) {
  if (!view.modes) return fill("modes", note("The source has not been examined yet."));
  fill("modes", table(null, view.modes.map(({ mode, blockers }) => [
    el("strong", "", mode),
    mode === view.mode ? tag("ok", "in use") : blockers?.length ? tag("warning", "not possible") : tag("", "possible"),
    blockers?.length ? blockers.flatMap((blocker) => [el("p", "", blocker.why), fix(blocker.fix)])
      : mode === view.mode ? note(view.why) : el("code", "muted", `pgwake migrate --to ${mode}`),
  ])));
}

function show(view) {
  showHealth(view.health, verdicts[view.health]);
  fill("name", view.name);
  fill("hazards", view.hazards.map((hazard) =>
    el("div", `card ${hazard.severity}`, el("p", "", tag("", hazard.severity), " ", el("strong", "", hazard.message)), fix(hazard.fix))));
  showPath(view);
  showCharts(view);
  showTables(view);
  showModes(view);
  byId("gaps-card").hidden = !view.gaps?.length;
  fill("gaps", table(["From", "Healed", "Table", "Cause"], (view.gaps ?? []).toReversed().map((gap) =>
    [stamp(gap.from), gap.to ? stamp(gap.to) : tag("warning", "not yet"), gap.table || "all", gap.cause])));
  if (view.tail && byId("tail-card").hidden) startTail();
}

async function refresh() {
  setTimeout(refresh, 1000);
  const view = await fetch("status.json", { signal: AbortSignal.timeout(5000) }).then((response) => response.json()).catch(() => null);
  document.querySelector("main").classList.toggle("stale", !view);
  if (view) show(view);
  else showHealth("critical", "pgwake is not answering");
}

refresh();
