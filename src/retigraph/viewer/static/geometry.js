// Plane geometry. A point is [x, y], and an angle is in radians.

export const FULL_TURN = 2 * Math.PI;
const SEPARATION_PASS_COUNT = 50;

export const computeDistance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
export const computeAngle = ([x1, y1], [x2, y2]) => Math.atan2(y2 - y1, x2 - x1);
export const addVectors = ([x1, y1], [x2, y2]) => [x1 + x2, y1 + y2];
export const subtractVectors = ([x1, y1], [x2, y2]) => [x1 - x2, y1 - y2];
export const scaleVector = ([x, y], factor) => [x * factor, y * factor];

export const offsetPoint = ([x, y], angle, distance) => [
  x + distance * Math.cos(angle),
  y + distance * Math.sin(angle),
];

export function computeArea(polygon) {
  const crossProducts = polygon.map(([x, y], index) => polygon.at(index - 1)[0] * y - polygon.at(index - 1)[1] * x);
  return Math.abs(crossProducts.reduce((sum, product) => sum + product, 0)) / 2;
}

/** Return `angles`, each moved until neighbours on the circle are at least `minGap` apart. */
export function separateAngles(angles, minGap) {
  const separated = [...angles];
  const order = [...angles.keys()].sort((first, second) => angles[first] - angles[second]);
  const gap = Math.min(minGap, FULL_TURN / angles.length);
  for (let pass = 0; pass < SEPARATION_PASS_COUNT; pass++) {
    for (const [rank, index] of order.entries()) {
      const isLast = rank === order.length - 1;
      const nextIndex = order[isLast ? 0 : rank + 1];
      const overlap = Math.max(0, gap - (separated[nextIndex] + (isLast ? FULL_TURN : 0) - separated[index]));
      separated[index] -= overlap / 2;
      separated[nextIndex] += overlap / 2;
    }
  }
  return separated;
}
