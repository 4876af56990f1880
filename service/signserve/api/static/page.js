// Connects the page's controls to the camera and the server.

import { Camera } from "./camera.js";
import { Live } from "./live.js";
import { Server } from "./server.js";
import { clearSkeleton } from "./skeleton.js";
import { announce, byId, clearResult, showModel, showProblem, showResult } from "./view.js";

const FIRST_MODEL = "asl-alphabet";
const LONGEST_RECORDING_S = 15;

const server = new Server();
const camera = new Camera(byId("live"));
let models = [];
let file, fileAddress, live, upload, endRecording;

const chosenModel = () => models.find((model) => model.name === byId("model").value);

async function loadModels() {
  const before = byId("model").value || FIRST_MODEL;
  models = await server.models();
  byId("model").replaceChildren(...models.map(({ name }) => new Option(name, name, false, name === before)));
  byId("key-form").hidden = true;
  await useModel();
}

async function useModel() {
  showModel(chosenModel());
  if (camera.isOn) goLive();
  else if (file) await readFile();
}

async function startCamera() {
  await camera.start(stopCamera);
  upload?.abort();
  file = null;
  showCamera();
  await (models.length ? useModel() : loadModels());
}

function stopCamera() {
  live?.stop();
  camera.stop();
  showCamera();
  clearSkeleton(byId("skeleton"));
}

function showCamera() {
  byId("stage").dataset.showing = camera.isOn ? "live" : "nothing";
  byId("hints").replaceChildren();
  byId("camera").textContent = camera.isOn ? "Stop camera" : "Start camera";
  byId("record").hidden = !camera.isOn;
}

function goLive() {
  const { name, kind } = chosenModel();
  live?.stop();
  live = new Live({
    connect: () => server.stream(name),
    camera,
    onResult(result) {
      showResult(result, kind === "clip" && !result.predictions.length);
      if (result.segment) announce(result);
    },
    onTrouble: showProblem,
    onRefusal: fail,
  });
}

function toggleRecording() {
  if (endRecording) return endRecording();
  endRecording = camera.record(LONGEST_RECORDING_S, (clip) => {
    endRecording = null;
    showRecording();
    // A recording also ends when the camera is stopped, and then it is not wanted.
    if (!camera.isOn) return;
    byId("camera").focus();
    attempt(openFile)(clip);
  });
  showRecording();
}

function showRecording() {
  byId("record").textContent = endRecording ? "Stop and read" : "Record a clip";
  byId("record").dataset.recording = Boolean(endRecording);
}

async function openFile(chosen) {
  if (!chosen) return;
  stopCamera();
  file = chosen;
  URL.revokeObjectURL(fileAddress);
  const kind = file.type.startsWith("video/") ? "clip" : "photo";
  byId(kind).src = fileAddress = URL.createObjectURL(file);
  byId("stage").dataset.showing = kind;
  await (models.length ? readFile() : loadModels());
}

async function readFile() {
  upload?.abort();
  upload = new AbortController();
  clearResult("Reading…");
  const result = await server.predict(chosenModel().name, file, upload.signal);
  byId("clip").pause();
  byId("clip").currentTime = result.media.time_s ?? 0;
  showResult(result);
  announce(result);
}

function fail(error) {
  if (error.name === "AbortError") return;
  clearResult();
  if (error.status !== 401) return showProblem(error.message);
  showProblem(server.key ? "The server does not know that key." : "");
  byId("key-form").hidden = false;
  byId("key").focus();
}

function attempt(action) {
  return async (...given) => {
    showProblem("");
    try {
      await action(...given);
    } catch (error) {
      fail(error);
    }
  };
}

byId("model").onchange = attempt(useModel);
byId("camera").onclick = attempt(() => (camera.isOn ? stopCamera() : startCamera()));
byId("record").onclick = attempt(toggleRecording);
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = attempt(({ target }) => {
  const [chosen] = target.files;
  // So that choosing the same file again is a change too.
  target.value = "";
  return openFile(chosen);
});
byId("clip").onplay = () => clearSkeleton(byId("skeleton"));
byId("clear").onclick = () => {
  live?.clear();
  byId("text").replaceChildren();
};
byId("key-form").onsubmit = attempt((event) => {
  event.preventDefault();
  server.key = byId("key").value.trim();
  return loadModels();
});
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = attempt((event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  return openFile(event.dataTransfer.files[0]);
});

attempt(loadModels)();
