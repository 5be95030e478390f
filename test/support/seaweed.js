// A real S3 server on loopback: SeaweedFS, whose `weed` must be on the PATH. `.ci/run` installs it.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { devNull } = require('node:os');
const path = require('node:path');
const { CreateBucketCommand, PutObjectCommand, S3Client } = require('@aws-sdk/client-s3');
const { choosePort, listen } = require('../../src/embedded/ports');
const { until } = require('./until');

const PORTS = ['master', 'volume', 'filer', 's3'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
/** With these the AWS SDK looks nowhere else for credentials or settings. */
const AWS_ENV = {
  AWS_ACCESS_KEY_ID: 'holdfast-test',
  AWS_SECRET_ACCESS_KEY: 'never-printed-secret',
  AWS_REGION: 'us-east-1',
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_DEFAULTS_MODE: 'standard',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
};

function useTestCredentials() {
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
  Object.assign(process.env, AWS_ENV);
}

async function startSeaweed(folder, bucket) {
  useTestCredentials();
  fs.mkdirSync(folder, { recursive: true });
  const ports = {};
  for (const name of PORTS) ports[name] = await choosePort(0);
  const flags = {
    ...ports,
    dir: folder,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 64,
    'volume.max': 30,
    'volume.minFreeSpace': 0,
    'filer.localSocket': path.join(folder, 'filer.sock'),
    s3: true,
    's3.localSocket': path.join(folder, 's3.sock'),
    's3.port.iceberg': 0,
  };
  const args = ['server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const weed = spawn('weed', args, { cwd: folder, env: process.env, stdio: ['ignore', 'ignore', 'pipe'] });
  await once(weed, 'spawn').catch((cause) => {
    throw new Error("These tests need SeaweedFS's `weed` on the PATH. See .ci/run.", { cause });
  });
  let log = '';
  weed.stderr.on('data', (data) => (log = (log + data).slice(-2_000)));
  const closed = once(weed, 'close');
  const stop = () => (weed.kill('SIGKILL'), closed);

  const gate = await startGate(ports['s3.port']);
  const client = new S3Client({ endpoint: gate.url, forcePathStyle: true, maxAttempts: 1 });
  const works = (command) => () => client.send(command).catch((error) => error.name === 'BucketAlreadyOwnedByYou');
  try {
    await until(works(new CreateBucketCommand({ Bucket: bucket })));
    await until(works(new PutObjectCommand({ Bucket: bucket, Key: 'ready', Body: Buffer.alloc(100_000) })));
  } catch (cause) {
    await Promise.all([stop(), gate.close()]);
    throw new Error(`SeaweedFS did not start:\n${log}`, { cause });
  } finally {
    client.destroy();
  }
  return { endpoint: gate.url, setDown: gate.setDown, stop: () => Promise.all([stop(), gate.close()]) };
}

/** Passes connections on, and cuts them while it is down. */
async function startGate(port) {
  const sockets = new Set();
  let isDown = false;
  const cut = () => sockets.forEach((socket) => socket.destroy());
  const server = net.createServer((near) => {
    if (isDown) return near.destroy();
    const far = net.connect(port, '127.0.0.1');
    for (const socket of [near, far]) {
      sockets.add(socket.on('error', () => {}));
      socket.once('close', () => (sockets.delete(socket), near.destroy(), far.destroy()));
    }
    near.pipe(far).pipe(near);
  });
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    setDown: (value) => (isDown = value) && cut(),
    close: () => (cut(), once(server.close(), 'close')),
  };
}

module.exports = { startSeaweed, useTestCredentials };
