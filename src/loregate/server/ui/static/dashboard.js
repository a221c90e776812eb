"use strict";

const main = document.querySelector("main");

function showProblem(form, message) {
  const note = Object.assign(document.createElement("p"), { className: "note bad", role: "alert", textContent: message });
  const buttons = form.querySelector(":scope > .end");
  if (buttons) buttons.before(note);
  else form.append(note);
  note.scrollIntoView({ block: "center" });
}

// A form is sent from here so that a refusal leaves what was typed in place.
async function send(form, button) {
  const body = new URLSearchParams(new FormData(form));
  const response = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action"), { method: "POST", body });
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) {
    return showProblem(form, page.querySelector("[role=alert]")?.textContent ?? `The gateway answered ${response.status}.`);
  }
  main.replaceChildren(...page.querySelector("main").childNodes);
  (main.querySelector("[autofocus]") ?? main).focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-inline]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector("[role=alert]")?.remove();
  await send(form, event.submitter).catch(() => showProblem(form, "The gateway cannot be reached."));
  form.ariaBusy = null;
});

function markDraft(form) {
  const changed = (field) => (field.matches("textarea") ? field.value !== field.defaultValue : field.checked !== field.defaultChecked);
  form.classList.toggle("changed", [...form.elements].some(changed));
}

function narrow(search) {
  for (const label of search.nextElementSibling.children) {
    label.hidden = !label.textContent.toLowerCase().includes(search.value.toLowerCase());
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-narrows]")) narrow(target);
  if (target.form?.matches(".draft")) markDraft(target.form);
});

document.addEventListener("reset", ({ target: form }) => {
  form.classList.remove("changed");
  form.querySelector("[role=alert]")?.remove();
  for (const label of form.querySelectorAll("label[hidden]")) label.hidden = false;
});

document.addEventListener("click", ({ target }) => {
  const { opens, closes, fills, copies } = target.dataset;
  if (opens) document.getElementById(opens).showModal();
  if (closes !== undefined) target.closest("dialog").close();
  if (fills) {
    document.getElementById(fills).value = target.value;
    markDraft(target.form);
  }
  if (copies !== undefined) {
    // The newer clipboard API is missing over plain HTTP, which is how a private network often reaches a gateway.
    getSelection().selectAllChildren(target.previousElementSibling);
    target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => (target.textContent = "Copy"), 2000);
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[name=q]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

// A reload or a bookmark should not say "Deleted." again.
const address = new URL(location);
address.searchParams.delete("done");
history.replaceState(null, "", address);
