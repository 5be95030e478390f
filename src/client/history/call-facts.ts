/** What history says about a call apart from its activity: in the model's reply, and in a person's edit. It is pure. */
import { type Money, moneyOfAmount } from '../../agent/money';
import type { Json, ModelOutcome, PreparedCall, ReadyCall, ToolCall, ToolSpec } from '../../protocol';
import { canonical } from '../../text';
import type { Entry, EventBody } from './entries';

export interface CallFacts {
  /** Its tool had an `undo` when the call was made. */
  hasUndo: boolean;
  amount?: number;
  money?: Money;
  approvedBy?: string[];
  editedBy?: string;
}

/** A call that a message has set aside comes back under another id, so calls are told apart by their arguments. */
const nameOf = (tool: string, args: Json): string => `${tool} ${canonical(args)}`;

export class CallFactsReader {
  private readonly toolsWithUndo = new Set<string>();
  private readonly amounts = new Map<string, number>();
  private readonly editors = new Map<string, string | undefined>();
  /** By call id. A call of release 0.1.0 does not name its approver. */
  private readonly approvers = new Map<string, string[]>();
  private readonly schemas = new Map<string, ToolSpec['parameters']>();
  private checkedEdit?: PreparedCall;

  /** `events` are those of the entry. */
  read(entry: Entry, events: EventBody[]): void {
    const result = 'result' in entry ? entry.result : undefined;
    if (entry.type === 'local' && entry.name === 'holdfast.checkEdit') this.checkedEdit = result as PreparedCall;
    if (entry.type === 'started')
      for (const call of entry.checkpoint?.state.calls?.left ?? [])
        this.learn(call.tool, call.args ?? {}, call as Partial<ReadyCall>);

    for (const event of events) {
      if (event.type === 'decision' && 'by' in event.decision && event.decision.by)
        this.approvers.set(event.callId, [event.decision.by]);
      if (event.type === 'model') {
        const { verdict, prompt } = result as ModelOutcome;
        const offered = typeof prompt === 'object' ? prompt.tools : undefined;
        for (const { name, parameters } of offered ?? []) this.schemas.set(name, parameters);
        const prepared = verdict.type === 'calls' ? verdict.calls : [];
        for (const [index, { tool, args }] of event.calls.entries()) this.learn(tool, args, prepared[index]!);
      } else if (event.type === 'decision' && event.decision.type === 'edit') {
        const checked: Partial<ReadyCall> = this.checkedEdit && 'policy' in this.checkedEdit ? this.checkedEdit : {};
        const args = checked.args ?? event.decision.args;
        this.learn(event.tool, args, checked);
        this.editors.set(nameOf(event.tool, args), event.decision.by);
      }
    }
  }

  /** Of a call that has ended. An edit belongs to one call, so this forgets it. */
  take({ callId, tool, args, approved, approvedBy }: ToolCall): CallFacts {
    const name = nameOf(tool, args);
    const editedBy = this.editors.get(name);
    this.editors.delete(name);
    const amount = this.amounts.get(name);
    const people = approvedBy ?? (approved ? this.approvers.get(callId) : undefined);
    return {
      hasUndo: this.toolsWithUndo.has(tool),
      amount,
      money: amount === undefined ? undefined : moneyOfAmount(amount, args, this.schemas.get(tool)),
      approvedBy: people?.length ? people : undefined,
      editedBy,
    };
  }

  private learn(tool: string, args: Json, prepared: PreparedCall | Partial<ReadyCall>): void {
    if ('error' in prepared || !prepared.policy) return;
    const { policy, quota } = prepared;
    if (policy.undo) this.toolsWithUndo.add(tool);
    else this.toolsWithUndo.delete(tool);
    if (quota && 'amount' in quota) this.amounts.set(nameOf(tool, args), quota.amount);
  }
}
