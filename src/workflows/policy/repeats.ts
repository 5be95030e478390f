import { hash } from '../../text';

/** The calls since the world last changed, oldest first. */
export type Repeats = { call: string; result: string; count: number; warnedAt?: number }[];

const REMEMBERED = 200;

/** A call that has given one result `limit` times is refused. Coming back to it in a later step is a loop. */
export function judgeRepeat(repeats: Repeats, call: string, limit: number, step: number): 'run' | 'warn' | 'loop' {
  const seen = repeats.find((each) => each.call === call);
  if (!seen || seen.count < limit) return 'run';
  return (seen.warnedAt ?? step) < step ? 'loop' : 'warn';
}

/** Whether other calls came after this one, and its result is none of those that the model can still see. */
export function isForgotten(repeats: Repeats, call: string, visible: string[]): boolean {
  const seen = repeats.slice(0, -1).find((each) => each.call === call);
  return seen !== undefined && !visible.some((content) => hash(content) === seen.result);
}

export const afterWarning = (repeats: Repeats, call: string, step: number): Repeats =>
  repeats.map((each) => (each.call === call ? { warnedAt: step, ...each } : each));

export function afterResult(repeats: Repeats, call: string, content: string): Repeats {
  const result = hash(content);
  const count = repeats.find((each) => each.call === call && each.result === result)?.count ?? 0;
  return [...repeats.filter((each) => each.call !== call), { call, result, count: count + 1 }].slice(-REMEMBERED);
}

/** Every other call may give something new now. */
export const afterChange = (repeats: Repeats, call: string): Repeats => repeats.filter((each) => each.call === call);
