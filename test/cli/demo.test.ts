import fs from 'node:fs';
import { useCli } from '../support/cli';

const folder = useCli();

test("the demo kills its worker in mid-refund, refunds once, ignores the user's settings and leaves nothing", async () => {
  const temp = folder();
  const home = folder({ '.env': 'TEMPORAL_API_KEY=unused\nHOLDFAST_ENCRYPTION_KEYS=wrong' }, { TMPDIR: temp.dir });
  const { code, stdout, stderr } = await home.run('demo', '--json');

  expect(stderr).toMatch(/model is scripted[^]*not_found[^]*✓ read_file[^]*approved · by demo[^]*SIGKILL/);
  expect(stderr).toMatch(/✓ refund .* outcome checked after a loss/);
  expect(JSON.parse(stdout)).toMatchObject({
    result: { status: 'completed', output: 'Order 42: refunded $79.00.', unknownOutcomes: [] },
    ledger: [{ orderId: '42', cents: 7900 }],
  });
  expect(code).toBe(0);

  expect([...fs.readdirSync(temp.dir), ...fs.readdirSync(home.dir)]).toEqual(['.env']);
  for (const pid of stderr.match(/Worker (\d+) is killed with SIGKILL, and (\d+)/).slice(1)) {
    expect(() => process.kill(Number(pid), 0)).toThrow('ESRCH');
  }
});
