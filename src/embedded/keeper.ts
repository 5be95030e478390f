// The keeper: a program that runs a folder's server for as long as any command uses it. It is forked in `.holdfast/`
// with its options as JSON. Each user holds a socket to it, called a link. The system closes that socket however the
// user's process ends, so nobody has to clean up.
import fs from 'node:fs';
import net from 'node:net';
import { identityOf, KEEPER_FILE, type KeeperFile, linkToKeeper, type Report } from './link';
import { withLock } from './lock';
import { listen } from './ports';
import { type ServerProcess, type ServerOptions, startServer } from './server';

const options = JSON.parse(process.argv[2]!) as ServerOptions;
const identity = identityOf('.');
const users = new Set<net.Socket>();
let server: Promise<ServerProcess> | undefined;
let leaving = false;

function addUser(user: net.Socket): void {
  user.on('error', () => {}).write(`${identity}\n`);
  if (leaving) return;

  users.add(user);
  const removeUser = () => {
    users.delete(user);
    if (!leaveIfUnused()) user.end();
  };
  user.once('end', removeUser).once('close', removeUser).resume();
  void report().then((result) => user.writable && user.write(`${JSON.stringify(result)}\n`));
}

async function report(): Promise<Report> {
  try {
    const { address, uiUrl, closed } = await (server ??= startServer(options));
    void closed.then(leave);
    return { address, uiUrl };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

/** The process that forked us counts as a user until it has had the time to link. */
function leaveIfUnused(): boolean {
  if (users.size === 0 && !process.connected) void leave();
  return leaving;
}

/** Leaves the links open until the process exits, so that a user who sees one close knows that the database is free. */
async function leave(): Promise<void> {
  if (leaving) return;
  leaving = true;
  await server?.then((running) => running.stop()).catch(() => {});
  fs.rmSync(KEEPER_FILE, { force: true });
  process.exit();
}

async function becomeKeeper(): Promise<boolean> {
  const otherKeeper = await linkToKeeper('.');
  if (otherKeeper) return false;
  const file: KeeperFile = { port: await listen(net.createServer({ allowHalfOpen: true }, addUser)), pid: process.pid };
  fs.writeFileSync(KEEPER_FILE, JSON.stringify(file));
  return true;
}

withLock(KEEPER_FILE, becomeKeeper).then(
  (elected) => {
    if (!elected) process.exit();
    process.once('disconnect', leaveIfUnused).send?.('listening', () => {});
    // The process that forked us may be too busy to link for a second or two.
    if (!leaveIfUnused()) void report();
  },
  (error: Error) => {
    console.error(error.message);
    process.exit(1);
  },
);
