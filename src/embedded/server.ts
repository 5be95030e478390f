import { type ChildProcess, execFile, spawn } from 'node:child_process';
import fs from 'node:fs';
import { devNull } from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { clip } from '../text';
import { temporalExecutable } from './executable';
import { choosePort, LOOPBACK, portBlockedInBrowsers } from './ports';
import { limitListings, SEE_RETENTION_SOON, settingsFor } from './settings';
import { guardUi, placeForUi } from './ui-guard';

export interface Ports {
  /** The gRPC port. A busy one is an error, and 0 is any free port. */
  port?: number;
  uiPort?: number;
}

export interface ServerOptions extends Ports {
  /** How long a new database keeps a run that has ended, such as `720h`. Default: a day. */
  retention?: string;
  /** The SQLite file, which is created if it is missing. */
  dbFile: string;
  /** Tried before any free port, where no port is named. */
  prefer?: Ports;
  /** Default: what `temporalExecutable()` finds. */
  executable?: string;
  /** Default: production's limit of 10. */
  listingsPerSecond?: number;
}

export interface Endpoints {
  address: string;
  uiUrl: string;
}

export interface ServerProcess extends Endpoints {
  pid: number;
  /** Resolves when the process has ended, for whatever reason. */
  closed: Promise<void>;
  stop(): Promise<void>;
}

const START_TIMEOUT_MS = 60_000;
const PORT_ATTEMPTS = 5;

/** Starts Temporal's dev server on loopback, ready for a workflow. It never outlives this process. */
export async function startServer(options: ServerOptions): Promise<ServerProcess> {
  const executable = options.executable ?? (await temporalExecutable());
  for (let attempt = 1; ; attempt++) {
    const port = await choosePort(options.port, options.prefer?.port);
    const uiPort = await choosePort(options.uiPort, options.prefer?.uiPort);
    const namedTwice = port === options.port && port === options.uiPort;
    if (namedTwice) throw new Error(`The UI needs a port other than ${port}.`);
    try {
      return await withDatabase(options.dbFile, async (isNew) => {
        const retention = isNew ? options.retention : undefined;
        return launch(executable, { ...options, port, uiPort, retention });
      });
    } catch (error) {
      // Another process can take a port between our check and Temporal's use of it.
      if (attempt === PORT_ATTEMPTS || !/bind: |EADDRINUSE/.test((error as Error).message)) throw error;
    }
  }
}

/** Temporal creates its tables only in a missing file, so a first start that was cut short must leave none. */
async function withDatabase(dbFile: string, start: (isNew: boolean) => Promise<ServerProcess>): Promise<ServerProcess> {
  const unfinished = `${dbFile}.unfinished`;
  const isNew = fs.existsSync(unfinished) || !fs.existsSync(dbFile);
  if (isNew) {
    fs.mkdirSync(path.dirname(dbFile), { recursive: true });
    fs.writeFileSync(unfinished, '');
    for (const suffix of ['', '-wal', '-shm', '-journal']) fs.rmSync(dbFile + suffix, { force: true });
  }
  const server = await start(isNew);
  fs.rmSync(unfinished, { force: true });
  return server;
}

async function launch(executable: string, options: ServerOptions): Promise<ServerProcess> {
  const { dbFile, port, uiPort, retention, listingsPerSecond } = options;
  const address = `${LOOPBACK}:${port}`;
  const settings = [
    ...(await settingsFor(executable)),
    ...limitListings(listingsPerSecond),
    ...(retention ? SEE_RETENTION_SOON : []),
  ];
  const ui = await placeForUi();
  // Metrics cannot be turned off. They hold no run's content, so any port will do once the blocked ones are taken.
  const metricsPort = (await portBlockedInBrowsers()) ?? 0;
  const where = [
    ...['--ip', LOOPBACK, '--port', `${port}`, '--metrics-port', `${metricsPort}`],
    ...['--ui-ip', ui.host, '--ui-port', `${ui.port}`],
  ];
  const stopGuard = await guardUi(ui, uiPort!);
  // Temporal reads the file's name as part of a URL, where a folder with ? or # in its name would cut it short.
  const database = ['--db-filename', path.basename(dbFile)];
  const child = spawn(executable, ['server', 'start-dev', ...where, ...database, ...settings], {
    cwd: path.dirname(dbFile),
    env: ownEnvironment(),
    stdio: ['ignore', 'pipe', 'pipe'],
    windowsHide: true,
  });
  endWithThisProcess(child);

  const closed = new Promise((resolve) => child.once('close', resolve)).then(async () => void (await stopGuard()));
  // Killing is safe, since all that Temporal has acknowledged is on disk. A graceful stop takes a second or more.
  const stop = () => (child.kill('SIGKILL'), closed);
  try {
    await serving(child);
    if (retention) await setRetention(executable, address, retention);
  } catch (cause) {
    await stop();
    throw new Error(`Temporal (${executable}) did not start on ${dbFile}: ${(cause as Error).message}`, { cause });
  }
  return { address, uiUrl: `http://${LOOPBACK}:${uiPort}`, pid: child.pid!, closed, stop };
}

const ownEnvironment = () =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TEMPORAL|OTEL)_/.test(name)));

/** The dev server has no flag for this. The user's profiles are for other servers, so none is read. */
async function setRetention(executable: string, address: string, retention: string): Promise<void> {
  const where = ['--address', address, '--namespace', 'default', '--env-file', devNull];
  await promisify(execFile)(executable, ['operator', 'namespace', 'update', ...where, '--retention', retention], {
    env: { ...ownEnvironment(), TEMPORAL_CONFIG_FILE: devNull },
    timeout: START_TIMEOUT_MS,
    windowsHide: true,
  });
}

/**
 * Resolves when the process says that it serves; an answer on the port could come from another server. It takes the log
 * line or the banner, whichever is first: the banner can be a second late, while Temporal hashes its executable.
 */
function serving(child: ChildProcess): Promise<void> {
  let timer: NodeJS.Timeout;
  const problems: string[] = [];
  return new Promise<void>((resolve, reject) => {
    const fail = (why: string) => reject(new Error([why, ...problems].join('\n')));
    timer = setTimeout(fail, START_TIMEOUT_MS, `it was not ready after ${START_TIMEOUT_MS / 1000} s.`);
    child.on('error', reject).once('close', (code, signal) => fail(`it ended with ${signal ?? `exit code ${code}`}.`));
    for (const input of [child.stdout!, child.stderr!]) {
      createInterface({ input }).on('line', (line) => {
        if (/Frontend is now healthy|Metrics: +http/.test(line)) resolve();
        else if (problems.length < 10 && !/level=(INFO|WARN)/.test(line)) problems.push(clip(line, 600));
      });
    }
  }).finally(() => clearTimeout(timer));
}

/**
 * No handler of ours runs on SIGKILL, so a shell waits for its input to close and then kills the server.
 * Windows ends a process's children by itself.
 */
function endWithThisProcess(child: ChildProcess): void {
  if (process.platform === 'win32' || child.pid === undefined) return;
  const watcher = spawn('/bin/sh', ['-c', `read _; kill -9 ${child.pid}`], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  child.once('exit', () => watcher.kill('SIGKILL'));
}
