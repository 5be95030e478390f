/** Runs a tool inside its middleware, and keeps what the tool did apart from what the middleware made of it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from '../../agent/errors';
import { withSearchable } from '../../agent/find-tools';
import { runKeeping } from '../../agent/keeping';
import type { MiddlewareToolCall } from '../../agent/middleware';
import type { FileInput } from '../../files/input';
import { apart } from '../../files/with-files';
import type { KeptFile, ToolCall } from '../../protocol';
import { canonical } from '../../text';
import { validate } from './arguments';
import { type Attempt, runInfo } from '../attempt';
import { type Deadline, within } from '../deadline';
import { collect } from './collect';
import { contextFor, type Found } from './find-tool';
import { whyGuardsDiffer } from './guards';
import { MiddlewareError, through } from '../middleware';
import { searchableTools } from '../offered-tools';
import type { PauseGate } from './pause-gate';

export type Settled = { value: unknown; kept?: KeptFile } | { error: unknown };

export interface ToolRun {
  /** What came out of the outermost middleware, or the timeout. */
  outer: Settled;
  /** What the tool itself did. Absent when it never began. */
  inner?: Settled | 'unfinished';
  /** The middleware that did not pass the call on. */
  middleware?: string;
  /** Present when a write has timed out and goes on running. It is how the call ends, middleware included. */
  late?: Promise<ToolRun>;
  /** Those that the tool gave with its result. Middleware gets the result alone. */
  files?: readonly FileInput[];
  /** When the attempt's time is up. */
  endsAt: number;
}

/** A write that ends this soon after its timeout was stopped by its signal, so what it returns is no result. */
export const STOP_MS = 100;

/** A side effect that did not begin: a pause holds it, or Temporal could not be told or had given it up. */
export class NotStarted extends Error {}

const capture = (work: Promise<unknown>): Promise<Settled> =>
  work.then(
    (value) => ({ value }),
    (error: unknown) => ({ error }),
  );

/** Runs `core` inside each `wrapToolCall` that applies to the call. */
export function throughMiddleware(
  { agent, middleware }: Found,
  call: ToolCall,
  attempt: Attempt,
  core: (call: MiddlewareToolCall) => Promise<unknown>,
  onEnter?: (middleware: string) => void,
): Promise<unknown> {
  const { tool, args, effect, approved = false } = call;
  const layers = middleware.map(({ name, wrapToolCall: wrap }) => ({ name, wrap }));
  const request = { ...runInfo(call, attempt), agent: agent.name, tool, args: structuredClone(args), effect, approved };
  return through<MiddlewareToolCall, unknown>(layers, request, core, onEnter);
}

export async function runTool(found: Found, call: ToolCall, attempt: Attempt, gate: PauseGate): Promise<ToolRun> {
  const { tool, input } = found;
  const { definition } = tool;
  const { effect, approved, undo } = call;
  let inner: ToolRun['inner'];
  let running: Promise<unknown> | undefined;
  let files: ToolRun['files'];
  let endsAt = Date.now() + tool.policy.timeoutMs;
  let over = false;
  let middleware: string | undefined;

  async function begin({ args }: MiddlewareToolCall, deadline: Deadline): Promise<unknown> {
    const own = canonical(args) === canonical(call.args) ? input : await changed(args);
    if (effect === 'write') {
      const leftMs = await attempt.claim();
      if (leftMs <= 0)
        throw new NotStarted('The call did not begin: its worker was too late or could not reach Temporal.');
      deadline.shorten(leftMs);
      endsAt = Math.min(endsAt, Date.now() + leftMs);
    }
    // Middleware and the claim can take long, so nothing is awaited between this check and the tool.
    if (!(await gate.isOpen())) throw new NotStarted('The call is paused.');
    deadline.signal.throwIfAborted();
    const usual = contextFor(call, attempt, deadline.signal);
    const context = call.allowed
      ? withSearchable(usual, searchableTools(found.agent, call.allowed), found.agent.tools)
      : usual;
    inner = 'unfinished';
    let kept: KeptFile | undefined;
    const act = async () => {
      const returned = undo
        ? definition.undo!(own, { ...context, result: undo.value })
        : runKeeping(definition, own, context, (file) => (kept = file));
      const given = apart(await returned);
      files = given.files;
      return collect(given.result, { signal: deadline.signal, toEnd: effect !== 'read' });
    };
    const settled = (inner = await capture(act()));
    if ('error' in settled) throw settled.error;
    settled.kept = kept;
    return settled.value;
  }

  async function changed(args: MiddlewareToolCall['args']): Promise<unknown> {
    if (approved)
      throw new MiddlewareError('Middleware changed arguments that a person had approved, so the call did not run.');
    const valid = await validate(definition.input, args);
    if ('problem' in valid) throw new ToolError('invalid_arguments', `After middleware: ${valid.problem}`);
    const why = await whyGuardsDiffer(tool, input, valid.input, runInfo(call, attempt), call.checked);
    if (why) throw new MiddlewareError(`The call did not run, because middleware changed its arguments and ${why}`);
    return valid.input;
  }

  // A side effect is never cut short by a deploy, and by a cancel only if the tool allows it.
  const stops =
    effect === 'read'
      ? { abandonOn: attempt.unwanted }
      : { interruptOn: definition.interruptible ? attempt.cancelled : undefined };
  async function wrapped(deadline: Deadline): Promise<unknown> {
    const core = async (next: MiddlewareToolCall) => {
      if (over) throw new NotStarted('The call is over.');
      return effect === 'write' ? (running ??= begin(next, deadline)) : (running = begin(next, deadline));
    };
    try {
      return await throughMiddleware(found, call, attempt, core, (name) => (middleware = name));
    } finally {
      over = true;
      // Middleware may have answered without waiting for the side effect that it began.
      if (running && effect !== 'read') await capture(running);
    }
  }

  let work!: Promise<unknown>;
  const outer = await capture(within(tool.policy.timeoutMs, stops, (deadline) => (work = wrapped(deadline))));
  const run: ToolRun = { outer, inner, files, endsAt, ...(!running && { middleware }) };
  if (effect !== 'write' || inner !== 'unfinished') return run;
  const hasStopped = await Promise.race([capture(running!), sleep(STOP_MS)]);
  return hasStopped ? run : { ...run, late: capture(work).then((outer) => ({ outer, inner, files, endsAt })) };
}
