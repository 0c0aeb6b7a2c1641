import {duration, svg} from "./dom.js";

const width = 1000, left = 84, right = 30;
const across = (value, least, most) => left + (width - left - right) * (value - least) / (most - least || 1);
const steps = [0, 0.25, 0.5, 0.75, 1];

// timeline has a row for each node, with more lanes where its batches overlap.
export function timeline(job, elapsed) {
  const marks = [], laneHeight = 14;
  let top = 4;
  for (const node of [...new Set(job.batches.map(batch => batch.node))].sort()) {
    const ends = [];
    for (const batch of job.batches.filter(batch => batch.node === node)) {
      const from = across(batch.start_ms, 0, elapsed), to = Math.max(from + 3, across(batch.end_ms, 0, elapsed) - 1);
      let lane = ends.findIndex(end => end <= batch.start_ms);
      if (lane < 0) lane = ends.length;
      ends[lane] = batch.end_ms;
      const kind = job.phases[batch.phase - 1].kind;
      marks.push(svg("rect", {class: batch.failed ? "failed" : kind, opacity: batch.running ? 0.45 : 1, x: from, y: top + lane * laneHeight, width: to - from, height: laneHeight - 2, rx: 2},
        svg("title", {}, `${kind}: ${batch.tasks} task(s) in ${duration(batch.end_ms - batch.start_ms)}${batch.running ? ", so far" : ""}`)));
    }
    marks.push(svg("text", {x: 0, y: top + 11}, node.length > 11 ? node.slice(0, 10) + "…" : node, svg("title", {}, node)));
    top += ends.length * laneHeight + 10;
  }
  const axis = steps.map(step => [
    svg("line", {x1: across(step, 0, 1), x2: across(step, 0, 1), y1: 0, y2: top}),
    svg("text", {x: across(step, 0, 1), y: top + 14, "text-anchor": "middle"}, duration(step * elapsed))]);
  return svg("svg", {id: "timeline", viewBox: `0 0 ${width} ${top + 20}`, role: "img", "aria-label": "Batches on each node over time"}, axis, marks);
}

export function lossCurve({losses, epochs}) {
  const height = 170, values = losses.flatMap(epoch => [epoch.loss, epoch.holdout ?? epoch.loss]);
  const least = Math.min(...values), most = Math.max(...values);
  const x = epoch => across(epoch, 1, epochs), y = loss => 10 + (height - 34) * (most - loss) / (most - least || 1);
  const curve = (key, kind) => losses[0][key] === undefined ? [] : [
    svg("polyline", {class: kind, points: losses.map(epoch => `${x(epoch.epoch)},${y(epoch[key])}`).join(" ")}),
    svg("circle", {class: kind, cx: x(losses.at(-1).epoch), cy: y(losses.at(-1)[key]), r: 3})];
  const axes = steps.map(step => {
    const loss = least + step * (most - least), epoch = Math.round(1 + step * (epochs - 1));
    return [
      svg("line", {x1: left, x2: width - right, y1: y(loss), y2: y(loss)}),
      svg("text", {x: left - 10, y: y(loss) + 4, "text-anchor": "end"}, loss.toPrecision(4)),
      svg("text", {x: x(epoch), y: height - 4, "text-anchor": "middle"}, step ? epoch : "epoch 1")];
  });
  return svg("svg", {id: "loss", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Loss of each epoch"}, axes, curve("loss", "train"), curve("holdout", "holdout"));
}
