import {lossCurve, timeline} from "./charts.js";
import {bar, bytesOf, count, duration, escaped, faint, html, moment, section, size, state, table, textOf} from "./dom.js";

const elapsed = job => Math.max(0, new Date(job.ended ?? Date.now()) - new Date(job.created));
const titleOf = job => textOf(job.name) || job.id.slice(0, 8);
const plural = (n, one, many) => `${count(n)} ${n === 1 ? one : many}`;
const objectLink = (name, label = textOf(name)) => html("a", {href: "#/objects" + escaped(bytesOf(name))}, label);
const savedLink = (name, version) =>
  html("a", {href: `#/objects${escaped(bytesOf(name))}?version=${version ?? ""}`}, textOf(name));
const legend = entries => html("span", {class: "legend"}, entries.map(([kind, label]) => html("span", {class: kind}, "■ " + label)));

// A job that has gone past failed tasks is no plain success.
const outcome = job => job.failure_count && job.state !== "failed"
  ? state("failed", `${job.state}, ${count(job.failure_count)} failed`) : state(job.state);

function progress(phase) {
  const epoch = phase.learning?.losses?.at(-1)?.epoch;
  return epoch ? bar(epoch, phase.learning.epochs, phase.kind, `epoch ${epoch} of ${phase.learning.epochs}`)
    : bar(phase.tasks - phase.failed, phase.total, phase.kind, `${count(phase.tasks - phase.failed)} of ${count(phase.total)}`);
}

export async function overview(api) {
  const [nodes, jobs] = await Promise.all([api("nodes"), api("jobs")]);
  return [
    section("Nodes", table(["Name", "State", "Slots in use", "Disk", "Address", "Exports"], nodes.map(({vitals, ...node}) => [
      node.name, state(!node.up ? "down" : !vitals ? "unreachable" : node.draining ? "draining" : "up"),
      vitals && bar(vitals.busy_slots, node.slots, "train", `${vitals.busy_slots} of ${node.slots}`),
      vitals && bar(vitals.disk_size - vitals.disk_free, vitals.disk_size, "map", `${size(vitals.disk_free)} free`),
      faint(node.addr), node.exports?.join(", ")]))),
    section("Jobs", table(["Job", "State", "Progress", "Phases", "Started", "Time"], jobs.map(job => [
      html("a", {href: `#/jobs/${job.id}`}, titleOf(job)), outcome(job),
      progress(job.phases.find(phase => phase.tasks - phase.failed < phase.total) ?? job.phases.at(-1)),
      html("code", {}, job.phases.map(phase => textOf(phase.command)).join(" → ")), faint(moment(job.created)), duration(elapsed(job))]),
    "None yet. Start one with: urmia job submit")),
  ];
}

export async function oneJob(api, id) {
  const job = await api(`jobs/${id}`), kinds = [...new Set(job.phases.map(phase => phase.kind))];
  const cancel = () => confirm("Cancel this job?") && api(`jobs/${id}/cancel`, "POST");
  return [
    html("div", {},
      html("h1", {}, html("bdi", {}, titleOf(job)), outcome(job), job.state === "running" && html("button", {onclick: cancel}, "Cancel job")),
      html("p", {class: "faint"}, [
        job.id, textOf(job.owner), moment(job.created), duration(elapsed(job)), plural(job.inputs, "input", "inputs"),
        job.open && "open for more", job.reruns && `${plural(job.reruns, "batch", "batches")} run again`].filter(Boolean).join(" · ")),
      job.rerun_cause && html("p", {class: "faint"}, job.rerun_cause),
      job.error && html("p", {class: "failed"}, job.error),
      ["model", "result"].map(key => job[key] && html("p", {}, faint(key + " "), savedLink(job[key], job[key + "_version"])))),
    section("Phases", table(["Phase", "Command", "Progress", "Failed", "Read locally", "Fetched", "Written"], job.phases.map((phase, i) => [
      html("span", {class: phase.kind}, `${i + 1} ${phase.kind}`), html("code", {title: textOf(phase.command)}, textOf(phase.command)), progress(phase),
      phase.failed, size(phase.local_bytes), size(phase.remote_bytes), size(phase.output_bytes)]))),
    job.batches && section(["Batches", legend([
      ...kinds.map(kind => [kind, kind]), ...job.batches.some(batch => batch.failed) ? [["failed", "with failures"]] : []])],
      timeline(job, Math.max(elapsed(job), ...job.batches.map(batch => batch.end_ms)))),
    job.phases.map(({learning}) => learning?.losses && section([
      learning.measure[0].toUpperCase() + learning.measure.slice(1),
      legend([["train", "training"], ["holdout", "held out"]].slice(0, "holdout" in learning.losses[0] ? 2 : 1))], lossCurve(learning))),
    job.failures && section(`Failed tasks: ${count(job.failure_count)}`, job.failures.map(failure => [
      html("p", {}, html("b", {}, html("bdi", {}, textOf(failure.input) || failure.kind)), faint(` phase ${failure.phase}, on ${failure.node}: `), failure.reason),
      failure.stderr && html("pre", {}, textOf(failure.stderr))]),
    job.failure_count > job.failures.length && faint(`For all of them: urmia job errors ${job.id}`)),
  ];
}

export async function objects(api, route) {
  const [name, query = ""] = route.split("?");
  const view = await api(`objects?name=${name}&${query}`), path = bytesOf(view.name), base = name => textOf(name).split("/").at(-1);
  const crumbs = [html("a", {href: "#/objects/"}, "all")];
  for (let end = 2, start = 1; end <= path.length; end++) {
    if (end < path.length && path[end] !== 47) continue;
    crumbs.push(faint(" / "), html("a", {href: "#/objects" + escaped(path.slice(0, end))}, new TextDecoder().decode(path.slice(start, end))));
    start = end + 1;
  }
  const isBinary = bytesOf(view.preview).includes(0);
  const find = event => {
    const dir = textOf(view.name).replace(/\/[^/]*[*?[{].*|\/$/, "");
    location.hash = "#/objects" + escaped(bytesOf(`${dir}/*${event.target.value}*`));
  };
  return [!("preview" in view) && html("input", {type: "search", placeholder: "Find names that contain…", "aria-label": "Find names", onchange: find}), section(crumbs,
    table(["Name", "Size", "Modified", "Held by"], view.entries.map(entry => [
      objectLink(entry.name, base(entry.name) + (entry.dir ? "/" : "")),
      !entry.dir && size(entry.size), entry.modified && faint(moment(entry.modified)), entry.holders?.join(", ")]), "Nothing is here. Add files with: urmia put"),
    "preview" in view && (isBinary ? html("p", {class: "faint"}, "This is not text. Fetch it with: urmia get") : html("pre", {}, textOf(view.preview))),
    view.more && !isBinary && faint("preview" in view ? "This is its start. For all of it: urmia cat" : "These are the first. Find others by a part of their names."))];
}
