/** When each model last failed, by its position. */
export type Outages = Record<number, number>;

const COOLDOWN_MS = 300_000;

/** The order in which to try `count` models. One that has just failed goes to the back. */
export function modelOrder(count: number, outages: Outages, now: number): number[] {
  const all = Array.from({ length: count }, (_, index) => index);
  const isDown = (index: number) => now - (outages[index] ?? -Infinity) < COOLDOWN_MS;
  return [...all.filter((index) => !isDown(index)), ...all.filter(isDown)];
}
