const byId = (id) => document.getElementById(id);
const { photos, groups, links, models } = JSON.parse(byId("data").textContent);
const order = groups.flat();
const partners = photos.map(() => new Map());
for (const link of links) {
  partners[link.a].set(link.b, link);
  partners[link.b].set(link.a, link);
}
const chosen = () => [Number(byId("first").value), Number(byId("second").value)];

function thumbnail(index) {
  const image = new Image();
  image.alt = "";
  image.src = "data:image/jpeg;base64," + photos[index].jpeg;
  return image;
}

function choose(first, second) {
  const ranked = [...partners[first]].sort((p, q) => q[1].count - p[1].count);
  byId("first").value = first;
  byId("second").replaceChildren(...ranked.map(([i, link]) => new Option(`${photos[i].name} (${link.count})`, i)));
  byId("second").value = second ?? ranked[0][0];
  drawPair();
  if (models.length) drawScene();
}

async function drawPair() {
  const pair = chosen(), link = partners[pair[0]].get(pair[1]);
  const canvas = byId("pair"), [pen, width, height] = sharpPen(canvas, false);
  const images = link.lines.length ? pair.map(thumbnail) : [];
  await Promise.all(images.map((image) => image.decode()));
  if (String(pair) !== String(chosen())) return;
  const drawn = images.length ? `${link.lines.length} drawn` : "none drawn, to keep this file small";
  byId("caption").textContent = `${photos[pair[0]].name} and ${photos[pair[1]].name}: ${link.count} matches, ${drawn}.`;
  pen.clearRect(0, 0, width, height);
  const boxes = images.map((image, side) => {
    const zoom = Math.min(490 / image.width, height / image.height);
    const box = [side ? 500 : 490 - zoom * image.width, 0, zoom * image.width, zoom * image.height];
    pen.drawImage(image, ...box);
    return box;
  });
  if (pair[0] !== link.a) boxes.reverse();
  link.lines.forEach((line, index) => {
    const ends = boxes.map(([x, y, w, h], side) => [x + (w * line[2 * side]) / 1000, y + (h * line[2 * side + 1]) / 1000]);
    pen.strokeStyle = pen.fillStyle = `hsl(${index * 47} 95% 55%)`;
    pen.beginPath();
    for (const [x, y] of ends) {
      pen.lineTo(x, y);
      pen.fillRect(x - 2, y - 2, 4, 4);
    }
    pen.stroke();
  });
}

function setUpMatrix() {
  const canvas = byId("matrix"), pen = canvas.getContext("2d"), cell = canvas.width / order.length;
  const place = new Map(order.map((photo, index) => [photo, index * cell]));
  for (const { a, b, count } of links) {
    pen.fillStyle = `hsl(215 75% ${Math.max(18, 115 - 28 * Math.log10(count))}%)`;
    for (const [x, y] of [[a, b], [b, a]]) pen.fillRect(place.get(x), place.get(y), Math.ceil(cell), Math.ceil(cell));
  }
  const under = (event) => [event.offsetY, event.offsetX].map(
    (offset) => order[Math.max(0, Math.min(order.length - 1, Math.floor((offset / canvas.clientWidth) * order.length)))]);
  canvas.onmousemove = (event) => {
    const [a, b] = under(event);
    canvas.title = `${photos[a].name} and ${photos[b].name}: ${partners[a].get(b)?.count ?? "no"} matches`;
  };
  canvas.onclick = (event) => {
    const [a, b] = under(event);
    if (partners[a].has(b)) show(a, b);
  };
}

function show(first, second) {
  choose(first, second);
  byId("first").scrollIntoView();
}

function fillGroup(details) {
  details.querySelector(".photos").replaceChildren(...groups[details.dataset.group].map((index) => {
    const button = document.createElement("button");
    button.append(photos[index].jpeg ? thumbnail(index) : "", photos[index].name);
    button.onclick = () => show(index);
    return button;
  }));
}

for (const index of order) byId("first").add(new Option(photos[index].name, index));
byId("first").onchange = () => choose(chosen()[0]);
byId("second").onchange = () => choose(...chosen());
for (const details of document.querySelectorAll("details")) {
  details.ontoggle = () => fillGroup(details);
  if (details.open) fillGroup(details); // its first toggle may have come before this script
}
setUpMatrix();
if (models.length) setUpScene();
choose(order[0]);
