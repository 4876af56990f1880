// Streams the camera to a model, and reconnects when the server restarts or is busy.

import { Refusal } from "./server.js";

const FRAME_MS = 1000 / 30;
const RECONNECT_MS = 2000;
const FINAL_CLOSE_CODES = [4401, 4403, 4404, 4422];

export class Live {
  #socket;
  #timer;
  // Each connection's text starts empty, so what the earlier ones spelled is kept here.
  #earlierText = "";
  #text = "";
  #clearing = false;

  constructor({ connect, camera, onResult, onTrouble, onRefusal }) {
    Object.assign(this, { connect, camera, onResult, onTrouble, onRefusal });
    this.#open();
  }

  clear() {
    this.#earlierText = this.#text = "";
    this.#clearing = true;
  }

  stop() {
    clearTimeout(this.#timer);
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  // The server read nothing for seconds between two connections, and a pause that long ends a word.
  #wholeText() {
    return [this.#earlierText, this.#text].filter(Boolean).join(" ");
  }

  #open() {
    const socket = (this.#socket = this.connect());
    let sentAt = 0;
    let problem;
    const send = async () => {
      sentAt = performance.now();
      const frame = await this.camera.frame();
      if (socket.readyState !== WebSocket.OPEN) return;
      if (!frame) return void (this.#timer = setTimeout(send, FRAME_MS));
      if (this.#clearing) socket.send(JSON.stringify({ type: "reset" }));
      this.#clearing = false;
      socket.send(frame);
    };
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      problem = message.error;
      this.onTrouble(problem?.detail ?? "");
      if (message.type === "result") {
        if (!this.#clearing) this.#text = message.text;
        this.onResult({ ...message, text: this.#wholeText() });
      }
      // One frame at a time, so a slow link lowers the rate and not the freshness.
      this.#timer = setTimeout(send, sentAt + FRAME_MS - performance.now());
    };
    socket.onclose = ({ code }) => {
      clearTimeout(this.#timer);
      if (problem && FINAL_CLOSE_CODES.includes(code)) return this.onRefusal(new Refusal(problem));
      this.#earlierText = this.#wholeText();
      this.#text = "";
      this.onTrouble(`${problem?.detail ?? "The connection was lost."} Reconnecting…`);
      this.#timer = setTimeout(() => this.#open(), RECONNECT_MS);
    };
  }
}
