import type {
  Caller,
  CallUsage,
  FailureKind,
  ModelCall,
  ModelErrorKind,
  ModelOutcome,
  Note,
  ToolCall,
} from '../../protocol';
import type { Attempt } from '../attempt';
import { cutPromptWarning } from '../model/cut-prompt';

type Fields = Record<string, unknown>;
type Tags = Record<string, string>;

/** Log lines and metrics. Activities write them, so a replay doubles none. */
export class Monitor {
  private readonly warnedOfCut = new Set<string>();

  constructor(private readonly logArguments: boolean) {}

  model(call: ModelCall, { model, verdict, usage, ms }: ModelOutcome, attempt: Attempt): void {
    const status = verdict.type === 'problem' ? verdict.kind : verdict.type === 'refused' ? verdict.code : verdict.type;
    const out = outlet(call, attempt);
    out.log('model call', { step: call.step, model, purpose: call.purpose, status, ms, ...usage });
    out.time('model_duration', ms, { model });
    if (!usage) return;
    if (usage.promptCut && !this.warnedOfCut.has(model)) {
      this.warnedOfCut.add(model);
      attempt.log.warn(cutPromptWarning(model, usage), { runId: attempt.runId, agent: call.agent, model });
    }
    countUsage(out, model, usage);
  }

  modelFailed(
    call: ModelCall,
    failure: { model: string; kind: ModelErrorKind; message: string; ms: number },
    attempt: Attempt,
  ): void {
    const { model, kind, message, ms } = failure;
    const out = outlet(call, attempt);
    // A provider's message can quote the request.
    out.log('model call', { step: call.step, model, status: 'failed', kind, ms, ...this.private({ cause: message }) });
    out.count('model_errors', { model, kind });
  }

  tool(
    call: ToolCall,
    { status, kind, ms }: { status: string; kind?: FailureKind; ms: number },
    attempt: Attempt,
  ): void {
    const { callId, tool, args, undo } = call;
    const out = outlet(call, attempt);
    out.time('tool_duration', ms, { tool });
    // Only the workflow knows how the other calls end, and it sends a note.
    if (!undo && !['done', 'failed', 'retry'].includes(status)) return;
    out.log(undo ? 'undo' : 'tool call', { callId, tool, status, kind, ms, ...this.private({ args }) });
    if (kind) out.count('tool_errors', { tool, kind });
  }

  /** Tells a tool's author why an outcome is unknown. */
  advise({ agent, callId, tool }: ToolCall, advice: string, { log, runId }: Attempt): void {
    log.warn(`The outcome of a call of ${tool} is unknown. ${advice}`, { runId, agent, callId, tool });
  }

  note(caller: Caller, note: Note, attempt: Attempt): void {
    const out = outlet(caller, attempt);
    if (note.type === 'tool') {
      const { callId, tool, status, kind, via } = note;
      out.log('tool call', { callId, tool, status, kind, via });
      // A model can make up any number of names.
      if (kind) out.count('tool_errors', { tool: kind === 'unknown_tool' ? '' : tool, kind });
    } else if (note.type === 'decision') {
      const { approvalId, callId, tool, decision, waitedMs } = note;
      const by = 'by' in decision ? decision.by : undefined;
      out.log('decision', {
        approvalId,
        callId,
        tool,
        type: decision.type,
        by,
        waitedMs,
        ...this.private({ decision }),
      });
      if (!note.paused) out.time('approval_wait', waitedMs, { tool, decision: decision.type });
    } else if (note.type === 'approved') {
      out.log('approved, and waits for more', { approvalId: note.approval.id, by: note.decision.by });
    } else if (note.type === 'decision_ignored') {
      out.log('decision ignored', { approvalId: note.approvalId, by: note.by, because: note.because });
    } else if (note.type === 'model_cut_off') {
      const { step, model, purpose, usage } = note;
      out.log('model call', { step, model, purpose, status: 'cut_off', ...usage });
      countUsage(out, model, usage);
    } else if (note.type === 'wait') {
      const { id, type, until } = note.wait;
      out.log('wait began', { waitId: id, type, until, ...this.private({ wait: note.wait }) });
      out.count('waits', { type });
    } else if (note.type === 'wait_ended') {
      const { wait, outcome, waitedMs } = note;
      out.log('wait ended', { waitId: wait.id, type: wait.type, outcome, waitedMs });
      out.time('wait_duration', waitedMs, { type: wait.type, outcome });
    } else if (note.type === 'undo_requested') {
      out.log('undo requested', { by: note.by });
    } else if (note.type === 'end' && !note.afterUndo) {
      const { status, reason, usage, unknownOutcomes } = note.ending;
      const code = 'code' in note.ending ? note.ending.code : undefined;
      out.log('run ended', { status, reason, code, ...usage, unknownOutcomes: unknownOutcomes.length });
      out.count('runs', { status, cause: code ?? reason ?? '' });
    }
  }

  private private(fields: Fields): Fields {
    return this.logArguments ? fields : {};
  }
}

function countUsage(out: ReturnType<typeof outlet>, model: string, usage: CallUsage): void {
  out.count('tokens', { model, type: 'input' }, usage.inputTokens);
  out.count('tokens', { model, type: 'output' }, usage.outputTokens);
  // The SDK's counters hold whole numbers.
  out.count('cost_micro_usd', { model }, Math.round((usage.costUsd ?? 0) * 1e6));
}

function outlet(caller: Caller, { log, meter, runId }: Attempt) {
  // A run that was started by hand may have anything here.
  const agent = typeof caller.agent === 'string' ? caller.agent : '';
  return {
    log: (event: string, fields: Fields) => void log.info(event, { runId, agent, ...fields }),
    count: (name: string, tags: Tags, amount = 1) =>
      meter.createCounter(`holdfast_${name}`).add(amount, { agent, ...tags }),
    time: (name: string, ms: number, tags: Tags) =>
      meter.createHistogram(`holdfast_${name}`, 'int', 'ms').record(Math.max(0, ms), { agent, ...tags }),
  };
}
