import {
  type Approval,
  type DecideSignal,
  type EffectRecord,
  type IgnoredBecause,
  type JsonObject,
  type Note,
} from '../../protocol';
import type { Call } from '../calls/call';
import { type Concerns, concernsOf } from './approval-reasons';
import { parseDecision } from '../../protocol';
import { BOOKKEEPING, NOTIFY } from '../policy/schedule';
import { clip, codeSpan, isObject } from '../../text';
import type { Run } from '../run/run';

/** Each carries the run's context, and Temporal terminates a workflow that sends 4 MB in one task. */
const NOTICES_AT_ONCE = 50;

type Outcome = Extract<Note, { type: 'decision' }>['decision'];

export interface Answer {
  decision: Outcome;
  doubt?: EffectRecord;
}

interface Request {
  call: Call;
  concerns: Concerns;
  approval: Approval;
  decision?: Outcome;
}

/** The calls that wait for a person, and the `decide` signals that answer them. */
export class Approvals {
  private readonly requests = new Map<Call, Request>();
  /** Signals, expiry and withdrawal take turns, so that only one of them closes a request. */
  private queue = Promise.resolve();

  constructor(private readonly run: Run) {}

  list(): Approval[] {
    return [...this.requests.values()].filter(({ decision }) => !decision).map(({ approval }) => approval);
  }

  isAsked(call: Call): boolean {
    return this.requests.has(call);
  }

  /** Asks at once about each of `calls` that needs it. */
  async ask(calls: Call[]): Promise<void> {
    const { run } = this;
    const requests = calls.flatMap((call) => this.open(call) ?? []);
    if (requests.length === 0) return;
    // `answer` keeps the time of one request. The others expire also while the run is busy with another call.
    if (calls.length > 1) void this.expire(requests);
    const approvals = requests.map(({ approval }) => approval);
    run.publish();
    await run.note(...approvals.map((approval) => ({ type: 'approval' as const, approval })));
    if (run.state.policy.notifies) await this.notify(approvals);
  }

  async answer(call: Call): Promise<Answer> {
    const { run } = this;
    if (!this.isAsked(call)) await this.ask([call]);
    const request = this.requests.get(call)!;
    const leftMs = Date.parse(request.approval.expiresAt) - run.host.now();
    const isOver = () => request.decision !== undefined || run.host.cancelled();
    await run.idle(() => run.host.wait(isOver, leftMs, `approval of ${codeSpan(call.tool)}`));
    await this.inTurn(() => this.close(request, { type: run.host.cancelled() ? 'withdrawn' : 'expired' }));
    this.requests.delete(call);
    return { decision: request.decision!, doubt: request.concerns.doubt };
  }

  async withdraw(call: Call): Promise<void> {
    const request = this.requests.get(call);
    if (!request) return;
    await this.inTurn(() => this.close(request, { type: 'withdrawn' }));
    this.requests.delete(call);
  }

  /** Takes a `decide` signal. It never throws: a signal that cannot be applied is noted and changes nothing. */
  receive(signal: unknown): Promise<void> {
    return this.inTurn(async () => {
      const parsed = parseDecision(signal);
      const refusal = typeof parsed === 'string' ? (['malformed', parsed] as const) : await this.apply(parsed);
      if (!refusal) return;
      const text = (field: string) =>
        isObject(signal) && typeof signal[field] === 'string' ? clip(signal[field], 100) : undefined;
      const [because, message] = refusal;
      await this.run.note({
        type: 'decision_ignored',
        because,
        message,
        approvalId: text('approvalId'),
        requestId: text('requestId'),
      });
    });
  }

  private async expire(requests: Request[]): Promise<void> {
    const { host, state } = this.run;
    await host.alarm(state.policy.approvalTimeoutMs, () => requests.every(({ decision }) => decision));
    for (const request of requests) await this.inTurn(() => this.close(request, { type: 'expired' }));
  }

  /** Nothing waits for the hook, so its failure cannot hold up or lose an approval. */
  private async notify(approvals: Approval[]): Promise<void> {
    const { host, caller } = this.run;
    for (const [index, approval] of approvals.entries()) {
      if (index > 0 && index % NOTICES_AT_ONCE === 0) await host.wait(() => false, 1, 'more notices');
      void host.call('holdfast.notify', { ...caller, approval }, { ...NOTIFY, summary: codeSpan(approval.tool) });
    }
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    return (this.queue = this.queue.then(work));
  }

  private open(call: Call): Request | undefined {
    const { host, input, state } = this.run;
    const concerns = concernsOf(this.run, call);
    if (!concerns) return undefined;
    const { why, explanation, decisions } = concerns;
    const approval: Approval = {
      id: host.uuid().replaceAll('-', '').slice(0, 12),
      runId: host.runId,
      agent: input.agent,
      callId: call.id,
      tool: call.tool,
      args: call.args,
      preview: call.preview,
      why,
      explanation,
      decisions,
      requestedAt: new Date(host.now()).toISOString(),
      expiresAt: new Date(host.now() + state.policy.approvalTimeoutMs).toISOString(),
    };
    const request = { call, concerns, approval };
    this.requests.set(call, request);
    return request;
  }

  private async apply({
    approvalId,
    requestId,
    ...decision
  }: DecideSignal): Promise<readonly [IgnoredBecause, string] | undefined> {
    const { run } = this;
    const request = [...this.requests.values()].find((each) => each.approval.id === approvalId && !each.decision);
    if (!request) return ['not_pending', `No approval "${approvalId}" is pending: it is unknown, decided or expired.`];
    const { call, approval, concerns } = request;
    if (!approval.decisions.includes(decision.type)) {
      return ['not_allowed', `This approval allows only: ${approval.decisions.join(', ')}.`];
    }

    if (decision.type === 'edit') {
      const checked = await run.host.call(
        'holdfast.checkEdit',
        { ...run.caller, tool: call.tool, args: decision.args },
        BOOKKEEPING,
      );
      const edit = checked.type === 'ok' ? checked.value : { error: checked };
      if ('error' in edit) {
        request.approval = { ...approval, problem: edit.error.message };
        run.publish();
        return ['invalid_edit', edit.error.message];
      }
      Object.assign(call, {
        args: edit.args ?? (decision.args as JsonObject),
        key: edit.key,
        preview: edit.preview,
        edited: true,
      });
    }
    if (decision.type === 'edit' || decision.type === 'approve') call.cleared.push(...concerns.names);
    await this.close(request, decision, requestId);
    return undefined;
  }

  private async close(request: Request, decision: Outcome, requestId?: string): Promise<void> {
    if (request.decision) return;
    request.decision = decision;
    const { id, callId, tool, requestedAt } = request.approval;
    const waitedMs = this.run.host.now() - Date.parse(requestedAt);
    this.run.publish();
    await this.run.note({ type: 'decision', approvalId: id, callId, tool, decision, waitedMs, requestId });
  }
}
