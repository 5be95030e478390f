// Temporal as `docker-compose.yml` runs it, with no Docker: the real server on PostgreSQL, set up by `deploy/`.
const { execFile, execFileSync, spawn } = require('node:child_process');
const { randomInt } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { promisify } = require('node:util');
const { until } = require('./until');

const run = promisify(execFile);
const HOST = '127.0.0.1';
const VERSION = '1.31.0';
const MODULE = 'go.temporal.io/server';
const DEPLOY = path.join(__dirname, '../../deploy');
const CACHE = path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache'), 'holdfast');
const HOME = path.join(CACHE, `temporal-server-${VERSION}`);
const SERVICES = ['FRONTEND', 'HISTORY', 'MATCHING', 'WORKER'];

/** Builds the server and its schema tool with Go, once. The schemas are copied last, so they mark a whole install. */
function install() {
  if (fs.existsSync(path.join(HOME, 'schema'))) return;
  console.error(`Building Temporal ${VERSION} into ${HOME}. This takes about ten minutes, once.`);
  const go = (...args) => execFileSync('go', args, { cwd: os.tmpdir(), env: { ...process.env, GOBIN: HOME } });
  go('install', `${MODULE}/cmd/server@v${VERSION}`, `${MODULE}/cmd/tools/sql@v${VERSION}`);
  const source = JSON.parse(go('mod', 'download', '-json', `${MODULE}@v${VERSION}`)).Dir;
  const copy = fs.mkdtempSync(path.join(HOME, 'schema-'));
  fs.cpSync(path.join(source, 'schema/postgresql'), path.join(copy, 'postgresql'), { recursive: true });
  fs.renameSync(copy, path.join(HOME, 'schema'));
}

/** The server stores its members' ports as PostgreSQL's `smallint`, so the ports that the system hands out are too high. */
async function freePorts(names) {
  const { choosePort } = require('../../dist/embedded/ports');
  const ports = new Set();
  while (ports.size < names.length) await choosePort(randomInt(12_000, 32_000)).then(ports.add.bind(ports), () => {});
  return Object.fromEntries([...ports].map((port, index) => [names[index], `${port}`]));
}

/**
 * A process that can be killed and started again, and that ends with this one. Its output goes to `logFile`. If it exits
 * by itself it is restarted, as by Docker: a server that has only just started exits when it loses its database.
 */
function service({ command, args, options, logFile, signal, isReady }) {
  let child;
  const hasEnded = () => child.exitCode !== null || child.signalCode !== null;
  const kill = () => child.kill(signal);
  const restart = () => void self.start().catch(console.error);
  const self = {
    pid: () => child.pid,
    async start() {
      const log = fs.openSync(logFile, 'a');
      child = spawn(command, args, { ...options, stdio: ['ignore', log, log] });
      fs.closeSync(log);
      process.off('exit', kill).on('exit', kill);
      await once(child, 'spawn');
      await until(async () => {
        if (hasEnded()) throw new Error(`${command} ended:\n${fs.readFileSync(logFile, 'utf8').slice(-2_000)}`);
        return isReady().catch(() => false);
      }, 120_000);
      child.once('exit', restart);
    },
    async stop() {
      process.off('exit', kill);
      child?.off('exit', restart);
      if (child && !hasEnded()) await Promise.all([once(child, 'exit'), kill()]);
    },
  };
  return self;
}

async function createPostgres(folder, port) {
  const bin = await run('pg_config', ['--bindir']).then(
    ({ stdout }) => stdout.trim(),
    (cause) => Promise.reject(new Error('Install PostgreSQL, and put its pg_config on PATH.', { cause })),
  );
  // PostgreSQL does not run as root, and another user cannot enter `folder`.
  const data = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-postgres-'));
  const nobody = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;
  if (nobody) fs.chownSync(data, nobody.uid, nobody.gid);
  const options = { cwd: data, ...nobody };
  await run(path.join(bin, 'initdb'), ['-D', data, '-U', 'temporal', '-A', 'trust', '-E', 'UTF8', '-N'], options);
  const postgres = service({
    command: path.join(bin, 'postgres'),
    args: ['-D', data, '-h', HOST, '-p', port, '-k', ''],
    options,
    logFile: path.join(folder, 'postgres.log'),
    // An immediate shutdown: its sessions end with it, and the next start recovers as after a crash.
    signal: 'SIGQUIT',
    isReady: () => run(path.join(bin, 'pg_isready'), ['-h', HOST, '-p', port, '-U', 'temporal']),
  });
  return { ...postgres, data };
}

/** Logs go to `folder`. The data survives `stopServer` and `stopPostgres`, and `stop` removes it. */
async function startProduction({ folder }) {
  install();
  const cli = await require('../../dist/embedded').temporalExecutable(console.error);
  const ownPorts = SERVICES.flatMap((name) => [`${name}_GRPC_PORT`, `${name}_MEMBERSHIP_PORT`]);
  const ports = await freePorts(['DB_PORT', 'FRONTEND_HTTP_PORT', ...ownPorts]);
  const address = `${HOST}:${ports.FRONTEND_GRPC_PORT}`;

  // The scripts call the tools by the names that they have in Temporal's image.
  const bin = fs.mkdtempSync(path.join(folder, 'bin-'));
  fs.symlinkSync(cli, path.join(bin, 'temporal'));
  fs.symlinkSync(path.join(HOME, 'sql'), path.join(bin, 'temporal-sql-tool'));
  const env = {
    PATH: [bin, process.env.PATH].join(path.delimiter),
    HOME: folder,
    ...ports,
    DB: 'postgres12',
    POSTGRES_SEEDS: HOST,
    POSTGRES_USER: 'temporal',
    SCHEMA_DIR: path.join(HOME, 'schema'),
    BIND_ON_IP: HOST,
    TEMPORAL_BROADCAST_ADDRESS: HOST,
    TEMPORAL_ADDRESS: address,
    DYNAMIC_CONFIG_FILE_PATH: path.join(DEPLOY, 'dynamic-config.yaml'),
  };
  const postgres = await createPostgres(folder, ports.DB_PORT);
  const server = service({
    command: path.join(HOME, 'server'),
    args: ['--allow-no-auth', 'start'],
    options: { cwd: folder, env },
    logFile: path.join(folder, 'temporal.log'),
    signal: 'SIGKILL',
    isReady: () => run(cli, ['operator', 'cluster', 'health', '--command-timeout', '2s'], { env }),
  });
  async function stop() {
    await server.stop();
    await postgres.stop();
    fs.rmSync(postgres.data, { recursive: true, force: true, maxRetries: 3 });
  }

  try {
    await postgres.start();
    await run('sh', [path.join(DEPLOY, 'create-schema.sh')], { env });
    await server.start();
    await run('sh', [path.join(DEPLOY, 'create-namespace.sh')], { env });
    // Each of the server's services learns of the namespace and its search attributes by itself.
    const query = ['workflow', 'count', '--query', 'HoldfastLabels = "a"'];
    await until(() => run(cli, query, { env }).catch(() => false));
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    address,
    namespace: 'default',
    get pid() {
      return server.pid();
    },
    stop,
    stopServer: server.stop,
    startServer: server.start,
    stopPostgres: postgres.stop,
    startPostgres: postgres.start,
  };
}

module.exports = { startProduction };
