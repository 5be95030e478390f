import fs from 'node:fs';
import path from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { AgentClient } from '../../client';
import { configuredAddress } from '../../connection';
import { fullDiskMessage } from '../../embedded/disk';
import { homeOf } from '../../embedded/link';
import { type EmbeddedOptions, type EmbeddedServer, useEmbeddedServer } from '../../embedded/share';
import { setting } from './env';
import { say } from '../render/terminal';

const DISK_EVERY_MS = 2_000;

export interface Temporal {
  address: string;
  /** The folder's own server, not one that other folders and machines may use. */
  embedded: boolean;
  uiUrl?: string;
}

/** Holds the configured server, or else the folder's, for as long as `work` takes. */
export function withTemporal<Result>(work: (temporal: Temporal) => Promise<Result>): Promise<Result> {
  const address = configuredAddress();
  return address ? work({ address, embedded: false }) : withEmbedded({}, work);
}

export function withEmbedded<Result>(
  ports: EmbeddedOptions,
  work: (temporal: Temporal) => Promise<Result>,
): Promise<Result> {
  return watchingDisk(() => holdEmbedded(ports, work));
}

/** Says so each time that the disk fills up during `work`, and before a failure that a full disk may have caused. */
async function watchingDisk<Result>(work: () => Promise<Result>): Promise<Result> {
  let last: string | undefined;
  const look = () => {
    const home = homeOf('.');
    const message = fullDiskMessage(fs.existsSync(home) ? home : process.cwd());
    if (message && !last) say(message, 'red');
    last = message;
  };
  const timer = setInterval(look, DISK_EVERY_MS);
  try {
    return await work();
  } catch (error) {
    look();
    throw error;
  } finally {
    clearInterval(timer);
  }
}

/** A hold on the folder's server that the first `withEmbedded` takes over. */
let earlyHold: Promise<EmbeddedServer> | undefined;

/** Resolves once the folder's server is on its way. It starts while this process loads the rest of its code. */
export async function startServerEarly(): Promise<{ address: Promise<string | undefined> }> {
  earlyHold = useEmbeddedServer('.', { onProgress: say });
  const address = earlyHold.then((server) => server.address).catch(() => undefined);
  await setImmediate();
  return { address };
}

async function holdEmbedded<Result>(
  ports: EmbeddedOptions,
  work: (temporal: Temporal) => Promise<Result>,
): Promise<Result> {
  const hold = earlyHold ?? useEmbeddedServer('.', { ...ports, onProgress: say });
  earlyHold = undefined;
  const server = await hold;
  const lost = server.closed.then(() => {
    throw new Error(
      "This folder's Temporal server was stopped. Its runs are kept, and the next command starts it again.",
    );
  });
  try {
    return await Promise.race([work({ address: server.address, uiUrl: server.uiUrl, embedded: true }), lost]);
  } finally {
    await server.release();
  }
}

export type ClientWork<Result> = (client: AgentClient, temporal: Temporal) => Promise<Result>;

export function withClient<Result>(work: ClientWork<Result>): Promise<Result> {
  // Load the client while the server starts.
  const loading = import('../../client.js');
  return withTemporal(async (temporal) => {
    const { AgentClient } = await loading;
    // The client finds the folder's server itself, and so knows that nobody named it.
    const client = await AgentClient.connect(temporal.embedded ? {} : { address: temporal.address });
    return work(client, temporal).finally(() => client.close());
  });
}

/** False in a folder that has never had a run, where a command that only reads must not create a server. */
export const hasRuns = (): boolean =>
  Boolean(configuredAddress()) || fs.existsSync(path.join(homeOf('.'), 'temporal.db'));

export async function withRuns<Result>(work: ClientWork<Result>): Promise<Result> {
  if (hasRuns()) return withClient(work);
  throw new Error(`${process.cwd()} has no runs. Go to the folder that they were started in, or set TEMPORAL_ADDRESS.`);
}

export function runUrl({ uiUrl = setting('HOLDFAST_UI_URL') }: Temporal, { temporal }: AgentClient, runId: string) {
  const page = ['namespaces', temporal.options.namespace, 'workflows', runId].map(encodeURIComponent).join('/');
  return uiUrl && `${uiUrl.replace(/\/$/, '')}/${page}`;
}
