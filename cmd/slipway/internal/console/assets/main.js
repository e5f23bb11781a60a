import { dismiss, show } from "./actions.js";
import { call } from "./api.js";
import { clusterView } from "./cluster.js";
import { h, patch } from "./dom.js";
import { fleetView } from "./fleet.js";
import { historyView } from "./history.js";
import { ago, empty, prose } from "./parts.js";
import { planView } from "./plan.js";
import { rolloutsView } from "./rollouts.js";
import { runView } from "./run.js";

const main = document.querySelector("main");

// A view has a title, load() and render(data, query).
function viewAt(path) {
  const [top, cluster, part, name] = path.split("/").slice(1).map(decodeURIComponent);
  if (!top) return fleetView();
  if (top === "rollouts") return rolloutsView();
  if (top === "clusters" && cluster && !part) return clusterView(cluster);
  if (top === "clusters" && part === "runs" && name) return runView(cluster, name);
  if (top === "clusters" && part === "plans" && name) return planView(cluster, name);
  if (top === "clusters" && part === "history") return historyView(cluster, name);
  throw new Error("no such view");
}

const nowhere = { title: "Not found", load: () => Promise.reject(Object.assign(new Error("The console has no such page."), { status: 404 })) };

let current = {};

function navigate() {
  if (location.hash.startsWith("#token=")) {
    localStorage.setItem("token", location.hash.slice("#token=".length).replace(/\W/g, ""));
    history.replaceState(null, "", current.path ? "#" + current.path : "#/");
    current.path = null;
  }
  const path = location.hash.slice(1).split("?")[0] || "/";
  if (path === current.path) return draw();
  clearTimeout(current.timer);
  current = { path, view: nowhere };
  try {
    current.view = viewAt(path);
  } catch {
    // The address is mistyped.
  }
  document.title = current.view.title + " · Slipway";
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = (tab.hash === "#/rollouts") === (path === "/rollouts") ? "page" : null;
  }
  main.replaceChildren();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  draw();
  refresh();
}

async function refresh() {
  const page = current;
  const turn = (page.turn = {});
  const started = Date.now();
  clearTimeout(page.timer);
  const result = await load(page.view).then((data) => ({ data, at: new Date().toISOString(), error: null }), (error) => ({ error }));
  if (page !== current || turn !== page.turn) return;
  Object.assign(page, result);
  // A large fleet is slow to list, and so is asked for less often. A hidden tab asks for nothing.
  page.timer = setTimeout(() => document.hidden || refresh(), Math.min(Math.max(2000, 4 * (Date.now() - started)), 15000));
  draw();
}

async function load(view) {
  // The address stays while the console is started anew, maybe on another registry.
  const [session, data] = await Promise.all([call(["session"]), view.load()]);
  document.querySelector("#registry").textContent = session.registry.replace(/^https?:\/\//, "");
  return data;
}

function draw() {
  const { view, data, error, at } = current;
  const stale = error && data && error.status !== 401 && error.status !== 404;
  patch(document.querySelector("#trouble"), stale && h("p", {}, h("strong", {}, "Out of date. "), "Last updated ", ago(at), "; trying again. ", prose(error.message)));
  if (error && !stale) patch(main, failure(error));
  else if (data) patch(main, view.render(data, new URLSearchParams(location.hash.split("?")[1])));
  else patch(main, h("p.empty.loading", {}, "Loading…"));
}

function failure(error) {
  if (error.status === 401) return empty("Sign in", "Open the link that `slipway console` printed in your terminal. This page then carries on by itself.");
  if (error.status === 404) return empty("Not found", error.message, h("a.button", { href: "#/" }, "Go to the fleet"));
  return empty("This could not be loaded", error.message, h("p.dim", {}, "Trying again…"));
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
}

function move(by) {
  const rows = [...main.querySelectorAll("tbody a, a.member")];
  rows[Math.max(0, Math.min(rows.indexOf(document.activeElement) + by, rows.length - 1))]?.focus();
}

const keys = {
  "/": ["Search the fleet", () => main.querySelector("[type=search]")?.focus()],
  j: ["Next row", () => move(1)],
  k: ["Previous row", () => move(-1)],
  u: ["Up one level", () => main.querySelector(".trail a:last-child")?.click()],
  f: ["Fleet", () => (location.hash = "#/")],
  r: ["Rollouts", () => (location.hash = "#/rollouts")],
  t: ["Light or dark", switchTheme],
  "?": ["This list", showKeys],
};

function showKeys() {
  show("Keys",
    h("dl.keys", {}, Object.entries(keys).map(([key, [meaning]]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, meaning)])),
    h("div.actions", {}, dismiss("Close")));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog").open) return;
  const searching = event.target.matches("[type=search]") && ["ArrowDown", "Enter"].includes(event.key);
  const act = searching ? keys.j : !event.target.matches("input, select") && keys[event.key];
  if (act) {
    event.preventDefault();
    act[1]();
  }
});
addEventListener("hashchange", navigate);
addEventListener("controlled", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.querySelector("#theme").onclick = switchTheme;
document.querySelector("#keys").onclick = showKeys;
if (localStorage.getItem("theme")) document.documentElement.dataset.theme = localStorage.getItem("theme");
navigate();
