import type { EffectRecord, HandBack, Inheritance, Json, ToolCall, ToolDone, UnknownOutcome } from '../../protocol';
import { asText, canonical, clip, jsonBytes } from '../../text';
import { briefOf, type Call, digestOf, fingerprintOf } from '../calls/call';
import type { Setting } from '../run/setting';
import { fitted, hasRoom } from './room';
import {
  fromRecord,
  isMadeBy,
  isSameCall,
  isUnknown,
  type Outcome,
  type SideEffect,
  toRecord,
  UNDO_UNKNOWN,
  type UnknownEffect,
} from './side-effect';

export interface SavedLedger {
  /** The origin of the topmost run, which sub-agents share so that a key names one action for them all. */
  origin: string;
  ledger: EffectRecord[];
  /** Idempotent calls that got no answer. Asking for one again is the same action. */
  unanswered: { call: string; action: string }[];
  wasReset: boolean;
}

const MAX_UNANSWERED = 100;

/** Without a key on both, any two calls of a tool may be one action. A lost sub-agent may have called any tool. */
function mayBeSameAction(effect: SideEffect, { tool, key, policy }: Call): boolean {
  if (effect.anyTool && policy.effect !== 'read') return true;
  return effect.tool === tool && (effect.key === undefined || key === undefined || effect.key === key);
}

/** The record of a run's side effects. Every call is checked against it, and nothing else changes it. */
export class Ledger {
  private entries: SideEffect[];
  private unanswered: SavedLedger['unanswered'];
  private origin: string;
  private reset: boolean;
  private executionId: string;

  constructor(
    private readonly run: Setting,
    saved: SavedLedger,
  ) {
    this.entries = saved.ledger.map(fromRecord);
    this.unanswered = saved.unanswered;
    this.origin = saved.origin;
    this.reset = saved.wasReset;
    this.executionId = run.host.execution;
  }

  save(): SavedLedger {
    const { origin, unanswered, wasReset } = this;
    return { origin, ledger: this.entries.map(toRecord), unanswered, wasReset };
  }

  /** Oldest first, with those of the run's caller and the unknown ones of its thread. */
  get effects(): readonly SideEffect[] {
    return this.entries;
  }

  /** Those of the run and its sub-agents. */
  get own(): SideEffect[] {
    return this.entries.filter((effect) => isMadeBy(effect, this.run.host.runId));
  }

  get unknownOutcomes(): UnknownOutcome[] {
    return this.own.filter(isUnknown).map(({ runId, callId, tool, args, brief, key, outcome }) => {
      return { runId, callId, tool, args: args ?? brief, key, cause: outcome.cause };
    });
  }

  /** A run that was reset has forgotten some of what it did. */
  get wasReset(): boolean {
    return this.reset;
  }

  /** The execution that side effects are meant for. A worker refuses them in any other. */
  get execution(): string {
    return this.executionId;
  }

  /** The finished call that has this call's key. */
  finishedAs({ tool, key }: Call): { digest?: string; brief: string; result?: string } | undefined {
    if (key === undefined) return undefined;
    const effect = this.entries.find((each) => each.tool === tool && each.key === key && !isUnknown(each));
    return effect && toRecord(effect);
  }

  /** The unknown outcomes that this call might repeat. */
  mayRepeat(call: Call): UnknownEffect[] {
    return this.entries.filter(isUnknown).filter((effect) => mayBeSameAction(effect, call));
  }

  /** A side effect that could not be recorded does not run. */
  hasRoomFor({ policy, args }: Call): boolean {
    return policy.effect === 'read' || hasRoom(this.entries, policy.undo && args, this.run.rules.maxBytes.ledger);
  }

  /** Names the action that a call performs. The tool's `idempotencyKey` is made from it. */
  actionOf(call: Call): string {
    if (call.key !== undefined) return `${this.origin} key ${call.key}`;
    const earlier = this.unanswered.find((each) => each.call === fingerprintOf(call));
    return earlier?.action ?? `${this.run.host.origin} ${call.id} ${digestOf(call.args)}`;
  }

