import { card } from '../../src/cli/render/approval-card';
import { mayPassUnasked } from '../../src/cli/session/prompt';
import { play, spyTool } from '../support/play';

test("the terminal marks a user's confirmation as theirs, and --yes may give it", async () => {
  const pay = spyTool('pay', 'write', undefined, { needsApproval: { from: 'user' } });
  const { approvals } = await play({ tools: [pay] }, [{ tool: 'pay' }, 'Done.']);
  expect(JSON.stringify(card(approvals[0]))).toContain('waits for the user to confirm it');
  expect(mayPassUnasked(approvals[0])).toBe(true);
});
