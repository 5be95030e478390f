// A line on loopback to a Temporal server, which a test can cut or stall.
const { once } = require('node:events');
const { connect, createServer } = require('node:net');

async function startLine(target) {
  const [host, port] = target.split(':');
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return near.destroy();
    const far = connect(port, host);
    const hangUp = () => [near, far].forEach((socket) => (socket.destroy(), sockets.delete(socket)));
    for (const socket of [near, far]) sockets.add(socket.on('error', hangUp).on('close', hangUp));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  function cut() {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }
  return {
    address: `127.0.0.1:${server.address().port}`,
    cut,
    /** The connections that are open stay so, and carry nothing more. */
    stall() {
      for (const socket of sockets) socket.unpipe();
    },
    mend: () => void (isCut = false),
    close: () => (cut(), once(server.close(), 'close')),
  };
}

module.exports = { startLine };