  recordDone(call: Call, request: ToolCall, { content, value }: ToolDone): void {
    const effect = this.effectOf(call, request, { type: 'done', result: call.key === undefined ? undefined : content });
    this.add({ ...effect, undo: effect.undo && { ...effect.undo, value } });
  }

  recordUnknown(call: Call, request: ToolCall, cause: string): void {
    const args = jsonBytes(call.args) <= this.run.rules.maxBytes.argsOfUnknownOutcome ? call.args : undefined;
    this.add({ args, ...this.effectOf(call, request, { type: 'unknown', cause: clip(cause, 500) }) });
  }

  recordUnanswered(call: Call, { action }: ToolCall): void {
    const others = this.unanswered.filter((each) => each.action !== action);
    this.unanswered = [...others, { call: fingerprintOf(call), action }].slice(-MAX_UNANSWERED);
  }

  recordAnswered({ action }: ToolCall): void {
    this.unanswered = this.unanswered.filter((each) => each.action !== action);
  }

  /** A person says that a call with an unknown outcome did happen. */
  confirmHappened(effect: SideEffect, value: Json): void {
    const undo = effect.undo && { ...effect.undo, value };
    this.replace({ ...effect, undo, outcome: { type: 'done', result: asText(value) } });
  }

  recordUndone(effect: SideEffect): void {
    this.entries = this.entries.filter((each) => !isSameCall(each, effect));
  }

  /** Its caller may come to undo it too, and must not try again. */
  recordUndoFailed(effect: SideEffect, cause: string): void {
    const { result } = toRecord(effect);
    this.replace({ ...effect, outcome: { type: 'undo_failed', cause: clip(cause, 200), result } });
  }

  /** Returns the cause as it is recorded. */
  recordUndoUnknown(effect: SideEffect, why: string): string {
    const cause = `${UNDO_UNKNOWN} ${clip(why, 500)}`;
    this.replace({ ...effect, outcome: { type: 'undo_unknown', cause, result: toRecord(effect).result } });
    return cause;
  }

  recordReset(execution: string): void {
    this.executionId = execution;
    this.reset = true;
  }

  /** A sub-agent starts with its caller's ledger. */
  inherit({ origin, ledger, wasReset }: Inheritance): void {
    this.origin = origin;
    this.entries = ledger.map(fromRecord);
    this.reset = wasReset;
  }

  /** Takes the ledger back from a sub-agent. Returns whether that changed it. */
  takeBack({ ledger, wasReset }: HandBack): boolean {
    const changed = canonical(ledger) !== canonical(this.save().ledger);
    this.entries = ledger.map(fromRecord);
    this.reset ||= wasReset;
    return changed;
  }

  takeOverFromThread(unknown: EffectRecord[]): void {
    this.entries = unknown.map(fromRecord);
  }

  /** Has the settled records of earlier runs too, so that the thread drops their unknown outcomes. */
  forThread(): EffectRecord[] {
    return this.entries.filter((each) => isUnknown(each) || !isMadeBy(each, this.run.host.runId)).map(toRecord);
  }

  private effectOf({ id, tool, args, key, policy }: Call, { agent, action }: ToolCall, outcome: Outcome): SideEffect {
    return {
      runId: this.run.host.runId,
      callId: id,
      tool,
      brief: briefOf(args),
      ...(key !== undefined && { key, digest: digestOf(args) }),
      ...(policy.agent && { anyTool: true }),
      ...(policy.undo && { args, undo: { agent, policy, action } }),
      outcome,
    };
  }

  private add(effect: SideEffect): void {
    this.entries = fitted([...this.entries, effect], this.run.rules.maxBytes.ledger);
  }

  private replace(effect: SideEffect): void {
    this.entries = this.entries.map((each) => (isSameCall(each, effect) ? effect : each));
  }
}
