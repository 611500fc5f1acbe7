"use strict";
// A model's view, map and table. Its axes are right, ahead and up, and its size is about 1.
const view = { yaw: 0.35, pitch: 0.5, zoom: 1 };
const currentModel = () => models[byId("model").value];

function sharpPen(canvas, clears = true) {
  if (!canvas.size) {
    canvas.size = [canvas.width, canvas.height];
    canvas.style.width = `${canvas.width}px`;
    [canvas.width, canvas.height] = canvas.size.map((side) => side * devicePixelRatio);
  }
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  if (clears) pen.clearRect(0, 0, ...canvas.size);
  pen.font = "13px system-ui";
  return [pen, ...canvas.size];
}

function stroke(pen, colour, points) {
  pen.strokeStyle = pen.fillStyle = colour;
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function drawModel(canvas, { yaw, pitch, zoom }) {
  const [pen, width, height] = sharpPen(canvas), model = currentModel();
  const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  const turn = ([x, y, z]) => [cy * x + sy * y, -cp * z - sp * (cy * y - sy * x)];
  const scale = 0.56 * height * zoom;
  const project = (point) => turn(point).map((value, axis) => [width, height][axis] / 2 + scale * value);
  model.points.forEach((point, index) => {
    pen.fillStyle = model.colours[index];
    pen.fillRect(...project(point), 2, 2);
  });
  for (const { photo, corners } of model.cameras) {
    const outline = [0, 1, 2, 0, 3, 4, 0, 2, 3, 4, 1].map((corner) => project(corners[corner]));
    const isChosen = chosen().includes(photo);
    // From above, and in a large model, frusta would hide the ground.
    if (isChosen || (canvas.id !== "map" && model.cameras.length <= 40)) stroke(pen, isChosen ? "#ffd33d" : "#ff6a5e", outline);
    pen.fillStyle = isChosen ? "#ffd33d" : "#ff6a5e";
    pen.fillRect(outline[0][0] - 2, outline[0][1] - 2, 4, 4);
    if (canvas.id === "map" && model.cameras.length <= 40) {
      pen.fillStyle = "#fff";
      pen.fillText(photo + 1, outline[0][0] + 4, outline[0][1] - 4);
    }
  }
  (model.crs ? ["east", "north", "up"] : ["right", "ahead", "up"]).forEach((name, axis) => {
    const [x, y] = turn([0, 1, 2].map((other) => (other === axis ? 40 : 0)));
    if (Math.hypot(x, y) < 4) return;
    stroke(pen, ["#ff9d8a", "#7ee787", "#79c0ff"][axis], [[80, height - 60], [80 + x, height - 60 + y]]);
    pen.fillText(name, 70 + 1.35 * x, height - 56 + 1.3 * y);
  });
  const perPixel = model.size / scale, decade = 10 ** Math.floor(Math.log10(150 * perPixel));
  const length = decade * [5, 2, 1].find((step) => step * decade <= 150 * perPixel), left = width - 30 - length / perPixel;
  stroke(pen, "#fff", [[left, height - 30], [left, height - 24], [width - 30, height - 24], [width - 30, height - 30]]);
  pen.fillText(`${Number(length.toPrecision(1))} ${model.crs ? "m" : "units"}`, left + 4, height - 32);
}

function drawScene() {
  drawModel(byId("scene"), view);
  drawModel(byId("map"), { yaw: 0, pitch: Math.PI / 2, zoom: 1 });
}

function fillTable(column = 0, way = 1) {
  const rows = currentModel().cameras.map((one) => [one.photo, one.points, one.error, one.focal, partners[one.photo].size]);
  rows.sort((p, q) => way * (p[column] - q[column]));
  byId("table").tBodies[0].replaceChildren(...rows.map(([photo, ...figures]) => {
    const row = document.createElement("tr");
    for (const text of [`${photo + 1}. ${photos[photo].name}`, ...figures]) row.insertCell().textContent = text;
    return row;
  }));
  byId("table").querySelectorAll("th").forEach((title, index) => {
    title.ariaSort = index !== column ? null : way > 0 ? "ascending" : "descending";
    title.onclick = () => fillTable(index, index === column ? -way : 1);
  });
}

function showModel() {
  const { crs, gps_rms } = currentModel();
  const gps = gps_rms === null ? "" : ` The cameras lie ${gps_rms.toFixed(2)} m RMS from their GPS.`;
  byId("frame").textContent = crs ? `In metres; the map files are in ${crs}.${gps}` : "Without GPS or control points, the scale is arbitrary.";
  fillTable();
}

function setUpScene() {
  const canvas = byId("scene");
  byId("model").onchange = () => {
    showModel();
    drawScene();
  };
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    view.yaw -= event.movementX / 150;
    view.pitch += event.movementY / 150;
    drawModel(canvas, view);
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    view.zoom *= Math.exp(-event.deltaY / 600);
    drawModel(canvas, view);
  };
  showModel();
}

