// The console in Chromium, on the real handler, under a mount path.
const { randomUUID } = require('node:crypto');
const axe = require('axe-core');
const { createHandler } = require('../../src/http');
const { launchBrowser, listen } = require('./browser');

const MOUNT = '/tools/agents';

/** Each test gets a tenant of its own, and fails if a page throws, breaks its policy or asks another host. */
function useConsole(h) {
  let browser, server, contexts, faults;
  const c = {
    /** Opens a page of the console, signed in as a user of this test's tenant. */
    async open(fragment = '', user = {}, options = {}) {
      const context = await browser.newContext({ locale: 'en-US', ...options });
      contexts.push(context);
      context.setDefaultTimeout(40_000);
      const value = encodeURIComponent(JSON.stringify(user && { id: 'lead', labels: c.labels, ...user }));
      await context.addCookies([{ name: 'user', value, url: server.origin }]);
      const page = await context.newPage();
      page.on('pageerror', (error) => faults.push(error.message));
      page.on(
        'console',
        (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
      );
      page.on('request', (request) => request.url().startsWith(c.url) || faults.push(`Asked for ${request.url()}`));
      await page.goto(c.url + fragment);
      return page;
    },
    start: (agent, input, options) =>
      h.start(agent, input, { ...options, labels: { ...c.labels, ...options?.labels } }),
  };
  beforeAll(async () => {
    const handler = createHandler({
      client: h.client,
      agents: 'all',
      basePath: MOUNT,
      temporalUi: 'http://127.0.0.1:8233',
      authenticate: ({ headers }) => JSON.parse(decodeURIComponent(headers.get('cookie').replace('user=', ''))),
      // Other test files pause tools of this namespace, and their banner would move this page's buttons.
      authorize: ({ may }, action, { scope }) =>
        (!scope || scope.labels?.tenant !== undefined) && (may?.includes(action) ?? true),
    });
    [browser, server] = await Promise.all([launchBrowser(), listen(handler)]);
    c.url = server.origin + MOUNT;
  });
  beforeEach(() => {
    c.labels = { tenant: randomUUID().slice(0, 8) };
    [contexts, faults] = [[], []];
  });
  afterEach(async () => {
    await Promise.all(contexts.map((context) => context.close()));
    expect(faults).toEqual([]);
  });
  afterAll(() => Promise.all([browser?.close(), server?.close()]));
  return c;
}

/** Waits until the text is shown within a page or a part of it. */
const shows = (within, text) => within.getByText(text).first().waitFor();

const press = (within, name) => within.getByRole('button', { name, exact: true }).click();

const TARGETS = ':is(a, button, summary, input, select, textarea):visible';

const tooSmall = (targets) =>
  targets
    .filter((target) => {
      const { width, height } = (target.closest('label') ?? target).getBoundingClientRect();
      return Math.round(Math.min(width, height)) < 44;
    })
    .map(({ outerHTML }) => outerHTML);

/** In light and wide, and in dark and narrow: no serious finding of axe, nothing to scroll sideways, and room for a thumb. */
async function expectAccessible(page) {
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of Object.entries({ dark: 320, light: 1280 })) {
    await page.emulateMedia({ colorScheme, reducedMotion: 'reduce' });
    await page.setViewportSize({ width, height: 800 });
    const { violations } = await page.evaluate('axe.run({ preload: false, resultTypes: ["violations"] })');
    const serious = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
    expect(serious.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)])).toEqual([]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width);
    if (width === 320) expect(await page.locator(TARGETS).evaluateAll(tooSmall)).toEqual([]);
  }
}

module.exports = { expectAccessible, press, shows, useConsole };
