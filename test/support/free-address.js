const { once } = require('node:events');
const { createServer } = require('node:net');

/** A loopback address that nothing listens on. */
async function freeAddress() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

module.exports = { freeAddress };
