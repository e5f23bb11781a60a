import { call } from "./api.js";
import { h } from "./dom.js";
import { link, prose } from "./parts.js";

const dialog = document.querySelector("dialog");
let fading;

function toast(text) {
  const element = document.querySelector("#toast");
  element.replaceChildren(...prose(text));
  clearTimeout(fading);
  fading = setTimeout(() => element.replaceChildren(), 6000);
}

export function show(title, ...content) {
  dialog.replaceChildren(h("h2", { id: "question" }, title), ...content);
  dialog.showModal();
}

export const dismiss = (label) => h("button", { type: "button", onclick: () => dialog.close() }, label);

// action is a button that asks before it writes. What it sends is fixed when it is pressed, whatever the page shows later.
export function action(label, { question, text, path, body = {}, reason = true, choice, style, then }) {
  const ask = () => {
    const why = reason && h("input", { type: "text", maxlength: 300, autofocus: true });
    const chosen = choice && h("input", { type: "checkbox" });
    const failure = h("p.failure", { role: "alert" });
    const confirm = h("button.confirm", { type: "submit", class: style ?? "primary" }, label);
    const submit = async (event) => {
      event.preventDefault();
      confirm.disabled = true;
      // A slow answer may find its dialog dismissed, or another question in its place.
      const showing = () => dialog.open && confirm.isConnected;
      try {
        const answer = await call(path, { ...body, ...(reason && { reason: why.value }), ...(choice && { [choice.name]: chosen.checked }) });
        if (showing()) dialog.close();
        if (then) then(answer);
        else toast(answer.message ? `${answer.alias}: ${answer.message}` : "Done");
      } catch (error) {
        if (showing()) failure.replaceChildren(...prose(error.message));
        else toast(`${label} failed: ${error.message}`);
        confirm.disabled = false;
      }
      dispatchEvent(new Event("controlled"));
    };
    show(question, h("form", { onsubmit: submit },
      h("p", {}, text),
      reason && h("label.field", {}, "Reason, for the audit log", why),
      choice && h("label", {}, chosen, " " + choice.label),
      failure,
      h("div.actions", {}, dismiss("Go back"), confirm)));
  };
  return h("button", { type: "button", class: style, onclick: ask, "data-key": label }, label);
}

export function clusterActions({ id, alias, overview }) {
  const { paused, lock, review } = overview.state;
  const command = (label, verb, question, text, more) => action(label, { question, text, path: ["clusters", id, verb], ...more });
  const idle = !lock && overview.lifecycle_status !== "decommissioned";
  return [
    idle && command("Plan", "plans", `Make a plan for ${alias}?`, "A dry run shows what a run would do, and changes nothing.",
      { reason: false, then: (plan) => (location.hash = link("clusters", alias, "plans", plan.run)) }),
    idle && !paused && !review?.pending && command("Run now", "run", `Start a run on ${alias}?`, "It starts whether or not anything has changed."),
    paused
      ? command("Resume", "resume", `Resume ${alias}?`, "Work that is due starts at once.", { style: "primary" })
      : command("Pause", "pause", `Pause ${alias}?`, "Its run stops at the next safe point, and none starts until you resume it."),
    (lock || review?.pending) && command("Cancel run", "cancel", `Cancel the run on ${alias}?`,
      "It stops at the next safe point and undoes what is temporary. This revision is not tried again until someone starts a run.", { style: "danger" }),
  ];
}

export const fleetAction = (paused) =>
  paused
    ? action("Resume fleet", { question: "Resume the whole fleet?", text: "Clusters that were paused one by one stay so.", path: ["fleet", "resume"], style: "primary" })
    : action("Pause fleet", { question: "Pause the whole fleet?", text: "Every run stops at its next safe point, and none starts until you resume.", path: ["fleet", "pause"] });
