export type Point = [x: number, y: number];

export function svg(width: number, height: number, shapes: string): string {
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">${shapes}</svg>\n`;
}

export function times(count: number, draw: (index: number) => string): string {
  return Array.from({ length: count }, (_, index) => draw(index)).join('');
}

/** Blends two #rrggbb colours: `share` 0 gives the first, 1 the second. */
export function mix(from: string, to: string, share: number): string {
  const channel = (colour: string, index: number): number =>
    Number.parseInt(colour.slice(1 + index * 2, 3 + index * 2), 16);
  const blend = (index: number): number => Math.round(channel(from, index) * (1 - share) + channel(to, index) * share);
  return `#${times(3, (index) => blend(index).toString(16).padStart(2, '0'))}`;
}

/** Path data for a smooth closed curve that passes near the points. */
export function smoothLoop(points: readonly Point[]): string {
  const at = (index: number): Point => points[index % points.length] as Point;
  const midway = (index: number): string =>
    `${((at(index)[0] + at(index + 1)[0]) / 2).toFixed(1)} ${((at(index)[1] + at(index + 1)[1]) / 2).toFixed(1)}`;
  const curve = (index: number): string => `Q${at(index)[0].toFixed(1)} ${at(index)[1].toFixed(1)} ${midway(index)}`;
  return `M${midway(0)}${times(points.length, (index) => curve(index + 1))}Z`;
}
