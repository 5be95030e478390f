/**
 * Counts what this process sends besides HTTP, such as SQL statements, and the programs that it starts. The count is
 * not kept by call, because a busy pool sends one call's statement from the asynchronous context of another.
 */
import { subscribe } from 'node:diagnostics_channel';
import { Socket } from 'node:net';

let count = 0;

export const otherTrafficSoFar = (): number => count;

/** Those of `fetch`. A socket of `node:http` names the message that it carries. */
const fetchSockets = new WeakSet<Socket>();

const isHttp = (socket: Socket & { _httpMessage?: unknown }) => fetchSockets.has(socket) || !!socket._httpMessage;
const isLog = (socket: Socket) => socket === process.stdout || socket === process.stderr;

subscribe('child_process', () => count++);
subscribe('undici:client:sendHeaders', (message) => fetchSockets.add((message as { socket: Socket }).socket));

// Node has no channel for the writes of a socket.
Socket.prototype.write = new Proxy(Reflect.get(Socket.prototype, 'write'), {
  apply(write, socket: Socket, args): unknown {
    if (!isHttp(socket) && !isLog(socket)) count++;
    return Reflect.apply(write, socket, args);
  },
});
