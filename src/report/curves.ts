import type { Curve } from './model.ts';

export type Resource = 'cpuCores' | 'memoryBytes';

export function endOf(curve: Curve): number {
  return curve.startSeconds + curve.stepSeconds * curve.cpuCores.length;
}

export function evenEdges(fromSeconds: number, toSeconds: number, slots: number): number[] {
  return Array.from({ length: slots + 1 }, (_, slot) => fromSeconds + ((toSeconds - fromSeconds) * slot) / slots);
}

/** The slot that holds `seconds`, or the nearest one. */
export function slotAt(edges: readonly number[], seconds: number): number {
  let [low, high] = [0, edges.length - 2];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (edges[middle]! <= seconds) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** A curve's mean in each slot that it touches, from slot `first` on. Means keep areas, so stacks of them stay true. */
export function meansOver(
  edges: readonly number[],
  curve: Curve,
  resource: Resource,
): { first: number; means: number[] } {
  const { startSeconds, stepSeconds, [resource]: samples } = curve;
  const first = slotAt(edges, startSeconds);
  const endSeconds = startSeconds + stepSeconds * samples.length;
  const means: number[] = [];
  if (startSeconds >= edges.at(-1)!) return { first, means };
  for (let slot = first; slot < edges.length - 1 && edges[slot]! < endSeconds; slot++) {
    const from = (edges[slot]! - startSeconds) / stepSeconds;
    const to = (edges[slot + 1]! - startSeconds) / stepSeconds;
    let area = 0;
    for (let index = Math.max(0, Math.floor(from)); index < Math.min(to, samples.length); index++)
      area += samples[index]! * (Math.min(to, index + 1) - Math.max(from, index));
    means.push(area / (to - from));
  }
  return { first, means };
}

/** The sum of the curves in each slot. */
export function totalOver(edges: readonly number[], curves: readonly Curve[], resource: Resource): number[] {
  const totals = edges.slice(1).map(() => 0);
  for (const curve of curves) {
    const { first, means } = meansOver(edges, curve, resource);
    means.forEach((mean, index) => (totals[first + index]! += mean));
  }
  return totals;
}

/** The curves' own steps within the span where there are at most `slots` of them, and even slots otherwise. */
export function edgesFor(curves: readonly Curve[], [from, to]: readonly [number, number], slots: number): number[] {
  const edges = new Set([from, to]);
  for (const { startSeconds, stepSeconds, cpuCores } of curves) {
    for (let step = Math.max(0, Math.ceil((from - startSeconds) / stepSeconds)); step <= cpuCores.length; step++) {
      const edge = Math.round((startSeconds + step * stepSeconds) * 1000) / 1000;
      if (edge >= to) break;
      if (edge > from) edges.add(edge);
      if (edges.size > slots + 1) return evenEdges(from, to, slots);
    }
  }
  return [...edges].sort((a, b) => a - b);
}
