/**
 * What a chat user is shown of a run. A turn is one of their messages and all that follows it, up to their next.
 * It names what is shown, so a new type of event stays hidden.
 */
import type { Approval, FileRef, RunEnding, RunEvent, ToolEvent, Wait } from '../../client';
import { filesOf } from '../files';

/** Starts the ids of a chat's runs and messages. What an operator sends to the run has another, and is not shown. */
export const CHAT_ID = 'chat-';

export interface ToolPart {
  type: `tool-${string}`;
  toolCallId: string;
  state: 'input-available' | 'approval-requested' | 'output-available' | 'output-error' | 'output-denied';
  input: unknown;
  output?: unknown;
  errorText?: string;
  approval?: { id: string; approved?: boolean };
  /** Without it, `useChat` would ask the page to run the tool. */
  providerExecuted: true;
}

/** A tool's part replaces the earlier one with its id. */
export type Part =
  | { type: 'step-start' }
  | { type: 'text'; text: string; state: 'done' }
  | { type: 'file'; file: FileRef }
  | { type: 'data-output'; data: unknown }
  | ToolPart;

export type WaitingFor = 'approval' | Wait['type'];

export type Update =
  | { type: 'turn'; id: string; text: string }
  /** The run ended before its model read the turn's message, and the run `to` has it. */
  | { type: 'forwarded'; id?: string; to: string }
  | { type: 'uploads'; id: string; files: FileRef[] }
  /** `asks` comes with a part that requests an approval. `isInEarlierStep`: the message has the call, but not in its last step. */
  | { type: 'part'; part: Part; asks?: { card: string; approval: Approval }; isInEarlierStep?: true }
  /** All the text so far of the attempt in flight. The next text part completes it, and an empty draft withdraws it. */
  | { type: 'draft'; text: string }
  | { type: 'waiting'; for: WaitingFor | null }
  | { type: 'question'; waitId: string }
  /** Null when a retry has taken the ending back. */
  | { type: 'ending'; ending: RunEnding | null };

type CallOf = Pick<ToolEvent, 'agent' | 'callId' | 'tool' | 'args'>;

const part = (shown: Part): Update => ({ type: 'part', part: shown });
const said = (text: string): Update[] => (text ? [part({ type: 'text', text, state: 'done' })] : []);

export class Turns {
  private draft = '';
  private lastText = '';
  private isSummarizing = false;
  /** An undo ends the run once more, in the same way. */
  private isUndoing = false;
  private readonly turns = new Set<string>();
  private readonly waits = new Map<string, WaitingFor>();
  private readonly calls = new Map<string, CallOf>();
  /** The calls that were rejected with their pause. Their results hold an operator's reason. */
  private readonly rejectedWithPause = new Set<string>();

  constructor(
    private readonly runId: string,
    private readonly maySee: (agent: string, tool: string) => Promise<boolean>,
  ) {}

  async read(event: RunEvent): Promise<Update[]> {
    if (event.type === 'message')
      return event.id?.startsWith(CHAT_ID) ? this.heard(event.id, event.text, filesOf(event)) : [];
    if (event.type === 'decision' && event.paused) this.rejectedWithPause.add(`${event.runId} ${event.callId}`);
    const own = event.runId === this.runId ? await this.ofRun(event) : [];
    return [...own, ...this.ofWaits(event)];
  }

  private async ofRun(event: RunEvent): Promise<Update[]> {
    switch (event.type) {
      case 'start':
        return this.heard(this.runId, event.input, filesOf(event));
      case 'model_start':
        this.isSummarizing = event.purpose === 'summary';
        return this.drafted('');
      case 'text':
        // A reader who joins a long reply misses its start, and waits until it is whole.
        return this.isSummarizing || event.offset !== this.draft.length ? [] : this.drafted(this.draft + event.text);
      case 'retry':
      case 'model_failure':
        return this.drafted('');
      case 'model': {
        if (event.purpose === 'summary') return [];
        this.lastText = event.problem ? '' : event.text;
        const cleared = this.lastText ? [] : this.drafted('');
        this.draft = '';
        const calls = event.calls.map(({ id, ...call }) => ({ ...call, callId: id, agent: event.agent }));
        for (const call of calls) this.calls.set(call.callId, call);
        const begun = await Promise.all(calls.map(async (call) => part(await this.toolPart(call))));
        return [...cleared, part({ type: 'step-start' }), ...said(this.lastText), ...begun];
      }
      case 'tool':
        return !event.undo && this.calls.delete(event.callId) ? this.finished(event) : [];
      case 'wait':
        return event.wait.type === 'question' ? this.asked(event.wait.callId) : [];
      case 'message_forwarded':
        return [{ type: 'forwarded', id: event.id, to: event.to }];
      case 'retried':
        this.isUndoing = false;
        return [{ type: 'ending', ending: null }];
      case 'undo_requested':
        this.isUndoing = !event.whileOpen;
        return [];
      case 'end':
        if (this.isUndoing) return [];
        return [...this.drafted(''), ...this.outputOf(event.ending), { type: 'ending', ending: event.ending }];
      default:
        return [];
    }
  }

