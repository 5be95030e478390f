import type { Client } from '@temporalio/client';
import ms from 'ms';

/** If the namespace may have deleted runs that ended after `since`: up to when, and its retention in words. */
export async function cutByRetention(temporal: Client, since = new Date(0)) {
  const { config } = await temporal.workflowService.describeNamespace({ namespace: temporal.options.namespace });
  const retentionMs = Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0) * 1_000;
  const before = new Date(Date.now() - retentionMs);
  // `--since 30d` was counted back a moment ago, and is no longer than a retention of 30 days.
  if (retentionMs === 0 || +before - +since < 60_000) return undefined;
  return { before, retention: ms(retentionMs, { long: true }) };
}
