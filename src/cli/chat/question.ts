/** One approval, as a question at the foot of the screen. */
import { type AgentRun, DecisionError } from '../../client';
import { enteredResult } from '../../entered-result';
import { type Approval, type Decision, type DecisionType } from '../../protocol';
import { explain } from '../exit';
import { howToAnswer } from '../render/approval-card';
import { clipLine, count, line } from '../render/format';
import { type Line, say, sayLines } from '../render/terminal';
import { isEdit, pathOf, scriptOf } from '../render/workspace-calls';
import { editorFor } from '../session/editor';
import { unaskedBy } from '../session/prompt';
import { osUser } from '../session/user';
import { type Allowed, describeRule, type Rule, ruleFor } from './allowed';
import type { TypedLine } from './keyboard';
import { suggestedPrefix } from './lasting-rules';
import type { Screen } from './screen';
import { plainWords, startsWith } from './shell-words';

interface Choice {
  /** It is also chosen by its first letter. */
  word: string;
  detail?: string;
  /** Text may follow its letter. */
  takesText?: true;
  decide(text: string): Decision | Promise<Decision>;
}

interface Setting {
  run: AgentRun;
  screen: Screen;
  allowed: Allowed;
  /** Of a command that a prefix can allow. */
  words?: string[];
}

export const allowedBy = (rule: Rule, approval: Approval): Decision => ({
  type: 'approve',
  // The user has read the one command that an exact rule allows.
  by: rule.type === 'exact' ? osUser() : unaskedBy(approval),
  reason: clipLine(`allowed for the chat: ${describeRule(rule)}`, 500),
});

export class Question {
  /** False while an answer is on its way, and after it was taken. */
  isOpen = true;
  private readonly askedAt = performance.now();
  private readonly choices: Choice[];

  constructor(
    readonly approval: Approval,
    private readonly setting: Setting,
  ) {
    this.choices = choicesFor(approval, setting);
  }

  /** A choice is not parted at the edge of the screen. */
  get lines(): Line[] {
    const rows: string[] = [];
    const choices = this.choices.map(({ word, detail = '' }) => word.replace(/./, '[$&]') + detail);
    for (const choice of [...choices, 'or say what to do instead']) {
      const longer = `${rows.at(-1)} · ${choice}`;
      if (rows.length > 0 && longer.length <= this.setting.screen.columns) rows[rows.length - 1] = longer;
      else rows.push(choice);
    }
    return [line(headingOf(this.approval), 'yellow'), ...rows.map((row) => line(row))];
  }

  /** False if the line is no answer, and so a message for the agent. */
  async answer({ text, begunAt }: TypedLine): Promise<boolean> {
    const [, first = '', rest = ''] = /^(\S+)\s*(.*)$/s.exec(text) ?? [];
    const choice = this.choices.find(({ word, takesText }) =>
      rest ? takesText && first.toLowerCase() === word[0] : [word, word[0]].includes(first.toLowerCase()),
    );
    if (!choice) return false;
    if (begunAt < this.askedAt) say('That was typed before the question, so it is no answer to it.', 'yellow');
    else await this.decide(choice, rest);
    return true;
  }

  private async decide(choice: Choice, text: string): Promise<void> {
    const { approval } = this;
    this.isOpen = false;
    try {
      await this.setting.run.decide(approval.id, { ...(await choice.decide(text)), by: osUser() });
      if (approval.approvers) sayLines([line('Others answer from another terminal:'), ...howToAnswer(approval)]);
    } catch (error) {
      say(explain(error), 'red');
      this.isOpen = !(error instanceof DecisionError && error.code === 'not_pending');
    }
  }
}

function headingOf(approval: Approval): string {
  if (isEdit(approval)) return `Make this change to ${clipLine(pathOf(approval) ?? '', 100)}?`;
  const lines = scriptOf(approval)?.trimEnd().split('\n').length;
  if (lines === undefined) return `Run ${approval.tool}?`;
  // The first of many lines may have left the screen.
  return `Run this ${approval.tool === 'run_shell' ? 'command' : 'program'}${lines > 1 ? ` of ${count(lines, 'line')}` : ''}?`;
}

function choicesFor(approval: Approval, setting: Setting): Choice[] {
  const edit = editorFor(approval);
  const byDecision: Record<DecisionType, Choice> = {
    approve: { word: 'yes', decide: () => ({ type: 'approve' }) },
    reject: { word: 'no', decide: () => ({ type: 'reject' }) },
    edit: { word: 'edit', decide: async () => ({ type: 'edit', args: await setting.screen.lend(edit) }) },
    happened: {
      word: 'happened',
      detail: ', of the earlier call (h RESULT)',
      takesText: true,
      decide: (result) => ({ type: 'happened', result: enteredResult(result) || 'The user says that it happened.' }),
    },
    not_happened: { word: 'did', detail: ' not happen, of the earlier call', decide: () => ({ type: 'not_happened' }) },
  };
  const offered = Object.entries(byDecision).filter(([type]) => approval.decisions.includes(type as DecisionType));
  return [...offered.map(([, choice]) => choice), ...lastingChoices(approval, setting)];
}

/** Those that hold for the rest of the chat. */
function lastingChoices(approval: Approval, { allowed, words }: Setting): Choice[] {
  const rule = ruleFor(approval);
  if (!rule) return [];
  const allow = (chosen: Rule) => {
    allowed.add(chosen);
    say(`  Allowed for the rest of this chat: ${describeRule(chosen)}. /ask takes it back.`, 'dim');
    return allowedBy(chosen, approval);
  };
  const always: Choice = { word: 'always', detail: `: ${describeRule(rule)}`, decide: () => allow(rule) };
  if (!words) return [always];

  const suggested = suggestedPrefix(words);
  const decide = async (text: string) => {
    const prefix = text ? await plainWords(text) : suggested;
    if (prefix && startsWith(words, prefix)) return allow({ type: 'prefix', words: prefix });
    throw new Error(text ? 'The command does not start with those words.' : 'Name the prefix after the p.');
  };
  const detail = suggested ? `: ${clipLine(suggested.join(' '), 60)} …` : ' of your choice (p WORDS)';
  return [always, { word: 'prefix', detail, takesText: true, decide }];
}
