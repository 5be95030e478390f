// What bench/ and chaos/ stand on: a Temporal server and child processes of their own, which end with this process.
const { fork } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { startProduction } = require('./production');

/** Settings that would send a request or a trace to another host, or change what is measured. */
const FOREIGN_SETTING = /^(TEMPORAL|OPENAI|HOLDFAST|LANGCHAIN|LANGSMITH|OTEL)_/;

/** With `production`, the server is the one on PostgreSQL, and `rig.production` can stop and start its parts. */
async function startRig(name, { production = false } = {}) {
  const { startServer, temporalExecutable } = require('../../dist/embedded');
  const executable = await temporalExecutable(console.error);
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), `holdfast-${name}-`));
  const dbFile = path.join(folder, 'temporal.db');
  let server = await (production
    ? startProduction({ folder })
    : startServer({ executable, dbFile, port: 0, uiPort: 0 }));
  const { address } = server;

  for (const key of Object.keys(process.env)) if (FOREIGN_SETTING.test(key)) delete process.env[key];
  Object.assign(process.env, {
    HOLDFAST_TEMPORAL_PATH: executable,
    TEMPORAL_ADDRESS: address,
    TEMPORAL_CONFIG_FILE: path.join(folder, 'temporal.toml'),
    OPENAI_AGENTS_DISABLE_TRACING: '1',
  });
  fs.writeFileSync(process.env.TEMPORAL_CONFIG_FILE, '[profile.default]\n');

  const children = new Set();
  // A stopped process would not notice that its parent has gone.
  const killChildren = () => children.forEach((child) => child.kill('SIGKILL'));
  process.on('exit', killChildren);

  return {
    address,
    folder,
    production: production ? server : undefined,
    /** Starts `file`, which calls `serve`, and resolves once it is ready. Its output goes to `<name>.log`. */
    spawn: (file, settings) => spawn(file, { address, folder, ...settings }, (child) => children.add(child)),
    /** The processor time that the server has used. NaN without Linux's /proc, which counts in hundredths of a second. */
    serverCpuMs() {
      if (process.platform !== 'linux') return NaN;
      const [user, system] = fs.readFileSync(`/proc/${server.pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
      return (Number(user) + Number(system)) * 10;
    },
    /** Kills the server, and starts it again on the same database and port. */
    async restartServer(downMs) {
      await (production ? server.stopServer() : server.stop());
      await sleep(downMs);
      if (production) return server.startServer();
      const port = Number(address.split(':')[1]);
      server = await retry(5, () => startServer({ executable, dbFile, port, uiPort: 0 }));
    },
    async close({ keep = false } = {}) {
      killChildren();
      process.off('exit', killChildren);
      await server.stop();
      if (keep) console.error(`The logs${production ? '' : " and Temporal's database"} are in ${folder}`);
      else fs.rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

async function spawn(file, settings, onStart) {
  const logFile = path.join(settings.folder, `${settings.name}.log`);
  const log = fs.openSync(logFile, 'a');
  const child = fork(file, { stdio: ['ignore', log, log, 'ipc'] });
  fs.closeSync(log);
  onStart(child);

  const waiting = new Map();
  let serial = 0;
  const gone = () => new Error(`${settings.name} has ended:\n${fs.readFileSync(logFile, 'utf8').slice(-2_000)}`);
  const exited = new Promise((resolve) => child.once('exit', (code, signal) => resolve(signal ?? code)));
  exited.then(() => waiting.forEach(({ reject }) => reject(gone())));
  child.on('message', ({ id, value, error }) => {
    const { resolve, reject } = waiting.get(id);
    waiting.delete(id);
    return error === undefined ? resolve(value) : reject(new Error(error));
  });
  const call = (method, input) =>
    new Promise((resolve, reject) => {
      waiting.set(++serial, { resolve, reject });
      child.send({ id: serial, method, input }, (error) => error && reject(gone()));
    });
  await call('start', settings).catch((error) => {
    child.kill('SIGKILL');
    throw error;
  });
  return { name: settings.name, call, exited, kill: (signal) => child.kill(signal) };
}

/** The child's side: `start(settings)` returns the methods that the parent can call. */
function serve(start) {
  const methods = {
    start: async (settings) => void Object.assign(methods, await start(settings)),
    usage() {
      const { user, system } = process.cpuUsage();
      return { rss: process.memoryUsage.rss(), cpuMs: (user + system) / 1_000 };
    },
  };
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  process.on('message', async ({ id, method, input }) => {
    try {
      process.send({ id, value: await methods[method](input) });
    } catch (error) {
      console.error(error);
      process.send({ id, error: error.cause?.message ?? error.message });
    }
  });
}

async function retry(attempts, work) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (attempt === attempts) throw error;
      await sleep(500);
    }
  }
}

/** Runs a commander program whose action resolves to whether all is well. Exit codes: 0, 1, and 2 for no verdict. */
function runProgram(program, action) {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
  const fail = (error) => (console.error(error), process.exit(2));
  process.on('uncaughtException', fail);
  program
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .action(async (...args) => {
      if (!fs.existsSync(path.join(__dirname, '../../dist/worker.js'))) fail('Run `npm run build` first.');
      const code = (await action(...args)) ? 0 : 1;
      process.stdout.write('', () => process.exit(code));
    })
    .parseAsync()
    .catch(fail);
}

const table = (head, rows) => [head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');

module.exports = { startRig, serve, retry, runProgram, table };
