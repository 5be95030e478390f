import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentClient } from '../../client';
import { refunds } from '../demo/ledger';
import { serveScript } from '../demo/model';
import { EXIT } from '../exit';
import { follow, printEnding } from '../session/follow';
import { count } from '../render/format';
import { catchInterrupts } from '../session/interrupt';
import type { Decider } from '../session/prompt';
import { runUrl, type Temporal, withEmbedded } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';

const ORDER = { id: '42', item: 'kettle', cents: 7_900, complaint: 'It arrived broken.' };

const narrate = (text: string) => say(`\n▶ ${text}\n`, 'bold');

interface Flags {
  serve?: boolean;
  rehearse?: boolean;
  port?: number;
  json?: boolean;
}

export async function demo({ serve, rehearse, ...flags }: Flags): Promise<void> {
  const real = serve
    ? 'Temporal, the worker and the console'
    : rehearse
      ? 'Temporal, the worker and the rehearsal'
      : 'Temporal, the workers, the tools and the openai client';
  say(`The model is scripted, so no key is needed. ${real} are real.`);
  const folder = enterScratchFolder();
  process.once('exit', () => {
    process.chdir(tmpdir());
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  });
  await withEmbedded({}, async (temporal) => {
    if (rehearse) return (await import('../demo/rehearse.js')).rehearseShop(temporal, flags.json);
    const interrupted = catchInterrupts();
    if (serve) await (await import('../demo/serve.js')).serveShop(temporal, interrupted, flags);
    else await play(temporal, interrupted, flags.json);
  });
}

function enterScratchFolder(): string {
  const folder = fs.mkdtempSync(path.join(tmpdir(), 'holdfast-demo-'));
  process.chdir(folder);
  fs.mkdirSync('orders');
  fs.writeFileSync('orders/42.json', JSON.stringify(ORDER));
  // Keep the demo away from the user's own server, keys and profile.
  for (const name of Object.keys(process.env)) {
    if (/^(TEMPORAL|OPENAI|HOLDFAST)_(?!TEMPORAL_PATH$)/.test(name)) delete process.env[name];
  }
  process.env.TEMPORAL_CONFIG_FILE = path.resolve('no-profile.toml');
  return folder;
}

const approve: Decider = () => {
  narrate('A refund over $50 waits for a person. The demo approves it for you.');
  return Promise.resolve({ type: 'approve', by: 'demo' });
};

async function play(temporal: Temporal, interrupted: AbortSignal, json?: boolean): Promise<void> {
  const { address } = temporal;
  const baseURL = await serveScript();
  const crashed = new AbortController();
  const signal = AbortSignal.any([interrupted, crashed.signal]);
  const startWorker = () => {
    const child = fork(path.join(__dirname, '../demo/worker.js'), [address, baseURL]);
    return child.once('exit', () => child.killed || crashed.abort());
  };
  let worker = startWorker();
  const over = new AbortController();

  async function killInMidRefund(): Promise<void> {
    while (refunds().length === 0 && !over.signal.aborted) await sleep(20);
    if (over.signal.aborted) return;
    const killed = worker;
    await kill(killed);
    worker = startWorker();
    narrate(
      `The bank has paid but not yet answered. Worker ${killed.pid} is killed with SIGKILL, and ${worker.pid} replaces it.\n` +
        '  A retry would pay twice. Holdfast waits out the timeout, then has the tool check the ledger.',
    );
  }

  const client = await AgentClient.connect({ address });
  const sabotage = killInMidRefund();
  try {
    const task = 'Order 42 arrived broken. Refund it.';
    const run = await client.start('support', task, { id: 'demo' });
    narrate(`Task: ${task}\n  ${runUrl(temporal, client, run.id)}`);
    const followed = await follow(client, run, { signal, decider: approve });
    if (interrupted.aborted) return void (process.exitCode = EXIT.interrupted);
    if (!followed) throw new Error("The demo's worker ended by itself.");

    const ledger = refunds();
    if (json) printJson({ result: followed.ending, ledger });
    else {
      printEnding(followed);
      print(`\nThe ledger holds ${count(ledger.length, 'refund')}:`, 'bold');
      for (const { orderId, cents } of ledger) print(`  order ${orderId}, ${cents} cents`);
    }
    if (followed.ending.status !== 'completed' || ledger.length !== 1) process.exitCode = EXIT.failed;
  } finally {
    over.abort();
    await sabotage;
    await Promise.all([kill(worker), client.close()]);
  }
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.kill('SIGKILL')) await once(child, 'exit');
}
