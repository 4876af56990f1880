// Shows models and results. Whatever comes from the server is set as text, never as markup.

import { clearSkeleton, drawSkeleton } from "./skeleton.js";

const STATUSES = { ok: "Sure", uncertain: "Not sure", no_hand: "No hand in view" };
const HINTS = {
  hand_too_small: "Move your hand closer.",
  hand_cut_off: "Keep your whole hand in view.",
  too_dark: "Find more light.",
  too_bright: "The picture is washed out. Turn away from the light.",
  several_signs: "Another hand in view makes a different sign.",
  few_frames_with_hands: "Keep your hands in view for the whole sign.",
};
const ADVICE = {
  image: "Hold each letter for a moment. Lower your hand for a space.",
  clip: "Make one sign, then lower your hands or hold them still.",
};
// So that a screen reader picks a voice that can say them.
const LANGUAGES = { ar: /\p{Script=Arabic}/u, bn: /\p{Script=Bengali}/u };

export const byId = (id) => document.getElementById(id);

export function showModel(model) {
  const language = languageOf(model.labels.join(""));
  for (const id of ["label", "text", "labels"]) byId(id).lang = language;
  byId("labels").dir = language === "ar" ? "rtl" : "ltr";
  byId("labels").replaceChildren(...model.labels.map((label) => element("li", label)));
  byId("advice").textContent = ADVICE[model.kind];
  clearResult();
}

export function clearResult(status = "Waiting") {
  showVerdict("none", "–", status, []);
  for (const id of ["text", "hints", "latency"]) byId(id).replaceChildren();
  clearSkeleton(byId("skeleton"));
}

/** A model of movement has predictions only as a sign ends, so while `awaitingSign` the last ones stay up. */
export function showResult(result, awaitingSign = false) {
  const { status, label, predictions } = result;
  if (!awaitingSign) showVerdict(status, label ?? (predictions.length ? "?" : "–"), STATUSES[status], predictions);
  drawSkeleton(byId("skeleton"), result);
  setText("text", result.text ?? "");
  setText("hints", result.hints.map((hint) => HINTS[hint]).join(" "));
  byId("latency").replaceChildren(
    ...Object.entries(result.latency_ms).map(([stage, milliseconds]) =>
      element("div", element("dt", stage), element("dd", `${milliseconds.toFixed(milliseconds < 100 ? 1 : 0)} ms`)),
    ),
  );
}

export function announce({ segment, text, label, status }) {
  const said = segment?.label ?? (text || label || STATUSES[status]);
  // A new node each time, or a doubled letter would be announced once.
  byId("announcement").replaceChildren(Object.assign(element("span", said), { lang: languageOf(said) }));
}

export function showProblem(text) {
  setText("problem", text);
}

function showVerdict(status, label, words, predictions) {
  byId("verdict").dataset.status = status;
  setText("label", label);
  byId("label").classList.toggle("long", label.length > 3);
  setText("status", words);
  byId("bars").replaceChildren(...predictions.map(bar));
  for (const item of byId("labels").children) item.classList.toggle("current", status === "ok" && item.textContent === label);
}

function bar({ label, probability }) {
  const percent = `${Math.round(100 * probability)}%`;
  const filled = Object.assign(element("div"), { className: "bar" });
  filled.style.setProperty("--share", percent);
  return element("li", element("bdi", label), filled, element("span", percent));
}

// Only on a change, since a live region speaks whenever it is written to.
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function languageOf(text) {
  return Object.keys(LANGUAGES).find((language) => LANGUAGES[language].test(text)) ?? "en";
}
