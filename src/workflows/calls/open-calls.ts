import type { JsonObject, PauseAnswer, ReadyCall, SharedNames } from '../../protocol';
import { type Call, type InvalidCall, isValid, type Result, type Seen } from '../call';

export interface SavedCalls {
  /** The calls that have no result yet, in their order. */
  left: (Call | InvalidCall)[];
  /** The limit on each result. */
  maxBytes: number;
  results: Pick<Result, 'status' | 'kind'>[];
  /** The ids of the unknown outcomes whose settlements the model reads in those results. */
  told: string[];
}

/** The calls of the last reply until each has its result, and those that are set aside. Nothing else changes a call. */
export class OpenCalls {
  /** By id. `told` is the call as the model knows it. A person can still approve or edit `current`. */
  private readonly aside = new Map<string, { told: Call; current: Call }>();
  private checkpointsPutOff = 0;

  constructor(private state?: SavedCalls) {}

  /** The next execution asks keys, quotas and callers again. */
  save(): SavedCalls | undefined {
    const { state } = this;
    const unasked = (call: Call): Call => ({ ...call, seen: undefined, callersSilent: undefined });
    return state && { ...state, left: state.left.map((call) => (isValid(call) ? unasked(call) : call)) };
  }

  get open(): Readonly<SavedCalls> | undefined {
    return this.state;
  }

  /** The calls that a message has kept from running and that keep their approvals, as the model knows them. */
  get setAside(): Call[] {
    return [...this.aside.values()].map(({ told }) => told);
  }

  /** The current state of a valid call that has no result yet, or is set aside. */
  get(id: string): Call {
    return this.aside.get(id)?.current ?? (this.state!.left.find((call) => call.id === id) as Call);
  }

  begin(calls: (Call | InvalidCall)[], maxBytes: number): void {
    this.state = { left: [...calls], maxBytes, results: [], told: [] };
  }

  /** Earlier calls of the reply have taken time: a finished action may have been undone, and the callers may be back. */
  recordNextInLine(id: string): void {
    const { seen } = this.get(id);
    this.change(id, { seen: seen?.key?.type === 'done' ? undefined : seen, callersSilent: undefined });
  }

  recordCallersSilent(id: string): void {
    this.change(id, { callersSilent: true });
  }

  recordSeen(id: string, seen: Seen | undefined): void {
    this.change(id, { seen });
  }

  recordReserved(id: string, shared: SharedNames): void {
    this.change(id, { shared });
  }

  recordReleased(id: string): void {
    this.change(id, { shared: undefined });
  }

  /** The calls behind a held one wait for its pause too, so a rejection of that pause has to reach them. */
  recordPauseAnswer(id: string, answer: PauseAnswer, now: number): void {
    const { heldSince = now, unsureSince = now } = this.get(id);
    this.change(id, { held: answer.type === 'free' ? undefined : answer, heldSince });
    if (answer.type === 'cannot_tell') this.change(id, { unsureSince });
    if (answer.type === 'paused') this.change(id, { unsureSince: undefined, heldAt: answer.heldAt });
    if (answer.type === 'free' || answer.heldAt === undefined) return;
    for (const call of this.state!.left.filter(isValid)) this.change(call.id, { heldAt: call.heldAt ?? answer.heldAt });
  }

  recordSettled(id: string, outcomeId: string): void {
    this.change(id, { settled: [...(this.get(id).settled ?? []), outcomeId] });
  }

  /** `edited` is what the worker has made of a person's arguments. An edit can call for more people, never for fewer. */
  recordEdit(id: string, edited: ReadyCall & { args: JsonObject }): void {
    const call = this.get(id);
    const { args, key, keyId, quota, preview, approvers = 0, approvalTimeoutMs = call.approvalTimeoutMs } = edited;
    const morePeople = approvers > (call.approvers ?? 1) && { approvers, ask: call.ask || true };
    this.change(id, {
      args,
      key,
      keyId,
      quota,
      preview,
      targets: edited.targets,
      approvalTimeoutMs,
      from: call.from ?? edited.from,
      confirmedBy: undefined,
      edited: true,
      seen: undefined,
      ...morePeople,
    });
  }

  /**
   * After an edit that too few people have approved, nothing is cleared. The call then asks again under a new id, so
   * that nobody approves arguments that they have not seen.
   */
  recordApproval(id: string, reasons: string[], approvedBy: string[]): void {
    const { approvers, cleared } = this.get(id);
    const areEnough = !approvers || approvedBy.length >= approvers;
    this.change(id, { approvedBy, cleared: areEnough ? [...cleared, ...reasons] : [] });
  }

  /** The user's confirmation clears none of the reasons to ask staff. */
  recordConfirmation(id: string, confirmedBy: string[]): void {
    this.change(id, { confirmedBy });
  }

  recordSetAside(told: Call): void {
    this.aside.set(told.id, { told, current: this.get(told.id) });
  }

  /** The call `id` of a new reply goes on where the earlier one stood. It asks keys, quotas, callers and pauses again. */
  recordMadeAgain(earlierId: string, id: string): void {
    const { id: _, policy, seen, callersSilent, settled, held, checked, untrusted, ...lasting } = this.get(earlierId);
    this.change(id, lasting);
    this.recordDropped(earlierId);
  }

  recordDropped(id: string): void {
    this.aside.delete(id);
  }

  /** Gives how often that has happened. */
  recordCheckpointPutOff(): number {
    return ++this.checkpointsPutOff;
  }

  /** Takes the result of the first call that is left. */
  recordResult({ status, kind }: Result): void {
    const { left, results, told } = this.state!;
    const call = left.shift()!;
    results.push({ status, kind });
    if (isValid(call)) told.push(...(call.settled ?? []));
  }

  end(): void {
    this.state = undefined;
  }

  private change(id: string, fields: Partial<Call>): void {
    const aside = this.aside.get(id);
    if (aside) return void (aside.current = { ...aside.current, ...fields });
    const { left } = this.state!;
    const index = left.findIndex((call) => call.id === id);
    left[index] = { ...(left[index] as Call), ...fields };
  }
}
