// Draws the hands of a result.

const DIGITS = [[0, 1, 2, 3, 4], [0, 5, 6, 7, 8], [9, 10, 11, 12], [13, 14, 15, 16], [0, 17, 18, 19, 20], [5, 9, 13, 17]];
const COLOURS = { ok: "#3ddba7", uncertain: "#ffc15e" };
const OTHER_HAND = "#c9d3cf";
const SIDE = 1280;

export function drawSkeleton(canvas, { hands, media, status }) {
  const scale = SIDE / Math.max(media.width, media.height, 1);
  Object.assign(canvas, { width: media.width * scale, height: media.height * scale });
  const context = Object.assign(canvas.getContext("2d"), { lineWidth: 7, lineCap: "round", lineJoin: "round" });
  hands.forEach((hand, number) => {
    const points = hand.landmarks.map(([x, y]) => [x * canvas.width, y * canvas.height]);
    context.strokeStyle = number ? OTHER_HAND : COLOURS[status];
    for (const joints of DIGITS) {
      context.beginPath();
      joints.forEach((joint) => context.lineTo(...points[joint]));
      context.stroke();
    }
    context.fillStyle = "#fff";
    for (const point of points) {
      context.beginPath();
      context.arc(...point, 7, 0, 2 * Math.PI);
      context.fill();
    }
  });
}

export function clearSkeleton(canvas) {
  canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
}
