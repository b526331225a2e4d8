// The pages are made on the unit. This keeps them up to date, and keeps what is being typed.

import { attendKeys, attendWedge } from "./keys.js";

const byId = (id) => document.getElementById(id);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const once = (name) => new Promise((resolve) => addEventListener(name, resolve, { once: true }));

async function follow() {
  // A part is replaced only when it has changed, so that a button is not pulled from under a finger.
  const shown = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.outerHTML]));
  for (;;) {
    if (document.hidden) await once("visibilitychange");
    const { version, source } = byId("state").dataset;
    const lost = !byId("no-contact").hidden;
    try {
      const response = await fetch(source || location.href, {
        headers: { "X-Shown-Status": lost ? -1 : version },
        signal: AbortSignal.timeout(30000),
      });
      if (response.redirected) return location.assign(response.url);
      if (!response.ok) throw new Error(response.statusText);
      for (const part of parse(await response.text()).querySelectorAll("[data-live]")) {
        if (shown.get(part.id) === part.outerHTML) continue;
        shown.set(part.id, part.outerHTML);
        byId(part.id)?.replaceWith(part);
      }
      byId("no-contact").hidden = true;
      dispatchEvent(new Event("refreshed"));
    } catch {
      await pause(1000); // leaving the page also ends the request
      byId("no-contact").hidden = false;
    }
  }
}

let posting = false;

async function post(event) {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (posting || (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm))) return;
  posting = true;
  let refusal = "";
  try {
    const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
    const response = await fetch(action, {
      method: "POST",
      body: new FormData(form, submitter),
      headers: { "X-Posted-By-Script": "yes" },
    });
    const next = response.headers.get("Location");
    if (next) return location.assign(next);
    if (!response.ok) {
      const page = parse(await response.text());
      refusal = (page.getElementById("refusal") ?? page.body).textContent;
    }
  } catch {
    refusal = byId("no-contact").textContent;
  }
  Object.assign(byId("refusal"), { textContent: refusal, hidden: !refusal });
  posting = false;
}

function showPreparation(milk) {
  for (const list of document.querySelectorAll(".preparation")) list.hidden = list.dataset.milk !== milk;
}

function attendDelivery(form) {
  const { supplier, milk, quantity_kg } = form.elements;
  const next = quantity_kg.placeholder ? form.querySelector(".primary") : quantity_kg; // with a scale
  let arming = Promise.resolve();
  let taken = byId("stage").dataset.taken;
  let shown = "";

  async function arm() {
    if (posting) return; // or the button would repeat the delivery that is being sent
    const response = await fetch(form.dataset.arm, { method: "POST", body: new FormData(form) });
    const who = parse(await response.text()).getElementById("who");
    if (who.outerHTML !== shown) byId("who").replaceWith(who);
    shown = who.outerHTML;
    showPreparation(milk.value || who.dataset.milk);
  }
  const update = () => (arming = arming.then(arm).catch(() => {}));

  form.addEventListener("input", update);
  form.addEventListener("click", ({ target }) => {
    const match = target.closest("#matches button");
    if (!match) return;
    supplier.value = match.value;
    update();
    next.focus();
  });
  attendWedge(supplier, next);
  addEventListener("pagehide", () => navigator.sendBeacon(form.dataset.arm));
  addEventListener("refreshed", () => {
    if (byId("state").dataset.busy) return;
    const before = taken;
    const { id } = byId("who").dataset;
    taken = byId("stage").dataset.taken;
    if (!id) return;
    // The unit's own button has taken this delivery.
    if (taken !== before && taken.endsWith(` ${id}`)) {
      supplier.defaultValue = "";
      form.reset();
      supplier.focus();
    }
    update(); // a stopped test or a restart has disarmed the button
  });
  update();
}

// This device's clock is offered until the inspector corrects it; it then runs on from there.
function attendTime(input) {
  let aheadMs = 0;
  input.addEventListener("input", () => (aheadMs = new Date(input.value) - Date.now() || aheadMs));
  const tick = () => {
    const now = new Date(Date.now() + aheadMs);
    const offset = -now.getTimezoneOffset();
    input.form.elements.offset_min.value = offset;
    if (document.activeElement !== input) input.value = new Date(+now + offset * 60000).toISOString().slice(0, 19);
  };
  tick();
  setInterval(tick, 1000);
}

addEventListener("submit", post);
addEventListener("click", (event) => event.target.closest("[data-print]") && print());
addEventListener("pageshow", (event) => event.persisted && location.reload());
if (byId("delivery")) attendDelivery(byId("delivery"));
else addEventListener("change", ({ target }) => target.name === "milk" && showPreparation(target.value));
document.querySelectorAll("[data-wedge]").forEach((input) => attendWedge(input, input.form.elements.product));
if (byId("keys")) attendKeys(byId("keys"));
document.querySelectorAll("[type=datetime-local]").forEach(attendTime);
if (location.hash === "#print") addEventListener("load", () => print());
follow();