  /** A message is passed on, without its files, to a sub-agent at work. That one's events come before its caller's. */
  private heard(id: string, text: string, files: FileRef[]): Update[] {
    const turn: Update[] = this.turns.has(id) ? [] : [{ type: 'turn', id, text }];
    this.turns.add(id);
    return [...turn, { type: 'uploads', id, files }];
  }

  /** A sub-agent's waits and questions are shown too. */
  private ofWaits(event: RunEvent): Update[] {
    if (event.type === 'approval') this.waits.set(event.approval.id, 'approval');
    else if (event.type === 'decision') this.waits.delete(event.approvalId);
    else if (event.type === 'wait') this.waits.set(event.wait.id, event.wait.type);
    else if (event.type === 'wait_ended') this.waits.delete(event.wait.id);
    else return [];
    const waiting: Update = { type: 'waiting', for: [...this.waits.values()].at(-1) ?? null };
    if (event.type !== 'wait' || event.wait.type !== 'question') return [waiting];
    return [waiting, ...said(event.wait.question), { type: 'question', waitId: event.wait.id }];
  }

  private drafted(text: string): Update[] {
    if (text === this.draft) return [];
    this.draft = text;
    return [{ type: 'draft', text }];
  }

  private async toolPart({ agent, callId, tool, args }: CallOf): Promise<ToolPart> {
    const input = (await this.maySee(agent, tool)) ? args : {};
    const toolCallId = `${this.runId}/${callId}`;
    return { type: `tool-${tool}`, toolCallId, state: 'input-available', input, providerExecuted: true };
  }

  async finished(event: ToolEvent): Promise<Update[]> {
    const [begun, isShown] = [await this.toolPart(event), await this.maySee(event.agent, event.tool)];
    if (event.status === 'done') {
      const files = isShown ? filesOf(event).map((file) => part({ type: 'file', file })) : [];
      return [
        part({ ...begun, state: 'output-available', output: isShown ? valueOf(resultOf(event)) : null }),
        ...files,
      ];
    }
    const hidden = event.status === 'unknown' ? 'It is not known whether this happened.' : 'This was not done.';
    const showsCause = isShown && !this.rejectedWithPause.has(`${event.runId} ${event.callId}`);
    return [part({ ...begun, state: 'output-error', errorText: showsCause ? event.content : hidden })];
  }

  /** The call's result is the user's next message, so its part ends here. */
  private async asked(callId: string): Promise<Update[]> {
    const call = this.calls.get(callId);
    this.calls.delete(callId);
    return call ? [part({ ...(await this.toolPart(call)), state: 'output-available', output: null })] : [];
  }

  private outputOf({ status, output }: RunEnding): Update[] {
    if (output === undefined) return [];
    if (typeof output !== 'string') return [part({ type: 'data-output', data: output })];
    // With no last answer, the output names the limit or budget, which is the operator's business.
    return status === 'stopped' && output.trim() !== this.lastText.trim()
      ? said('Sorry, I could not finish this.')
      : [];
  }
}

/** The first line of a result that was recorded earlier tells the model why the call did not run. */
const resultOf = ({ content, via, attempts }: ToolEvent): string =>
  attempts === 0 && via && via !== 'agent' ? content.slice(content.indexOf('\n') + 1) : content;

/** A tool's result is stored as text, which is JSON if the tool gave an object or a list. */
function valueOf(content: string): unknown {
  try {
    return /^[{[]/.test(content) ? JSON.parse(content) : content;
  } catch {
    return content;
  }
}
