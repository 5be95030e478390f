import MiniSearch from 'minisearch';
import { z } from 'zod';
import { agentTool, defineAgent } from '../../src';
import { withListedTools } from '../../src/activities/listed-tools';
import { searchTools } from '../../src/agent/tool-search';
import { standInFor } from '../../src/agent/unlisted-tools';
import { latestFound } from '../../src/protocol';
import { play as rehearse } from '../../src/rehearsal/play';
import { scriptedModel, testRun } from '../../src/testing';
import { play, spyTool } from '../support/play';
import { clerkOf, paid, recordingOf } from '../support/recordings';

const deferred = (name, description = 'Does a thing.', more = {}) =>
  spyTool(name, more.effect ?? 'read', more.run, { deferred: true, description, ...more });
const reports = (count) => Array.from({ length: count }, (_, n) => deferred(`report_${n}`, 'Makes a report.'));
const find = (query) => ({ tool: 'find_tools', args: { query } });
const call = (tool, args = {}) => ({ tool, args });
const offered = ({ tools }) => tools.map(({ name }) => name);
const agentOf = (tools, more) =>
  defineAgent({ name: 'a', instructions: 'Help.', model: scriptedModel([]), tools, ...more });

describe('the search', () => {
  const parcel = z.object({ to: z.array(z.object({ postCode: z.string().describe('Of the recipient.') })) });
  const tools = [
    deferred('give_back', 'Refunds an order to the customer.'),
    deferred('getPDFInvoice'),
    deferred('list-companies'),
    deferred('open_issue', 'Opens one on GitHub.'),
    deferred('ship', 'Sends a parcel.', { input: parcel }),
    deferred('weather', '查询天气'),
    ...reports(30),
  ];

  test.each([
    ['refund an order', 'give_back'],
    ['give', 'give_back'],
    ['pdf', 'getPDFInvoice'],
    ['invoices', 'getPDFInvoice'],
    ['invoise', 'getPDFInvoice'],
    ['company', 'list-companies'],
    ['github', 'open_issue'],
    ['post code', 'ship'],
    ['recipient', 'ship'],
    ['天气', 'weather'],
    ['I need report_2', 'report_2'],
  ])('"%s" finds %s first', (query, name) => expect(searchTools(tools, query)[0]).toBe(name));

  test.each(['', 'the', '(*', 'volcano', 'constructor'])('"%s" finds nothing', (query) =>
    expect(searchTools(tools, query)).toEqual([]),
  );
});

test('a tool is offered once it is found, and its approval and key are its own', async () => {
  const pay = deferred('pay', 'Refunds an order.', { effect: 'write', needsApproval: true, key: () => 'one' });
  const { requests, approvals } = await play(
    { tools: [pay, spyTool('look', 'read'), ...reports(20)] },
    [find('refund'), call('pay'), call('pay'), 'Done.'],
    { decisions: [{ type: 'approve' }] },
  );
  expect(requests.map(offered)).toEqual([['look', 'find_tools'], ...Array(3).fill(['look', 'find_tools', 'pay'])]);
  expect([approvals.map(({ tool }) => tool), pay.calls.length]).toEqual([['pay'], 1]);
});

test('a search adds five tools at most, and one that finds none suggests words', async () => {
  const { requests, results } = await play({ tools: reports(20) }, [find('volcano'), find('report'), 'Done.']);
  expect(requests.map(({ tools }) => tools.length)).toEqual([1, 1, 6]);
  expect(results).toEqual([expect.stringMatching(/No tool matches.*: report\./), expect.stringMatching(/More tools/)]);
});

test('the offered tools keep their order, and are the 40 that were found or called last', async () => {
  const names = Array.from({ length: 50 }, (_, n) => `t${n}`);
  const searches = (from, to) => names.slice(from, to).map(find);
  const script = [searches(0, 40).reverse(), call('t39'), searches(40, 50), 'Done.'];
  const { requests } = await play({ tools: names.map((name) => deferred(name)) }, script);
  expect(offered(requests[2])).toEqual(offered(requests[1]));
  expect(requests[3].tools).toHaveLength(41);
  expect(offered(requests[3])).toEqual(expect.arrayContaining(['t39', ...names.slice(40)]));
  expect(offered(requests[3]).slice(1)).toEqual(names.filter((name) => offered(requests[3]).includes(name)));
});

test("an agent's tools are indexed once for all searches", async () => {
  const added = jest.spyOn(MiniSearch.prototype, 'add');
  await play({ tools: [deferred('read_order')] }, [find('order'), find('read'), 'Done.']);
  const names = added.mock.calls.map(([{ name }]) => name);
  added.mockRestore();
  expect(names.filter((name) => name === 'read_order')).toHaveLength(1);
});

test('a summary keeps the 40 tools that were offered, with one that was found first and called last', () => {
  const names = Array.from({ length: 70 }, (_, n) => `t${n}`);
  const found = names.map((name) => ({ role: 'tool', content: '', facts: { found: [name] } }));
  const called = { role: 'assistant', content: '', calls: ['t0', 'look'].map((name) => ({ name, args: {} })) };
  expect(latestFound([...found, called])).toEqual([...names.slice(-39), 't0']);
});

test('a call of a tool that was not found does not run, and gets the tool offered', async () => {
  const pay = deferred('pay', 'Pays.', { effect: 'write' });
  const { requests, results } = await play({ tools: [pay] }, [call('pay', { n: 1 }), call('pay', { n: 2 }), 'Done.']);
  expect(results[0]).toMatch(/did not run.*definition/);
  expect([offered(requests[1]), pay.calls]).toEqual([['find_tools', 'pay'], [{ n: 2 }]]);
});

