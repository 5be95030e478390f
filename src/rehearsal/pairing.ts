/** Finds the recorded side effect that a new one takes the place of. A wrong pair hides an action, so in doubt there is none. */
import { Agents } from '../activities/agents';
import { validate } from '../activities/tool/arguments';
import { guardsOf } from '../activities/tool/guards';
import type { Agent } from '../agent/agent';
import { moneyOfAmount } from '../agent/money';
import type { Json, JsonObject } from '../protocol';
import { canonical, isObject } from '../text';
import type { RecordedCall, Recording } from './recording';
import type { RehearsedCall } from './report';

const NAME_OF_ID = /(^|_)id$|Id$|ID$|number$/;

/** What today's tools make of the calls of one case. Old and new calls have to be measured alike. */
export class Pairing {
  constructor(
    private readonly agent: Agent | undefined,
    private readonly recording: Recording,
  ) {}

  shown({ tool, args, amount }: RehearsedCall): RehearsedCall {
    if (amount === undefined) return { tool, args };
    const money = moneyOfAmount(amount, args, this.toolNamed(tool)?.parameters);
    return { tool, args, amount, ...(money && { money }) };
  }

  /** Takes it out of `left`. */
  async takeReplaced(left: RecordedCall[], call: RehearsedCall): Promise<RehearsedCall | undefined> {
    const candidates = left.filter(({ tool }) => tool === call.tool);
    if (candidates.length === 0) return undefined;
    const now = await this.measured(call);
    for (const recorded of candidates) {
      const was = await this.measured(recorded);
      const isUnedited = recorded.askedArgs !== undefined && canonical(recorded.askedArgs) === canonical(call.args);
      const isAlike = now.hasKey ? now.key !== undefined && now.key === was.key : differsOnlyInDetail(was, now);
      if (!isUnedited && !isAlike) continue;
      left.splice(left.indexOf(recorded), 1);
      return was;
    }
    return undefined;
  }

  private async measured({ tool: name, args, amount }: RehearsedCall) {
    const tool = this.toolNamed(name);
    const call = { tool: name, args, amount, hasKey: tool?.definition.key !== undefined, key: undefined };
    const valid = tool && (await validate(tool.definition.input, args as JsonObject));
    if (!valid || 'problem' in valid) return call;
    const { runId, context = {} } = this.recording;
    const guards = await guardsOf(tool, valid.input, { runId, context });
    if ('problem' in guards) return call;
    const { key, quota } = guards;
    return { ...call, key, amount: quota && 'amount' in quota ? quota.amount : undefined };
  }

  private toolNamed(name: string) {
    return this.agent && new Agents(this.agent).all.find(({ tools }) => tools.has(name))?.tools.get(name);
  }
}

/** Only one argument differs: the amount or, where nothing is summed, a quantity or some words. */
function differsOnlyInDetail(was: RehearsedCall, now: RehearsedCall): boolean {
  const [old, fresh] = [was.args, now.args];
  if (!isObject(old) || !isObject(fresh)) return false;
  const names = [...new Set([...Object.keys(old), ...Object.keys(fresh)])];
  const [name, ...more] = names.filter((each) => canonical(old[each]) !== canonical(fresh[each]));
  if (name === undefined || more.length > 0 || names.length === 1) return false;
  if (now.amount !== undefined) return old[name] === was.amount && fresh[name] === now.amount;
  const isDetail = (value?: Json) => typeof value === 'number' || (typeof value === 'string' && /\s/.test(value));
  return !NAME_OF_ID.test(name) && isDetail(old[name]) && isDetail(fresh[name]);
}
