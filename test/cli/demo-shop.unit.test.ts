import { refundedOf } from '../../src/cli/demo/bank';
import { support } from '../../src/cli/demo/shop';
import { shopModel } from '../../src/cli/demo/shop-model';
import { NOTICE_MARK } from '../../src/protocol';

const replyTo = (last) => {
  const calls = [{ name: 'get_order' }, { name: 'refund' }];
  const messages = [{ role: 'user', content: 'Refund 1042.' }, { role: 'assistant', content: '', calls }, last];
  return shopModel.complete({ messages }, { signal: new AbortController().signal, onText() {} });
};

test("the demo's model claims nothing about a result that it does not know", async () => {
  expect(await replyTo({ role: 'tool', content: 'Receipt 9' })).toMatchObject({
    text: 'This is what I was told: Receipt 9',
  });
});

test("the demo's model does not take a notice about a refund for a new request", async () => {
  const content = `${NOTICE_MARK} The call refund 1042 has been checked: it did happen.`;
  expect(await replyTo({ role: 'user', content })).toMatchObject({ calls: [] });
});

test("the demo's refund can be undone", () => {
  const { run, undo } = support.tools.get('refund').definition;
  const args = { orderId: '1042', cents: 12_000 };
  run(args, { idempotencyKey: 'first' });
  expect(refundedOf('1042')).toBe(12_000);
  undo(args, {});
  expect(refundedOf('1042')).toBe(0);
});
