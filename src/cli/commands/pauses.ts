import { setTimeout as sleep } from 'node:timers/promises';
import { Agents } from '../../activities/agents';
import type { AgentClient, Labels, Pause, PauseReport, PauseScope } from '../../client';
import { countHeld } from '../../client/pauses/unpause';
import { isSameScope, scopeInWords } from '../../protocol';
import { EXIT } from '../exit';
import { command, count, joined, line, table, time } from '../render/format';
import { print, printJson, printLines, say, sayLines } from '../render/terminal';
import { findAgentsFile, loadAgents } from '../session/agents-file';
import { canAsk, choose } from '../session/prompt';
import { withRuns } from '../session/temporal';
import { osUser } from '../session/user';

interface Flags {
  tool?: string;
  agent?: string;
  label?: Labels;
  reason?: string;
  by?: string;
  json?: boolean;
}

const AGENTS_FILE_MS = 1_500;

const scopeOf = ({ tool, agent, label }: Flags): PauseScope => ({ tool, agent, labels: label });

const flagsOf = ({ tool, agent, labels = {} }: PauseScope): string[] => [
  ...(tool === undefined ? [] : ['--tool', tool]),
  ...(agent === undefined ? [] : ['--agent', agent]),
  ...Object.entries(labels).flatMap(([name, value]) => ['--label', `${name}=${value}`]),
];

const inWords = (pause: Pause): string =>
  joined(scopeInWords(pause), `since ${time(pause.at)}`, pause.by && `by ${pause.by}`, pause.reason);

export const pause = (flags: Flags): Promise<void> =>
  withRuns(async (client) => {
    const { reason, by = osUser(), json } = flags;
    say('Pausing. It takes a few seconds until every worker knows.', 'dim');
    const report = await client.pause(scopeOf(flags), { reason, by });
    if (json) printJson(report);
    else printLines(linesOf(report).map((text) => line(text)));
    sayLines([line(`To lift it: ${command('unpause', [], flagsOf(report.pause))}`, 'dim')]);
    const doubts = await Promise.race([unknownNames(flags).catch(() => []), sleep(AGENTS_FILE_MS, [], { ref: false })]);
    sayLines(doubts.map((text) => line(text, 'yellow')));
  });

function linesOf({ pause, inFlight, inFlightIsComplete }: PauseReport): string[] {
  const calls = inFlight.map(({ tool, runId, callId }) => `  ${joined(tool, runId, `call ${callId}`)}`);
  return [
    `Paused: ${inWords(pause)}`,
    ...(calls.length > 0 ? [`Still in flight (${calls.length}):`, ...calls] : []),
    ...(inFlightIsComplete && calls.length === 0 ? ['Nothing that it covers is in flight.'] : []),
    ...(inFlightIsComplete ? [] : ['Not every open run could be looked at in time, so more may be in flight.']),
  ];
}

/** A misspelt name, or that of a read, pauses nothing. Only the folder's agents file can tell, and a broken one is no reason to fail. */
async function unknownNames({ tool, agent }: Flags): Promise<string[]> {
  const file = findAgentsFile();
  if (!file || (tool ?? agent) === undefined) return [];
  const { all } = new Agents(await loadAgents(file));
  const doubt = (what: string, name: string | undefined, known: string[]) =>
    name === undefined || known.includes(name)
      ? []
      : [`${file} has no ${what} "${name}", so the pause may hold nothing. It has: ${[...new Set(known)].join(', ')}.`];
  const tools = all.flatMap((each) => [...each.tools.keys()]);
  const agents = all.map((each) => each.name);
  const named = all.flatMap((each) => each.tools.get(tool!) ?? []);
  const onlyReads = named.length > 0 && named.every(({ policy }) => policy.effect === 'read' && !policy.agent);
  const ofRead = onlyReads ? [`In ${file} the tool "${tool}" is a read, and a pause holds only side effects.`] : [];
  return [...doubt('tool', tool, tools), ...ofRead, ...doubt('agent', agent, agents)];
}

export const unpause = (flags: Flags & { reject?: boolean; yes?: boolean }): Promise<void> =>
  withRuns(async (client) => {
    const { reason, by = osUser(), json } = flags;
    const scope = scopeOf(flags);
    const choice = flags.reject ? 'reject' : flags.yes || !canAsk() ? 'go on' : await askAboutHeld(client, scope);
    if (choice !== 'go on' && choice !== 'reject') {
      process.exitCode = EXIT.failed;
      return say('It stays paused.');
    }
    const report = await client.unpause(scope, { reason, by, reject: choice === 'reject' });
    if (json) return printJson(report);
    const held = `${choice === 'reject' ? 'Rejected' : 'Released'} ${count(report.held, 'held call')}.`;
    const remaining = report.remaining.map((each) => `Still paused, with the calls that it covers: ${inWords(each)}`);
    printLines([`Lifted: ${scopeInWords(scope)}`, held, ...remaining].map((text) => line(text)));
  });

async function askAboutHeld(client: AgentClient, scope: PauseScope) {
  const pause = (await client.pauses()).find((each) => isSameScope(each, scope));
  // The client refuses a scope that is not paused.
  const held = pause ? countHeld(await client.waiting(), pause) : 0;
  if (!pause || held === 0) return 'go on';
  sayLines([line(`Paused: ${inWords(pause)}`), line(`It holds ${count(held, 'call')}, which may be the bad ones.`)]);
  return choose('What now?', ['go on', 'reject', 'keep paused']);
}

export const pauses = ({ json }: { json?: boolean }): Promise<void> =>
  withRuns(async (client) => {
    const all = await client.pauses();
    if (json) return printJson(all);
    if (all.length === 0) return say('Nothing is paused.');
    const rows = all.map((each) => [scopeInWords(each), time(each.at), each.by ?? '', each.reason ?? '']);
    print(table(['PAUSED', 'SINCE', 'BY', 'REASON'], rows));
  });
