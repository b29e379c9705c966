// Shows any member of a family. It repeats families/response.py, on what figures/sliders.py stored.
const family = JSON.parse(document.getElementById("family").textContent);
const holder = document.getElementById("sliders");
const COLOURS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

const combined = (amounts, rows, count) =>
  Array.from({ length: count }, (_, column) => rows.reduce((sum, row, at) => sum + amounts[at] * row[column], 0));

function kriged(kriging, unit, trend) {
  const own = unit.map((value, axis) => (kriging.linear.includes(axis + 1) ? 0 : value));
  const warped = own.map((value, axis) => Math.expm1(value * kriging.warp[axis]) / Math.expm1(kriging.warp[axis]));
  const place = combined(kriging.cubic ? own : warped, kriging.metric, unit.length);
  const factors = kriging.linear.map((column) => 2 * trend[column] - 1);
  const likeness = kriging.places.map((other, member) => {
    const square = other.reduce((sum, value, axis) => sum + (value - place[axis]) ** 2, 0);
    const coupling = factors.reduce((sum, factor, at) => sum + factor * kriging.factors[member][at], 1);
    return coupling * (kriging.cubic ? square ** 1.5 : -Math.expm1(kriging.power * Math.log1p(square)) / kriging.power);
  });
  const further = kriging.cubic ? [1, ...factors].flatMap((factor) => own.map((value) => factor * value)) : [];
  return combined([...likeness, ...trend, ...further], [...kriging.weights, ...kriging.slopes], kriging.slopes[0].length);
}

const valueOf = ({ low, high }, unit) => (low > 0 ? low * (high / low) ** unit : low + unit * (high - low));

function responded(response, unit) {
  const linear = [1, ...family.parameters.map((each, axis) => (valueOf(each, unit[axis]) - each.low) / (each.high - each.low))];
  const size = Math.exp(kriged(response.size, unit, [1, ...unit])[0]);
  const scale = response.scaled ? size : 1;
  const [mean] = kriged(response.mean, unit, response.scaled ? [1, ...linear.map((each) => each / scale)] : linear);
  const departures = combined(kriged(response.shape, unit, linear), response.shapes, response.count);
  return { size, values: departures.map((each) => scale * (mean + each)) };
}

function added(parent, name, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(name), properties));
}

const written = (value, digits) => (value && Math.abs(value) < 1e-3 ? value.toExponential(digits - 1) : value.toPrecision(digits));
const short = (value, digits = 4) => String(Number(value.toPrecision(digits)));

// To a thousandth of the span that it is an end of.
function tick(value, span) {
  const step = 10 ** (Math.floor(Math.log10(span || 1)) - 3);
  return short(Math.round(value / step) * step, 12);
}

function colour(share) {
  const at = Math.min(Math.max(share, 0), 0.9999) * (COLOURS.length - 1);
  const [from, to] = COLOURS.slice(Math.floor(at));
  return `rgb(${from.map((each, part) => Math.round(each + (at % 1) * (to[part] - each)))})`;
}

function draw(pen, unit) {
  const { values } = responded(family.field, unit);
  const places = family.places.map((each) => responded(each, unit).values);
  const shown = family.cells.flat().map((node) => values[node]);
  const [least, most] = [shown.reduce((a, b) => Math.min(a, b)), shown.reduce((a, b) => Math.max(a, b))];
  const flat = places.length === 1;
  const frame = flat ? [family.frame[0], [least, most > least ? most : least + 1]] : family.frame;
  const spans = frame.map(([low, high]) => high - low);
  const tall = family.toScale ? Math.min(Math.max(spans[1] / spans[0], 0.2), 3) : 0.66;
  const [width, height, left, top] = [Math.min(480, 360 / tall), Math.min(480 * tall, 360), 80, 30];
  const x = (node) => left + (width * (places[0][node] - frame[0][0])) / spans[0];
  const y = (node) => top + height * (1 - ((flat ? values : places[1])[node] - frame[1][0]) / spans[1]);
  pen.reset();
  pen.scale(2, 2);
  pen.font = "13px system-ui, sans-serif";
  pen.lineWidth = flat ? 2 : 0.6;
  for (const cell of family.cells) {
    const mean = cell.reduce((sum, node) => sum + values[node], 0) / cell.length;
    pen.fillStyle = pen.strokeStyle = flat ? "#0b5cad" : colour((mean - least) / (most - least || 1));
    pen.beginPath();
    cell.forEach((node) => pen.lineTo(x(node), y(node)));
    pen.closePath();
    pen.fill();
    pen.stroke();
  }
  for (let row = 0; !flat && row < height; row++) {
    pen.fillStyle = colour(1 - row / height);
    pen.fillRect(left + width + 16, top + row, 14, 1.5);
  }
  pen.fillStyle = pen.strokeStyle = "#1b1f24";
  pen.lineWidth = 0.7;
  pen.strokeRect(left, top, width, height);
  const write = (text, across, down, align) => Object.assign(pen, { textAlign: align }).fillText(text, across, down);
  write(family.title, left, top - 10, "left");
  [tick(frame[0][0], spans[0]), family.axes[0], tick(frame[0][1], spans[0])].forEach((text, at) => write(text, left + (at * width) / 2, top + height + 18, "center"));
  [tick(frame[1][1], spans[1]), family.axes[1] ?? "", tick(frame[1][0], spans[1])].forEach((text, at) => write(text, left - 6, top + 5 + (at * height) / 2, "right"));
  if (!flat) [most, least].forEach((value, at) => write(tick(value, most - least), left + width + 36, top + 5 + at * height, "left"));
}

const table = added(holder, "table");
const sliders = family.parameters.map((parameter) => {
  const row = added(table, "tr");
  added(row, "td", { textContent: parameter.name });
  const input = added(added(row, "td"), "input", { type: "range", min: 0, max: 1, step: "any", ariaLabel: parameter.name });
  input.value = parameter.drawn;
  input.addEventListener("input", show);
  return { parameter, input, label: added(row, "td") };
});
const outputs = family.outputs.map((output) => {
  const row = added(table, "tr", { className: "output" });
  added(row, "td", { textContent: output.name });
  return { output, label: added(row, "td", { colSpan: 2 }) };
});
const pen = family.field && added(holder, "canvas", { width: 1360, height: 840 }).getContext("2d");

function show() {
  const unit = sliders.map(({ input }) => Number(input.value));
  sliders.forEach(({ parameter, label }, axis) => (label.textContent = short(valueOf(parameter, unit[axis]))));
  for (const { output, label } of outputs) {
    const { size, values: [value] } = responded(output, unit);
    const error = output.error === null ? null : output.error * size;
    const digits = error ? Math.floor(Math.log10(Math.abs(value) || error)) - Math.floor(Math.log10(error)) + 2 : 6;
    const doubt = error === null ? " (no credible ±)" : ` ± ${error.toPrecision(2)}`;
    label.textContent = written(value, Math.min(Math.max(digits, 2), 7)) + doubt;
  }
  if (pen) draw(pen, unit);
}

show();
