import {
  BY_WORKER,
  isMadeBy,
  type Counts,
  type DroppedEffect,
  type EffectRecord,
  type HandBack,
  type Inheritance,
  type KeyRecord,
  type LentLedger,
  type OpenOutcome,
  type OutcomeReport,
  type Settled,
  type Settlement,
  type StoredEffects,
  type ToolCall,
  type ToolDone,
  type ToolKey,
  type UnknownOutcome,
} from '../../protocol';
import { asText, canonical, clip, jsonBytes } from '../../text';
import { briefOf, type Call, digestOf, fingerprintOf } from '../call';
import { PACKED_LEDGER } from '../rules';
import type { Setting } from '../run/setting';
import { CallersKeys, type SavedCallersKeys } from './callers-keys';
import { pack, unpack } from './packing';
import { fitted, packedSize, Room, wholeSize } from './room';
import {
  fromRecord,
  isSameCall,
  isUnknown,
  keyName,
  type Outcome,
  type SideEffect,
  toRecord,
  type UnknownEffect,
  withUnknownUndo,
} from './side-effect';

export interface SavedLedger extends StoredEffects {
  /** The origin of the topmost run, which sub-agents share so that a key names one action for them all. */
  origin: string;
  /** Idempotent calls that got no answer. Asking for one again is the same action. */
  unanswered: { call: string; action: string }[];
  wasReset: boolean;
  /** How often the action of each key has been undone, by a hash of the tool and the key. */
  undoneKeys?: Counts;
  /** The unknown outcomes that the run's thread had when the run's turn came. */
  heldByThread?: CallName[];
  callersKeys?: SavedCallersKeys;
  /** The side effects of the turns that the topmost run has dropped from its thread, oldest first. */
  dropped?: DroppedEffect[];
}

type CallName = Pick<EffectRecord, 'runId' | 'callId' | 'tool' | 'brief'>;

type InFlight = { effect: SideEffect; report: OutcomeReport };

const nameOf = ({ runId, callId, tool, brief }: CallName): CallName => ({ runId, callId, tool, brief });

const MAX_UNANSWERED = 100;
const CAUSE_NOT_KEPT = 'Its undo failed. The run had no room to keep the cause.';

/** Why a ledger takes no more side effects: it holds `writes`, and one more would pass a limit. */
export type Full = { writes: number } & ({ maxWrites: number } | { maxBytes: number });

/** Without a key on both, any two calls of a tool may be one action. A lost sub-agent may have called any tool. */
function mayBeSameAction(effect: SideEffect, { tool, key, policy }: Call): boolean {
  if (effect.anyTool && policy.effect !== 'read') return true;
  return effect.tool === tool && (effect.key === undefined || key === undefined || effect.key === key);
}

/** The record of a run's side effects. Every call is checked against it, and nothing else changes it. */
export class Ledger {
  callersKeys: CallersKeys;
  private entries: SideEffect[];
  private measured?: Room;
  private unanswered: SavedLedger['unanswered'];
  private origin: string;
  private reset: boolean;
  private executionId: string;
  private undoneKeys?: Counts;
  private heldByThread: CallName[];
  private dropped?: DroppedEffect[];
  /** The entry that a write or a sub-agent in flight would leave if the run were terminated now. */
  private inFlight?: InFlight;
  /** The same for an undo, which can be under way while a sub-agent works. */
  private undoInFlight?: InFlight;
  /** Of a terminated run: that entry's report, which nobody has filed. */
  unreported?: OutcomeReport;

  constructor(
    private readonly run: Setting & { depth: number },
    saved: SavedLedger,
  ) {
    this.entries = unpack(saved).map(fromRecord);
    this.unanswered = saved.unanswered;
    this.origin = saved.origin;
    this.reset = saved.wasReset;
    this.executionId = run.host.execution;
    this.undoneKeys = saved.undoneKeys;
    this.dropped = saved.dropped;
    this.callersKeys = new CallersKeys(saved.callersKeys);
    // Release 0.1 stored no such list, and kept each of those entries.
    this.heldByThread =
      saved.heldByThread ?? saved.ledger.filter((each) => !isMadeBy(each, run.host.runId)).map(nameOf);
  }

  save(): SavedLedger {
    const { origin, unanswered, wasReset, undoneKeys, heldByThread, dropped } = this;
    const ledger = this.entries.map(toRecord);
    const effects = this.isPacked ? pack(ledger) : { ledger };
    const callersKeys = this.callersKeys.lent;
    return { origin, ...effects, unanswered, wasReset, undoneKeys, heldByThread, callersKeys, dropped };
  }

  /** Oldest first, with the unknown ones of the run's callers and of its thread. */
  get effects(): readonly SideEffect[] {
    return this.entries;
  }

