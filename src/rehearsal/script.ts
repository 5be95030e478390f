/** The calls of a recording and of its sub-agents, and which of them answers a call of today's agent. */
import type { Tool } from '../agent/tool';
import type { Json } from '../protocol';
import { canonical } from '../text';
import type { Writes } from './played';
import type { RecordedCall, Recording } from './recording';
import { isSameAction } from './same-action';

/** A recorded call, and where it stood. */
export interface Line {
  call: RecordedCall;
  recording: Recording;
  /** The names of the tools that lead to its sub-agent. Agents can be renamed, and two can have tools of one name. */
  place: string;
  step: number;
  position: number;
}

export const placeWithin = (place: string, tool: string): string => `${place}/${tool}`;

const linesOf = (recording: Recording, place = ''): Line[] =>
  recording.steps.flatMap(({ calls }, step) =>
    calls.flatMap((call, position) => [
      { call, recording, place, step, position },
      ...(call.subAgent ? linesOf(call.subAgent, placeWithin(place, call.tool)) : []),
    ]),
  );

const isSideEffect = ({ effect }: RecordedCall): boolean => effect !== undefined && effect !== 'read';

/** Whether the call reached its tool. */
export const wasAttempted = ({ outcome, via }: RecordedCall): boolean =>
  outcome !== 'not_run' && outcome !== 'open' && (via === undefined || via === 'reconcile');

export const mayHaveActed = (call: RecordedCall): boolean =>
  isSideEffect(call) && wasAttempted(call) && call.outcome !== 'failed';

export function writesIn(recordings: readonly Recording[], known?: Writes): Writes {
  const calls = recordings.flatMap((each) => linesOf(each).map(({ call }) => call)).filter(isSideEffect);
  const names = (some: RecordedCall[], more: Iterable<string> = []) =>
    new Set([...more, ...some.map(({ tool }) => tool)]);
  const answered = calls.filter(({ via, outcome }) => via === 'middleware' && outcome === 'done');
  return { tools: names(calls, known?.tools), byMiddleware: names(answered, known?.byMiddleware) };
}

const valuesIn = (value: unknown): unknown[] =>
  typeof value === 'object' && value !== null ? Object.values(value).flatMap(valuesIn) : [value];

/** A write is taken to bear on a read that names one of its values, or that names nothing. */
function bearsOn(write: RecordedCall, read: RecordedCall): boolean {
  const named = valuesIn(read.args);
  return named.length === 0 || valuesIn(write.args).some((value) => named.includes(value));
}

export class Script {
  readonly lines: Line[];
  private readonly writes: Line[];
  /** Those that stand for a call of today's agent. */
  private readonly paired = new Set<Line>();
  /** Those whose result has been given. */
  private readonly used = new Set<Line>();

  constructor(recording: Recording) {
    this.lines = linesOf(recording);
    this.writes = this.lines.filter(({ call }) => mayHaveActed(call));
  }

  get unmatched(): RecordedCall[] {
    return this.writes.filter((line) => !this.used.has(line)).map(({ call }) => call);
  }

  before(line: Line): RecordedCall[] {
    return this.lines.slice(0, this.lines.indexOf(line)).map(({ call }) => call);
  }

  /** Whether all side effects that `recording` had before this step have come again. */
  hasReached(recording: Recording, step: number): boolean {
    return this.writes.every((line) => line.recording !== recording || line.step >= step || this.used.has(line));
  }

  /** The calls with these arguments, before or after a person's edit. */
  like(place: string, tool: Tool, args: Json): Line[] {
    return this.of(place, tool).filter(({ call }) =>
      [call.args, call.askedArgs].some((each) => each !== undefined && isSameAction(tool, each, args)),
    );
  }

  /** The recorded call that a new one stands for. A task or a question is seldom worded the same twice. */
  pair(place: string, tool: Tool, args: Json): Line | undefined {
    const isWorded = ({ call }: Line) => call.subAgent !== undefined || call.wait?.type === 'question';
    const candidates = [...this.like(place, tool, args), ...this.of(place, tool).filter(isWorded)];
    const line = candidates.find((each) => !this.paired.has(each));
    if (line) this.paired.add(line);
    return line;
  }

  /** Whether the recorded model came back to a call that was skipped. */
  wasMadeAgain(tool: Tool, line: Line): boolean {
    const isLater = (each: Line) => each.recording === line.recording && each.step > line.step;
    return this.like(line.place, tool, line.call.args).some((each) => isLater(each) && each.call.kind !== 'not_run');
  }

  /** Each recorded side effect matches one call. */
  takeWrite(place: string, tool: Tool, args: Json, twin?: Line): Line | undefined {
    const left = this.of(place, tool).filter(
      (line) => !this.used.has(line) && wasAttempted(line.call) && isSameAction(tool, line.call.args, args),
    );
    const line = twin && left.includes(twin) ? twin : left[0];
    if (line) this.used.add(line);
    return line;
  }

  /**
   * Takes the answer from when the world was most like it is now. Equal reads of that time come in their order, and the
   * last one stays. `isStale`: a write between then and now may have changed the answer.
   */
  takeRead(place: string, tool: Tool, args: Json, twin?: Line): { line: Line; isStale: boolean } | undefined {
    const wanted = canonical(args);
    const answers = this.of(place, tool).filter(
      ({ call }) => (wasAttempted(call) || call.via === 'middleware') && canonical(call.args) === wanted,
    );
    if (twin && answers.includes(twin)) return { line: twin, isStale: false };
    const distances = answers.map((line) => this.writesBetween(line).length);
    const nearest = answers.filter((_, index) => distances[index] === Math.min(...distances));
    const line = nearest.find((each) => !this.used.has(each)) ?? nearest.at(-1);
    if (!line) return undefined;
    this.used.add(line);
    return { line, isStale: this.writesBetween(line).some(({ call }) => bearsOn(call, line.call)) };
  }

  /** Those that had happened when the read was made and have not now, and the reverse. */
  private writesBetween(read: Line): Line[] {
    const index = this.lines.indexOf(read);
    return this.writes.filter((write) => this.lines.indexOf(write) < index !== this.used.has(write));
  }

  private of(place: string, { name }: Tool): Line[] {
    return this.lines.filter((line) => line.place === place && line.call.tool === name);
  }
}
