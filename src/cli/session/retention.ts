import ms from 'ms';
import type { AgentClient } from '../../client';
import { time } from '../render/format';
import { say } from '../render/terminal';

/** Says so if the namespace has deleted runs that ended after `since`, or would have. */
export async function mentionRetention({ temporal }: AgentClient, since: Date | undefined): Promise<void> {
  if (!since) return;
  const { config } = await temporal.workflowService.describeNamespace({ namespace: temporal.options.namespace });
  const retentionMs = Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0) * 1_000;
  const earliest = new Date(Date.now() - retentionMs);
  // `--since 30d` was counted back a moment ago, and is no longer than a retention of 30 days.
  if (retentionMs === 0 || +earliest - +since < 60_000) return;
  say(
    `The namespace's retention is ${ms(retentionMs, { long: true })}, so runs that ended before ${time(earliest)} are left out.`,
    'yellow',
  );
}
