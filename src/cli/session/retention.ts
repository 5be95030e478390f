import type { AgentClient } from '../../client';
import { cutByRetention } from '../../client/retention';
import { time } from '../render/format';
import { say } from '../render/terminal';

/** Says so if the namespace has deleted runs that ended after `since`, or would have. */
export async function mentionRetention({ temporal }: AgentClient, since: Date | undefined): Promise<void> {
  const cut = since && (await cutByRetention(temporal, since));
  if (!cut) return;
  const { retention, before } = cut;
  say(`The namespace's retention is ${retention}, so runs that ended before ${time(before)} are left out.`, 'yellow');
}
