// The workflows of an application that was on Temporal before it had agents.
import { executeChild } from '@temporalio/workflow';
import { agentRun } from '../../../dist/workflows';

export * from '../../../dist/workflows';

export async function onboard(agent) {
  const { output } = await executeChild(agentRun, { args: [{ agent, input: 'Welcome them.' }] });
  return `The agent said: ${output}`;
}
