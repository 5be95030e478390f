import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { enteredResult } from '../../entered-result';
import { type Approval, type Decision, type DecisionType, type Json, personOf } from '../../protocol';
import { unreadBy } from '../../tools/workspace/unread';
import { explain } from '../exit';
import { lineEnded, say, sayPart } from '../render/terminal';
import { isEdit, scriptOf } from '../render/workspace-calls';
import { chosenEditor, editorFor } from './editor';
import { osUser } from './user';

/** Gives no decision when nobody can answer here, or once `signal` aborts. */
export type Decider = (approval: Approval, signal: AbortSignal) => Promise<Decision | undefined>;

const WORDS = {
  approve: 'yes',
  reject: 'no',
  edit: 'edit',
  happened: 'happened',
  not_happened: 'did not happen',
} satisfies Record<DecisionType, string>;
const TYPED_AHEAD_MS = 100;

export const canAsk = (): boolean => process.stdin.isTTY && process.stderr.isTTY && !process.stdin.readableEnded;

export async function confirm(question: string): Promise<boolean> {
  const input = createInterface({ input: process.stdin, terminal: false });
  // What was typed before the question is no answer to it.
  await sleep(TYPED_AHEAD_MS);
  if (!canAsk()) return false;
  sayPart(`${question} [y]es, [n]o: `);
  for await (const answer of input) {
    lineEnded();
    input.close();
    return /^y(es)?$/i.test(answer.trim());
  }
  return false;
}

/** Gives undefined once the terminal has closed. */
type Ask = (question: string) => Promise<string | undefined>;

/** Undefined when nobody can answer here, or once `signal` aborts. */
async function atTerminal<Answer>(signal: AbortSignal, converse: (ask: Ask) => Promise<Answer | undefined>) {
  if (!canAsk() || signal.aborted) return undefined;
  // The terminal keeps its own line editing, so Ctrl-C stays a signal.
  const input = createInterface({ input: process.stdin, terminal: false, signal });
  const closed = new Promise<undefined>((resolve) => input.once('close', () => resolve(undefined)));
  try {
    // What was typed before the question was shown is no answer to it.
    await sleep(TYPED_AHEAD_MS);
    return await converse(async (question) => {
      sayPart(question);
      const text = await Promise.race([closed, new Promise<string>((typed) => input.once('line', typed))]);
      if (text !== undefined) lineEnded();
      return text?.trim();
    });
  } finally {
    input.close();
  }
}

/** Takes a choice or its first letter. Undefined when nobody can answer here. */
export const choose = <Choice extends string>(question: string, choices: Choice[]): Promise<Choice | undefined> =>
  atTerminal(new AbortController().signal, async (ask) => {
    const listed = choices.map((each) => each.replace(/./, '[$&]')).join(', ');
    for (;;) {
      const word = (await ask(`${question} ${listed}: `))?.toLowerCase();
      const choice = choices.find((each) => each === word || each[0] === word);
      if (choice || word === undefined) return choice;
    }
  });

export const answerAtTerminal = (signal: AbortSignal): Promise<string | undefined> =>
  atTerminal(signal, async (ask) => {
    for (;;) {
      const answer = await ask('Your answer: ');
      if (answer !== '') return answer;
    }
  });

export const askAtTerminal: Decider = (approval, signal) =>
  atTerminal(signal, async (ask) => {
    const by = osUser();
    if (by && approval.approvedBy?.some((each) => personOf(each) === personOf(by))) return undefined;
    const decisions = approval.decisions;
    const choices = decisions.map((type) => WORDS[type].replace(/./, '[$&]')).join(', ');
    const edit = editorFor(approval);
    for (;;) {
      const word = (await ask(`Run ${approval.tool}? ${choices}: `))?.toLowerCase();
      if (word === undefined) return undefined;
      const type = decisions.find((each) => WORDS[each] === word || WORDS[each][0] === word);
      const decision = type && (await (type === 'edit' && chosenEditor() ? editedWith(edit) : complete(type, ask)));
      if (decision) return { ...decision, by };
    }
  });

/** Whether only the tool's `needsApproval` holds the call back, and nothing suggests that it may be a repeat. */
export const isRoutine = ({ from, why, explanation }: Approval): boolean =>
  from === 'user' || (why === 'policy' && explanation.endsWith(' needs approval.'));

/** Whether a flag or a rule may approve it, in place of a person who reads it. */
export const mayPassUnasked = (approval: Approval): boolean =>
  isRoutine(approval) && !approval.approvers && approval.decisions.includes('approve');

/** The `by` of an approval that a flag or a rule gives. It keeps a call of the workspace tools in their sandbox. */
export const unaskedBy = (approval: Approval): string | undefined =>
  isEdit(approval) || scriptOf(approval) !== undefined ? unreadBy(osUser()) : osUser();

export const approveRoutine: Decider = async (approval, signal) =>
  mayPassUnasked(approval)
    ? { type: 'approve', by: unaskedBy(approval), reason: '--yes' }
    : askAtTerminal(approval, signal);

async function editedWith(edit: () => Promise<Json>): Promise<Decision | undefined> {
  // Otherwise this process would take some of the editor's keys.
  process.stdin.pause();
  try {
    return { type: 'edit', args: await edit() };
  } catch (error) {
    return void say(explain(error), 'red');
  } finally {
    process.stdin.resume();
  }
}

async function complete(type: DecisionType, ask: Ask): Promise<Decision | undefined> {
  switch (type) {
    case 'approve':
    case 'not_happened':
      return { type };
    case 'reject': {
      const reason = await ask('Reason, for the model (optional): ');
      return reason === undefined ? undefined : { type, reason: reason || undefined };
    }
    case 'happened': {
      const result = await ask('The earlier call did happen. Its result: ');
      return result ? { type, result: enteredResult(result) } : undefined;
    }
    case 'edit': {
      const text = await ask('All arguments, as JSON on one line: ');
      try {
        return text ? { type, args: JSON.parse(text) as Json } : undefined;
      } catch (error) {
        return void say(`That is not JSON: ${explain(error)}`, 'red');
      }
    }
  }
}
