import { randomBytes } from 'node:crypto';
import path from 'node:path';
import { AgentClient, type AgentRun, type FileInput } from '../../client';
import { withLock } from '../../embedded/lock';
import { prepareHome } from '../../embedded/share';
import type { Labels, RunContext, RunOptions } from '../../protocol';
import { clip, hash } from '../../text';
import { Chat } from '../chat/chat';
import { type LastChat, readLastChat, saveLastChat } from '../chat/last-chat';
import { messageLines } from '../chat/lines';
import { openTerminal } from '../chat/screen';
import { EXIT, UsageError } from '../exit';
import { type LimitFlags, limitsOf } from '../limit-flags';
import { clipLine, command, flat } from '../render/format';
import { say, sayLines } from '../render/terminal';
import { type AgentFlags, checkRun, type Chosen, chooseAgent } from '../session/choose-agent';
import { catchInterrupts } from '../session/interrupt';
import { serves } from '../session/local-worker';
import { withWorkerFor } from '../session/other-runs';
import { isPrivate, openRunOf, ownerOf, privateQueue, queueOfThread } from '../session/queues';
import { readFiles } from '../session/read-files';
import { type Temporal, withClient } from '../session/temporal';
import { requireWorker } from '../session/watchdog';
import { settingsOf } from '../session/workspace-agent';

interface Flags extends AgentFlags, LimitFlags {
  continue?: boolean;
  thread?: string;
  label?: Labels;
  varyingLabel?: string[];
  yes?: boolean;
  file?: string[];
  context?: RunContext;
}

interface Plan extends Chosen, LastChat {
  options: RunOptions;
  message?: string;
  /** For the first message. */
  files: FileInput[];
}

export async function chat(message: string | undefined, flags: Flags): Promise<void> {
  const terminal = openTerminal(Boolean(flags.file?.includes('-') && !process.stdin.isTTY));
  const plan = await planOf(message, flags);
  await whileAlone(plan.thread, async () => {
    introduce(plan, flags);
    const chat = new Chat(terminal);
    if (flags.yes) chat.allowed.add({ type: 'everything' });
    const signal = catchInterrupts();
    signal.addEventListener('abort', () => chat.leave());
    await withClient((client, temporal) => converse(chat, plan, client, temporal)).finally(() => chat.leave());
    if (signal.aborted) process.exitCode = EXIT.interrupted;
  });
}

async function planOf(message: string | undefined, flags: Flags): Promise<Plan> {
  const last = flags.continue ? readLastChat() : undefined;
  const { agents, agent, model, api } = flags;
  const given = Object.fromEntries(
    Object.entries({ agents, agent, model, api }).filter(([, value]) => value !== undefined),
  );
  const choice = { ...((agents ?? agent) === undefined && last?.choice), ...given };
  const chosen = await chooseAgent({ ...flags, ...choice }, { sandbox: true });
  const thread = last?.thread ?? flags.thread ?? `chat-${randomBytes(6).toString('hex')}`;
  const { context, label: labels, varyingLabel: varyingLabels } = flags;
  const options = { thread, context, labels, varyingLabels, limits: limitsOf(flags) };
  checkRun(chosen, { input: message ?? 'Hello.', ...options });
  const files = await readFiles(flags.file);
  // An agents file that appears later, perhaps by the agent's own hand, must not take the chat over.
  return {
    ...chosen,
    thread,
    choice: { ...choice, agents: chosen.localAgents?.file ?? false },
    options,
    message,
    files,
  };
}

/** Two terminals on one chat would each run some of its commands. */
function whileAlone(thread: string, work: () => Promise<void>): Promise<void> {
  const notice = setTimeout(say, 1_000, 'Waiting for this chat to be closed in another terminal…', 'yellow');
  return withLock(path.join(prepareHome('.'), `chat-${hash(thread)}`), () => (clearTimeout(notice), work()));
}

