/** Squarified layout: each item with a `box` inside the given one, its area in proportion to `weight`. */
export function squarify(items, { x, y, width, height }) {
  const queue = items.toSorted((a, b) => b.weight - a.weight);
  const areaPerWeight = (width * height) / queue.reduce((total, item) => total + item.weight, 0);
  const placed = [];
  while (queue.length && width > 0 && height > 0) {
    const side = Math.min(width, height);
    const depthOf = (strip) => (strip.reduce((total, item) => total + item.weight, 0) * areaPerWeight) / side;
    const worstShape = (strip) => {
      const depth = depthOf(strip);
      const ratios = [strip[0], strip.at(-1)].map((item) => (item.weight * areaPerWeight) / depth ** 2);
      return Math.max(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
    };
    const strip = [queue.shift()];
    while (queue.length && worstShape([...strip, queue[0]]) <= worstShape(strip)) strip.push(queue.shift());
    const depth = depthOf(strip);
    const upright = width >= height;
    let offset = 0;
    for (const item of strip) {
      const length = (item.weight * areaPerWeight) / depth;
      const box = upright
        ? { x, y: y + offset, width: depth, height: length }
        : { x: x + offset, y, width: length, height: depth };
      placed.push({ ...item, box });
      offset += length;
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return placed;
}
