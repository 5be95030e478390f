import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { startServer } from '../../src/embedded';
import { launchBrowser } from '../support/browser';
import { until } from '../support/until';

const RUNS = '/api/v1/namespaces/default/workflows';
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-ui-'));
let server, connection, run, browser;

beforeAll(async () => {
  server = await startServer({ dbFile: path.join(folder, 'temporal.db'), port: 0, uiPort: 0 });
  connection = await Connection.connect({ address: server.address });
  run = await new Client({ connection }).workflow.start('any', { workflowId: 'payment', taskQueue: 'nobody' });
  await until(async () => (await statusOf(server.uiUrl + RUNS)) === 200);
  browser = await launchBrowser();
}, 120_000);
afterAll(async () => {
  await Promise.all([browser?.close(), connection.close()]);
  await server.stop();
  fs.rmSync(folder, { recursive: true });
});

/** Undefined from a port that does not speak HTTP/1. */
const statusOf = (url, headers = {}, body?) =>
  new Promise((resolve) => {
    const options = { headers, method: body ? 'POST' : 'GET', agent: false };
    http
      .request(url, options, (reply) => resolve(reply.resume().statusCode))
      .on('error', () => resolve(undefined))
      .end(body);
  });

const signals = async () =>
  (await run.fetchHistory()).events.flatMap(
    (event) => event.workflowExecutionSignaledEventAttributes?.signalName ?? [],
  );

test.each([
  [{ host: 'other.test' }, 403],
  [{ host: '127.0.0.1.other.test' }, 403],
  [{ origin: 'http://other.test' }, 403],
  [{ origin: 'http://127.0.0.1:1' }, 403],
  [{ origin: 'null' }, 403],
  [{ host: 'localhost:9000', origin: 'http://localhost:9000' }, 200],
])('the UI answers %j with %d', async (headers, status) => {
  expect(await statusOf(server.uiUrl + RUNS, headers)).toBe(status);
});

test("a page can neither list nor signal runs on any of the server's own ports", async () => {
  const addresses = execFileSync('ss', ['-Hltnp'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(`pid=${server.pid},`))
    .map((line) => line.split(/\s+/)[3]);
  const answering = [];
  for (const address of addresses) {
    for (const headers of [{ host: 'other.test' }, { origin: 'http://other.test' }]) {
      await statusOf(
        `http://${address}${RUNS}/payment/signal/forged`,
        { ...headers, 'content-type': 'text/plain' },
        '{}',
      );
      if ((await statusOf(`http://${address}${RUNS}`, headers)) === 200) answering.push(address);
    }
  }
  expect(await signals()).not.toContain('forged');

  // Only the UI behind the guard answers, and a browser does not connect to it.
  expect(new Set(answering).size).toBe(1);
  const page = await browser.newPage();
  await expect(page.goto(`http://${answering[0]}${RUNS}`)).rejects.toThrow('ERR_UNSAFE_PORT');
});

test("a run's link opens it, and the UI sends a signal", async () => {
  const page = await browser.newPage();
  await page.goto(`${server.uiUrl}/namespaces/default/workflows/payment`);
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByText('Send a Signal').filter({ visible: true }).click();
  const dialog = page.getByRole('dialog', { name: 'Send a Signal' });
  await dialog.getByTestId('signal-name').fill('hello');
  await dialog.getByRole('button', { name: 'Submit' }).click();
  await until(async () => (await signals()).length > 0);
  expect(await signals()).toEqual(['hello']);
}, 120_000);
