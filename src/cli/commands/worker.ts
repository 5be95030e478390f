import { createWorker, type CreateWorkerOptions } from '../../worker';
import { findAgentsFile, loadAgents } from '../session/agents-file';
import { UsageError } from '../exit';
import { aborted, catchInterrupts } from '../session/interrupt';
import { withTemporal } from '../session/temporal';
import { print } from '../render/terminal';

type Flags = { agents?: string; deployment?: string; buildId?: string } & Pick<
  CreateWorkerOptions,
  | 'taskQueue'
  | 'metricsAddress'
  | 'tracing'
  | 'logArguments'
  | 'logLevel'
  | 'concurrency'
  | 'toolConcurrency'
  | 'heartbeatInterval'
>;

export async function worker({ agents: named, deployment: name, buildId, ...options }: Flags): Promise<void> {
  if (!name !== !buildId) throw new UsageError('Give --deployment and --build-id together.');
  const deployment = name && buildId ? { name, buildId } : undefined;
  const file = findAgentsFile(named);
  if (!file) throw new UsageError('No agents.ts here. Name a file with --agents, or write one with `holdfast init`.');
  const agents = await loadAgents(file);

  await withTemporal(async ({ address }) => {
    const worker = await createWorker({ ...options, deployment, agents, address, handleSignals: false });
    const interrupted = catchInterrupts();
    print(`Serving ${agents.map(({ name }) => name).join(', ')} on task queue "${worker.taskQueue}" at ${address}.`);
    await worker.runUntil(() => aborted(interrupted));
  });
}