  /** Those of the run and its sub-agents. */
  get own(): SideEffect[] {
    return this.entries.filter((effect) => isMadeBy(effect, this.run.host.runId));
  }

  /** The run's own effects that are done and could be undone. */
  get undoable(): SideEffect[] {
    return this.own.filter(({ undo, outcome }) => undo && outcome.type === 'done');
  }

  get hasUndoable(): boolean {
    const { runId } = this.run.host;
    return this.entries.some((each) => each.undo && each.outcome.type === 'done' && isMadeBy(each, runId));
  }

  /** Each undo whose outcome is unknown makes the ledger and the ending larger, so their number is bounded. */
  get mayBeginUndo(): boolean {
    const unknown = this.entries.filter(({ outcome }) => outcome.type === 'undo_unknown');
    return !this.isPacked || unknown.length < PACKED_LEDGER.maxUnknownUndos;
  }

  /** The entry of the same call as it is now. Undefined once that is undone. */
  current(effect: SideEffect): SideEffect | undefined {
    return this.entries.find((each) => isSameCall(each, effect));
  }

  get unknownOutcomes(): UnknownOutcome[] {
    const open = this.own.filter(isUnknown).filter(({ settlement }) => !settlement);
    return open.map(({ runId, callId, tool, args, brief, key, outcome }) => {
      return { runId, callId, tool, args: args ?? brief, key, cause: outcome.cause };
    });
  }

