/** What the user has allowed for the rest of the chat. It is kept in memory alone, so it ends when they leave. */
import type { Approval } from '../../protocol';
import { canonical } from '../../text';
import { isEdit, scriptOf } from '../render/workspace-calls';
import { mayPassUnasked } from '../session/prompt';
import { isDestructive } from './lasting-rules';
import { plainWords, startsWith } from './shell-words';

export type Rule =
  { type: 'everything' | 'edits' } | { type: 'exact'; call: string } | { type: 'prefix'; words: string[] };

const callOf = ({ agent, tool, args }: Approval) => canonical([agent, tool, args]);

export async function wordsOf(approval: Approval): Promise<string[] | undefined> {
  const script = approval.tool === 'run_shell' ? scriptOf(approval) : undefined;
  return script === undefined ? undefined : plainWords(script);
}

/** The rule that "always" stands for. A destructive command is asked about each time, as is any other tool: it may be a payment. */
export function ruleFor(approval: Approval): Rule | undefined {
  if (!mayPassUnasked(approval)) return undefined;
  if (isEdit(approval)) return { type: 'edits' };
  const script = scriptOf(approval);
  return script === undefined || isDestructive(script) ? undefined : { type: 'exact', call: callOf(approval) };
}

export class Allowed {
  private readonly rules: Rule[] = [];

  add(rule: Rule): void {
    this.rules.push(rule);
  }

  clear(): void {
    this.rules.length = 0;
  }

  async ruleThatCovers(approval: Approval): Promise<Rule | undefined> {
    if (!mayPassUnasked(approval)) return undefined;
    const words = await wordsOf(approval);
    return this.rules.find((rule) => {
      switch (rule.type) {
        case 'everything':
          return true;
        case 'edits':
          return isEdit(approval);
        case 'exact':
          return rule.call === callOf(approval);
        case 'prefix':
          return words !== undefined && startsWith(words, rule.words) && !isDestructive(words.join(' '));
      }
    });
  }
}

export function describeRule(rule: Rule): string {
  if (rule.type === 'prefix') return `commands that start with ${rule.words.join(' ')}`;
  return { everything: 'every call', edits: 'all edits', exact: 'this exact command' }[rule.type];
}