function introduce({ agent, localAgents, thread, files }: Plan, { yes }: Flags): void {
  const builtIn = settingsOf(agent);
  say(flat(`${builtIn?.model ?? agent} in ${process.cwd()} · ${thread}`), 'bold');
  if (builtIn?.sandbox)
    say(`Sandboxed: commands write only here, with ${builtIn.allowNetwork ? 'the' : 'no'} network.`, 'dim');
  else if (builtIn) say('Commands are not sandboxed.', 'yellow');
  else if (localAgents)
    say(
      flat(`Tools run as ${localAgents.file} defines them. For the built-in, sandboxed agent, add --no-agents.`),
      'yellow',
    );
  if (yes) say('Every call is approved without asking.', 'yellow');
  if (files.length > 0) say(flat(`With your first message: ${files.map(({ name }) => name).join(', ')}`), 'dim');
  say('/help lists the keys. Ctrl-D leaves.', 'dim');
}

async function converse(chat: Chat, plan: Plan, connected: AgentClient, temporal: Temporal): Promise<void> {
  const { agent, localAgents, thread, choice, options, message, files } = plan;
  const begunOn = await queueOfThread(connected, thread);
  if (localAgents && begunOn && !(isPrivate(begunOn) && ownerOf(temporal, begunOn) === 'this folder'))
    throw new UsageError(`Thread "${thread}" belongs to the workers of task queue "${begunOn}". Use another.`);
  const taskQueue = begunOn ?? (localAgents ? privateQueue(temporal, thread) : connected.taskQueue);
  const client = new AgentClient(connected.temporal, { taskQueue });
  if (!localAgents) await requireWorker(client, taskQueue, agent);

  const open = await openRunOf(client, thread);
  const goesOn = open && (await askToGoOn(chat, plan, open));
  let isKept = begunOn !== undefined;
  async function start(text: string, files: FileInput[]) {
    checkRun(plan, { input: text, ...options });
    await saveLastChat({ thread, choice });
    isKept = true;
    return client.start(agent, text, { ...options, files });
  }
  async function work() {
    if (begunOn) await saveLastChat({ thread, choice });
    if (begunOn && !open) await recap(client, thread);
    await chat.converse({ client, start }, { open, isCancelled: !goesOn, message, files });
    if (chat.turn) say('Stopping. The turn is kept.', 'yellow');
  }

  if (!chat.hasLeft)
    await (localAgents
      ? withWorkerFor({ client, temporal, localAgents, taskQueue }, open ? [open.id] : [], work)
      : work());
  if (isKept) say('To come back: holdfast chat --continue', 'dim');
}

/** It is asked before there is a worker, so the turn does nothing until then. */
async function askToGoOn(chat: Chat, { agent: own, localAgents }: Plan, run: AgentRun): Promise<boolean | undefined> {
  const { agent, task } = await run.describe();
  const isServed = !localAgents || (localAgents.file ? serves(localAgents, agent) : settingsOf(agent));
  if (!isServed)
    throw new UsageError(
      `This chat has an open turn of "${agent}". Continue with that agent, or: ${command('cancel', [run.id])}`,
    );
  say(`The last turn was interrupted: ${clipLine(task, 200)}`);
  if (agent !== own) say(flat(`It keeps the agent and the sandbox settings that it began with: ${agent}`), 'yellow');
  const goesOn = await chat.confirm('Go on with it?');
  if (goesOn === false) await run.cancel();
  return goesOn;
}

/** The last thing that each side said. */
async function recap(client: AgentClient, thread: string): Promise<void> {
  const messages = await client.thread(thread).messages();
  const asked = messages.findLastIndex(({ role, failed }) => role === 'user' && !failed);
  const answer = messages.slice(asked + 1).findLast(({ role, content }) => role === 'assistant' && content.trim());
  if (asked >= 0) sayLines(messageLines(messages[asked]!.content));
  if (answer) say(`${clip(answer.content.trimEnd(), 2_000)}\n`);
}