  /** The ids of those that are filed, and not known to be settled. */
  get openOutcomes(): string[] {
    return this.entries.flatMap(({ outcomeId, settlement }) => (outcomeId && !settlement ? outcomeId : []));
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
  finishedAs({ tool, key }: Call): KeyRecord['finished'] {
    if (key === undefined) return undefined;
    return this.about({ tool, key }).finished ?? this.callersKeys.about({ tool, key })?.finished;
  }

  /** What this ledger holds under a key. */
  about({ tool, key }: ToolKey): KeyRecord {
    const effect = this.entries.find((each) => each.tool === tool && each.key === key && !isUnknown(each));
    return {
      finished: effect && { digest: effect.digest, brief: effect.brief, result: toRecord(effect).result },
      timesUndone: this.undoneKeys?.[keyName(tool, key)] ?? 0,
    };
  }

  /** The unknown outcomes that this call might repeat. */
  mayRepeat(call: Call): UnknownEffect[] {
    return this.entries.filter(isUnknown).filter((effect) => mayBeSameAction(effect, call));
  }

  /** What this call's tool did in the turns that were dropped, oldest first. */
  droppedOf({ tool }: Call): DroppedEffect[] | undefined {
    return this.dropped?.filter((effect) => effect.tool === tool);
  }

  /** A side effect that could not be recorded does not run. */
  fullFor({ policy, args }: Call): Full | undefined {
    if (policy.effect === 'read') return undefined;
    const { count, bytes } = this.room.essential;
    const { maxWrites } = PACKED_LEDGER;
    const { maxBytes } = this.run.rules;
    const writes = count + (this.callersKeys.lent.writes ?? 0);
    if (this.isPacked && writes >= maxWrites) return { writes, maxWrites };
    const added = jsonBytes([policy.undo && args]) + ','.length;
    return bytes + added > this.maxBytes ? { writes, maxBytes: maxBytes.ledger } : undefined;
  }

  /** How often the action of this call's key has been undone, by this run and its callers. */
  timesUndone({ tool, key }: Call): number {
    if (key === undefined) return 0;
    return this.about({ tool, key }).timesUndone + (this.callersKeys.about({ tool, key })?.timesUndone ?? 0);
  }

  /**
   * Names the action that a call performs. The tool's `idempotencyKey` is made from it. Each undo changes the name,
   * since the service would answer the old one with the result that was undone.
   */
  actionOf(call: Call, timesUndone: number): string {
    if (call.key !== undefined) return `${this.origin}${timesUndone ? ` again ${timesUndone}` : ''} key ${call.key}`;
    const earlier = this.unanswered.find((each) => each.call === fingerprintOf(call));
    return earlier?.action ?? `${this.run.host.origin} ${call.id} ${digestOf(call.args)}`;
  }

  recordBegun(call: Call, report: OutcomeReport, request: ToolCall): void {
    const effect = this.unknownEffectOf(call, request, 'The run was terminated while the call was in flight.');
    this.inFlight = { effect, report };
  }

  recordUndoBegun(effect: SideEffect, report: OutcomeReport): void {
    this.undoInFlight = { effect: withUnknownUndo(effect, 'The run was terminated meanwhile.'), report };
  }

  recordUndoEnded(): void {
    this.undoInFlight = undefined;
  }

  recordNothingInFlight(): void {
    this.inFlight = undefined;
  }

  /** Makes this copy of `original` what a termination leaves of it. Returns whether a call was in flight. */
  recordTermination({ inFlight, undoInFlight }: Ledger): boolean {
    if (inFlight && !this.current(inFlight.effect)) this.add(inFlight.effect);
    if (undoInFlight) this.replace(undoInFlight.effect);
    const latest = undoInFlight ?? inFlight;
    if (!latest) return false;
    const recorded = this.current(latest.effect);
    if (recorded && isUnknown(recorded)) {
      this.recordFiled(latest.report.outcome);
      this.unreported = latest.report;
    }
    return true;
  }

  recordDone(call: Call, request: ToolCall, { content, value, kept }: ToolDone): void {
    const effect = this.effectOf(call, request, { type: 'done', result: call.key === undefined ? undefined : content });
    const file = kept && this.run.host.has('keep-files') && { file: { ...kept, taskQueue: call.policy.taskQueue } };
    this.add({ ...effect, undo: effect.undo && { ...effect.undo, value }, ...file });
  }

  recordUnknown(call: Call, request: ToolCall, cause: string): void {
    this.add(this.unknownEffectOf(call, request, cause));
  }

  recordUnanswered(call: Call, { action }: ToolCall): void {
    const others = this.unanswered.filter((each) => each.action !== action);
    this.unanswered = [...others, { call: fingerprintOf(call), action }].slice(-MAX_UNANSWERED);
  }

  recordAnswered({ action }: ToolCall): void {
    this.unanswered = this.unanswered.filter((each) => each.action !== action);
  }

  recordFiled({ id, runId, callId }: OpenOutcome): void {
    const effect = this.entries.find((each) => isSameCall(each, { runId, callId }));
    if (effect) this.replace({ ...effect, outcomeId: id });
  }

  /** The outcome stays unknown until `confirm`. */
  recordSettled({ id, settlement }: Settled): void {
    const effect = this.entries.find(({ outcomeId }) => outcomeId === id);
    if (effect) this.replace({ ...effect, settlement });
  }

  /** A person says whether a call happened. If its undo was unknown, `not_happened` means that it is undone. */
  confirm({ outcomeId, settlement: _, ...effect }: SideEffect, settlement: Settlement): void {
    if (settlement.type === 'happened' && settlement.by === BY_WORKER && effect.outcome.type === 'undo_unknown') {
      // That settlement holds why the undo failed, and not the call's result.
      this.replace({ ...effect, outcome: { type: 'done', result: effect.outcome.result } });
    } else if (settlement.type === 'happened') {
      const undo = effect.undo && { ...effect.undo, value: settlement.result };
      this.replace({ ...effect, undo, outcome: { type: 'done', result: asText(settlement.result) } });
    } else if (effect.outcome.type === 'undo_unknown') this.recordUndone(effect);
    else this.remove(effect);
  }

  /** The model has read of these settlements, in the results of its calls. */
  confirmSettled(outcomeIds: string[]): void {
    for (const effect of this.entries) {
      if (effect.settlement && outcomeIds.includes(effect.outcomeId!)) this.confirm(effect, effect.settlement);
    }
  }

  recordUndone(effect: SideEffect): void {
    this.remove(effect);
    if (effect.key === undefined) return;
    const name = keyName(effect.tool, effect.key);
    this.undoneKeys = { ...this.undoneKeys, [name]: (this.undoneKeys?.[name] ?? 0) + 1 };
  }

  /** Its caller may come to undo it too, and must not try again. */
  recordUndoFailed(effect: SideEffect, cause: string): void {
    const { result } = toRecord(effect);
    const isFull = this.isPacked && this.room.all.bytes > this.maxBytes;
    this.replace({
      ...effect,
      outcome: { type: 'undo_failed', cause: isFull ? CAUSE_NOT_KEPT : clip(cause, 200), result },
    });
  }

  recordUndoUnknown(effect: SideEffect, why: string): void {
    this.replace(withUnknownUndo(effect, why));
  }

  recordDropped(effects: DroppedEffect[]): void {
    this.dropped = effects;
  }

  recordReset(execution: string): void {
    this.executionId = execution;
    this.reset = true;
  }

  /** What a sub-agent starts with. It does not grow with the side effects that are done. */
  lend(): LentLedger {
    const { bytes, writes = 0, keyHolders } = this.callersKeys.lent;
    const done = this.entries.filter((effect) => !isUnknown(effect));
    const { essential } = new Room(done, this.measure);
    const hasKeys = this.undoneKeys !== undefined || done.some(({ key }) => key !== undefined);
    const holder = { runId: this.run.host.runId, execution: this.run.host.liveExecution() };
    return {
      unknown: this.entries.filter(isUnknown).map(toRecord),
      bytes: bytes + essential.bytes,
      writes: this.isPacked ? writes + essential.count : undefined,
      keyHolders: hasKeys ? [holder, ...keyHolders] : keyHolders,
    };
  }

  inherit({ origin, ledger, lent, undoneKeys, wasReset, dropped }: Inheritance): void {
    this.dropped = dropped;
    this.undoneKeys = undoneKeys;
    this.origin = origin;
    this.entries = (ledger ?? lent!.unknown).map(fromRecord);
    this.callersKeys = new CallersKeys(lent && { bytes: lent.bytes, writes: lent.writes, keyHolders: lent.keyHolders });
    this.reset = wasReset;
  }

  /** Takes in what a sub-agent has made of its inheritance. Returns whether that is a change. */
  takeBack({ ledger, lent }: Inheritance, back: HandBack): boolean {
    const wasGiven = (effect: SideEffect) => (ledger ?? lent!.unknown).some((each) => isSameCall(each, effect));
    const returned = unpack(back).map(fromRecord);
    const changed = canonical(returned.map(toRecord)) !== canonical(this.entries.filter(wasGiven).map(toRecord));
    // One that was given and is gone has been undone meanwhile.
    const added = returned.filter((effect) => !this.current(effect) && !wasGiven(effect));
    // What was settled meanwhile stays unknown here, until this run's own model has been told.
    const kept = this.entries.flatMap((effect) =>
      effect.outcomeId || !wasGiven(effect) ? effect : returned.filter((each) => isSameCall(each, effect)),
    );
    this.entries = lent ? fitted([...kept, ...added], this.maxBytes, this.measure) : [...kept, ...added];
    // A sub-agent that was lent the ledger counts only its own undos.
    for (const [name, times] of Object.entries(back.undoneKeys ?? {}))
      this.undoneKeys = { ...this.undoneKeys, [name]: times + ((lent && this.undoneKeys?.[name]) || 0) };
    this.reset ||= back.wasReset;
    return changed;
  }

  /** A run that is retried has these already. */
  takeOverFromThread(unknown: EffectRecord[]): void {
    const added = unknown.map(fromRecord).filter((effect) => !this.current(effect));
    for (const { outcomeId: id, settlement } of unknown) if (id && settlement) this.recordSettled({ id, settlement });
    this.entries = [...added, ...this.entries];
    this.heldByThread = unknown.map(nameOf);
  }

  /** Names those that have been settled too, so that the thread drops their unknown outcomes. */
  forThread(): EffectRecord[] {
    const unknown = this.entries.filter(isUnknown);
    const settled = this.heldByThread.filter((held) => !unknown.some((each) => isSameCall(each, held)));
    return [...settled, ...unknown.map(toRecord)];
  }

  /** A sub-agent hands its ledger back in the form that its caller keeps. */
  private get isPacked(): boolean {
    return this.run.switches.packsLedger && (this.run.depth === 0 || this.callersKeys.lent.writes !== undefined);
  }

  private get measure() {
    return this.isPacked ? packedSize : wholeSize;
  }

  /** Every change but `add` makes a new list of entries, which is then counted afresh. */
  private get room(): Room {
    if (this.measured?.effects !== this.entries) this.measured = new Room(this.entries, this.measure);
    return this.measured;
  }

  private get maxBytes(): number {
    return this.run.rules.maxBytes.ledger - this.callersKeys.lent.bytes;
  }

  private unknownEffectOf(call: Call, request: ToolCall, cause: string): SideEffect {
    const args = jsonBytes(call.args) <= this.run.rules.maxBytes.argsOfUnknownOutcome ? call.args : undefined;
    return { args, ...this.effectOf(call, request, { type: 'unknown', cause: clip(cause, 500) }) };
  }

  private effectOf(
    { id, tool, args, key, policy, shared }: Call,
    { agent, action }: ToolCall,
    outcome: Outcome,
  ): SideEffect {
    return {
      runId: this.run.host.runId,
      callId: id,
      tool,
      brief: briefOf(args),
      ...(key !== undefined && { key, digest: digestOf(args) }),
      ...(shared && { shared }),
      ...(policy.agent && { anyTool: true }),
      ...(policy.undo && { args, undo: { agent, policy, action } }),
      outcome,
    };
  }

  private add(effect: SideEffect): void {
    const { room, maxBytes } = this;
    room.add(effect);
    if (room.all.bytes > maxBytes) this.entries = fitted(this.entries, maxBytes, this.measure);
  }

  private remove(effect: SideEffect): void {
    this.entries = this.entries.filter((each) => !isSameCall(each, effect));
  }

  private replace(effect: SideEffect): void {
    this.entries = this.entries.map((each) => (isSameCall(each, effect) ? effect : each));
  }
}