test('no error lists 500 names', async () => {
  const tools = reports(500);
  const { results } = await play({ tools }, [call('nope'), 'Done.']);
  expect(results[0]).toContain('Tools: find_tools. Search for others with find_tools.');
  const { message } = await play({ tools }, [], { allowTools: ['nope'] });
  expect(message).toMatch(/report_49 and 451 more\)/);
});

test('a run neither finds, hears of nor calls a tool that allowTools leaves out', async () => {
  const tools = [deferred('read_order'), deferred('wipe_order'), spyTool('look', 'read')];
  const script = [find('order'), find('volcano'), call('wipe_order'), call('wipe_order'), 'Done.'];
  const { requests, results } = await play({ tools }, script, { allowTools: ['read_order'] });
  expect([offered(requests.at(-1)), tools[1].calls]).toEqual([['find_tools', 'read_order'], []]);
  expect(results.slice(0, 2).join()).not.toContain('wipe');
  expect(offered((await play({ tools }, ['Done.'], { allowTools: ['look'] })).requests[0])).toEqual(['look']);
});

test("a sub-agent can be deferred, and finds no side effect that its caller's allowTools leaves out", async () => {
  const helper = agentOf([deferred('read_order'), deferred('wipe_order', 'Wipes.', { effect: 'write' })]);
  const tools = [agentTool(helper, { description: 'Helps.', deferred: true })];
  const script = [find('help'), call('a', { task: 'Look.' }), find('order'), 'Seen.', 'Done.'];
  const { requests } = await play({ tools }, script, { allowTools: ['a'] });
  expect(requests.slice(0, 4).map(offered)).toEqual([
    ['find_tools'],
    ['find_tools', 'a'],
    ['find_tools'],
    ['find_tools', 'read_order'],
  ]);
});

test('the name find_tools is taken only if a tool is deferred', async () => {
  const own = spyTool('find_tools', 'read', () => ({ found: ['x'] }));
  expect(() => agentOf([own, deferred('x')])).toThrow(/"find_tools" is taken, since some tools are `deferred`/);
  await play({ tools: [own] }, [find('x'), 'Done.']);
  expect(own.calls).toEqual([{ query: 'x' }]);
});

test.each([
  ['rewords the result', (result) => `<data>${JSON.stringify(result)}</data>`, ['one_order', 'two_order']],
  ['narrows it', () => ({ found: ['two_order'] }), ['two_order']],
])('middleware that %s decides what is offered', async (_, change, expected) => {
  const middleware = [{ name: 'm', wrapToolCall: async (asked, next) => change(await next(asked)) }];
  const tools = [deferred('one_order'), deferred('two_order')];
  const { requests } = await play({ tools, middleware }, [find('order'), 'Done.']);
  expect(offered(requests[1])).toEqual(['find_tools', ...expected]);
});

test.each([[[]], [[deferred('early')]]])('tools that a server lists late are found (%#)', async (others) => {
  const late = [deferred('late_order')];
  const agent = agentOf([...others, standInFor({ cause: 'Down.', listed: () => late, close: async () => {} })]);
  const model = scriptedModel([find('order'), 'Done.']);
  await testRun(withListedTools(agent), 'Go.', { model });
  expect(offered(model.requests[1])).toEqual(['find_tools', 'late_order']);
});

describe('in a small context window', () => {
  /** Finds `archive`, and then reads pages. It gives the requests that were not for a summary. */
  async function read(pages, description) {
    let step = 0;
    const scripted = scriptedModel(({ tools }) => {
      if (tools.length === 0) return 'A summary.';
      return ++step === 1
        ? find('archive')
        : step <= pages + 1
          ? call('page', { step, pad: 'y'.repeat(900) })
          : 'Done.';
    });
    const tools = [deferred('archive', description), spyTool('page', 'read', () => 'x'.repeat(900))];
    const ending = await testRun(
      agentOf(tools, { model: { ...scripted, contextWindow: 8_000 }, limits: { modelCalls: 60 } }),
      'Go.',
    );
    expect(ending.status).toBe('completed');
    return scripted.requests.filter((request) => request.tools.length > 0);
  }
  const bytesOf = ({ instructions, tools, messages }) => JSON.stringify([instructions, tools, messages]).length;

  test('a found tool outlasts the summary of its search', async () => {
    const last = (await read(22, 'Files.')).at(-1);
    expect(JSON.stringify(last.messages)).not.toContain('find_tools');
    expect(offered(last)).toContain('archive');
  });

  test('a found tool takes room from the conversation', async () => {
    const [small, large] = [await read(20, 'Files.'), await read(20, 'Files. '.repeat(1_500))];
    const most = (requests) => Math.max(...requests.map(bytesOf));
    expect(most(large)).toBeLessThan(most(small) + 2_000);
  });
});

test("a rehearsal searches today's tools, whatever the recording has", async () => {
  const ran = [];
  const model = scriptedModel([find('pays'), call('pay', { id: 'a' }), 'Done.']);
  const agent = clerkOf(ran, { pay: { deferred: true } });
  const played = await rehearse(agent, recordingOf([paid({ id: 'a' }), 'Done.']), { model });
  expect([played.stopped, played.unmatched, played.liveReads, ran]).toEqual([undefined, [], [], []]);
  expect(model.requests.slice(0, 2).map(offered)).toEqual([
    ['look', 'find_tools'],
    ['look', 'find_tools', 'pay'],
  ]);
});
