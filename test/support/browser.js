// Chromium, for the console's tests and its benchmark. It can reach loopback and nothing else.
const { once } = require('node:events');
const { existsSync } = require('node:fs');
const { serve } = require('@hono/node-server');
const { chromium } = require('playwright-core');

function launchBrowser() {
  const executablePath = process.env.CHROMIUM_PATH ?? '/usr/bin/chromium';
  if (!existsSync(executablePath))
    throw new Error(`There is no Chromium at ${executablePath}. Install it, or set CHROMIUM_PATH.`);
  const offline = ['--disable-background-networking', '--disable-component-update', '--no-proxy-server'];
  return chromium.launch({
    executablePath,
    args: [...offline, '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
}

/** Serves a fetch handler on loopback. */
async function listen(fetch) {
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  await once(server, 'listening');
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    close() {
      server.closeAllConnections();
      return once(server.close(), 'close');
    },
  };
}

module.exports = { launchBrowser, listen };
