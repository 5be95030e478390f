// How a process reaches a folder's keeper. Keepers of other releases speak this too: add fields, change none.
// The keeper sends two lines, the folder's identity at once and a `Report` when it has one. It reads nothing.
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { LOOPBACK } from './ports';
import type { Endpoints } from './server';

export const KEEPER_FILE = 'keeper.json';
/** `pid` is only for a person to read. No code uses it, since another process may have that id by now. */
export type KeeperFile = { port: number; pid: number };
export type Report = Endpoints | { error: string };

export interface Link {
  /** Undefined if the keeper was already stopping, and has now exited. */
  report(): Promise<Report | undefined>;
  closed: Promise<void>;
  /** For the last user, this resolves when the server has stopped. */
  release(): Promise<void>;
}

const TICK_MS = 100;
const GREETING_TICKS = 30;

export const homeOf = (folder: string): string => path.resolve(folder, '.holdfast');

/** Names a folder by its inode, so that a moved folder keeps its server and a copy gets its own. */
export function identityOf(home: string): string {
  const { dev, ino } = fs.statSync(home, { bigint: true });
  return `holdfast ${dev}:${ino}`;
}

/** The address of the folder's running server, if it has one. This starts nothing. */
export async function findEmbeddedServer(folder: string): Promise<string | undefined> {
  const link = await linkToKeeper(homeOf(folder));
  const report = await link?.report();
  await link?.release();
  return report && 'address' in report ? report.address : undefined;
}

/** The server runs for as long as any link is open. */
export async function linkToKeeper(home: string): Promise<Link | undefined> {
  const port = keeperPort(home);
  if (port === undefined) return undefined;
  const identity = identityOf(home);

  const socket = net.connect(port, LOOPBACK).on('error', () => {});
  const closed = new Promise<void>((resolve) => socket.once('close', () => resolve()));
  const lines = createInterface({ input: socket }).on('error', () => {});
  const iterator = lines[Symbol.asyncIterator]();
  const nextLine = () =>
    Promise.race([iterator.next().then(({ value }) => value as string | undefined), closed]).catch(() => {});

  // The timeout counts ticks and not time, so that a stall of our own event loop is not blamed on the keeper.
  let ticks = 0;
  const timer = setInterval(() => ++ticks === GREETING_TICKS && socket.destroy(), TICK_MS);
  const greeting = await nextLine();
  clearInterval(timer);
  if (greeting !== identity) return void socket.destroy();

  return {
    closed,
    report: () => nextLine().then((line) => (line ? (JSON.parse(line) as Report) : undefined)),
    release: () => (socket.end(), closed),
  };
}

function keeperPort(home: string): number | undefined {
  try {
    const { port } = JSON.parse(fs.readFileSync(path.join(home, KEEPER_FILE), 'utf8')) as KeeperFile;
    return Number.isInteger(port) && port > 0 && port < 65_536 ? port : undefined;
  } catch {
    return undefined;
  }
}
