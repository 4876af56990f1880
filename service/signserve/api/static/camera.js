// The camera: its preview, single frames, and recordings.

const LONGEST_SIDE = 640;
const TROUBLES = {
  NotAllowedError: "The camera was refused. Allow it in the browser's settings for this site, or choose a file.",
  NotFoundError: "No camera was found. Choose a file instead.",
  NotReadableError: "The camera is in use by another program. Close that, and try again.",
};

export class Camera {
  #video;
  #canvas = document.createElement("canvas");

  constructor(video) {
    this.#video = video;
  }

  get isOn() {
    return Boolean(this.#video.srcObject);
  }

  async start(onEnded) {
    if (!isSecureContext) {
      throw new Error("Browsers allow the camera only on HTTPS or localhost. Open this page that way, or choose a file.");
    }
    const wish = { video: { facingMode: "user", width: 640, height: 480 } };
    const stream = await navigator.mediaDevices.getUserMedia(wish).catch((error) => {
      throw new Error(TROUBLES[error.name] ?? `The camera could not be started: ${error.message}`);
    });
    // A second press may have started one while this was being allowed.
    this.stop();
    stream.getVideoTracks()[0].onended = onEnded;
    this.#video.srcObject = stream;
    await this.#video.play();
  }

  stop() {
    this.#video.srcObject?.getTracks().forEach((track) => track.stop());
    this.#video.srcObject = null;
  }

  /** The present picture as a JPEG, or null if there is none yet. */
  frame() {
    const { videoWidth, videoHeight } = this.#video;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(videoWidth, videoHeight));
    const canvas = Object.assign(this.#canvas, { width: videoWidth * scale, height: videoHeight * scale });
    canvas.getContext("2d").drawImage(this.#video, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
  }

  /** Returns a function that ends the recording early. */
  record(seconds, onClip) {
    const recorder = new MediaRecorder(this.#video.srcObject);
    const timer = setTimeout(() => recorder.stop(), seconds * 1000);
    recorder.ondataavailable = ({ data }) => {
      clearTimeout(timer);
      onClip(data);
    };
    recorder.start();
    return () => recorder.stop();
  }
}
