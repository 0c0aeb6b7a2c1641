import {objects, oneJob, overview} from "./views.js";

const main = document.querySelector("main"), trouble = document.querySelector("#trouble");

async function send(path, method, secret) {
  const response = await fetch(path, {method, headers: {Authorization: `Bearer ${secret}`}})
    .catch(() => { throw new Error("urmia dashboard has stopped"); });
  if (response.ok) return response;
  const isJSON = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJSON ? (await response.json()).message : await response.text());
}

const api = async (path, method = "GET") => (await send(`api/${path}`, method, localStorage.session)).json();

async function view() {
  const ticket = location.hash.match(/^#ticket=(.*)/)?.[1];
  if (ticket) {
    history.replaceState(null, "", "#/");
    localStorage.session = await (await send("session", "POST", ticket)).text();
  }
  const [, page, rest] = location.hash.match(/^#\/(\w*)(.*)/) ?? [];
  if (page === "jobs") return oneJob(api, encodeURIComponent(rest.slice(1)));
  return page === "objects" ? objects(api, rest) : overview(api);
}

let latest = 0, timer;

// Only the parts that have changed are replaced, so that a selection or a scroll position stays.
async function refresh() {
  const turn = ++latest, started = performance.now();
  clearTimeout(timer);
  const parts = await view().then(parts => parts.flat().filter(Boolean), error => error);
  if (turn !== latest) return;
  trouble.hidden = !(parts instanceof Error);
  if (trouble.hidden) {
    parts.forEach((part, i) => {
      if (!main.children[i]) main.append(part);
      else if (!main.children[i].isEqualNode(part)) main.children[i].replaceWith(part);
    });
    while (main.children.length > parts.length) main.lastChild.remove();
  } else {
    trouble.textContent = parts.message;
  }
  // A cluster that is slow to answer is asked less often.
  if (!document.hidden) timer = setTimeout(refresh, Math.max(1000, 10 * (performance.now() - started)));
}

addEventListener("hashchange", () => { main.replaceChildren(); refresh(); });
document.addEventListener("visibilitychange", refresh);
refresh();
