import type { StepRequest } from '../../client';
import { fileLines } from '../render/file-lines';
import { block, joined, line } from '../render/format';
import { type Line, printJson, printLines } from '../render/terminal';
import { withRuns } from '../session/temporal';

export const showRequest = (id: string, step: number, { json }: { json?: boolean }): Promise<void> =>
  withRuns(async (client) => {
    const request = await client.get(id).request(step);
    if (json) printJson(request);
    else printLines(requestLines(id, request));
  });

function requestLines(id: string, { step, model, purpose, toolChoice, ...request }: StepRequest): Line[] {
  const section = (title: string, text: string) => [line(title, 'cyan'), ...(text ? block(text) : [])];
  const title = joined(
    `Step ${step} of run ${id}, before middleware`,
    model,
    purpose?.replace('_', ' '),
    toolChoice && 'no tool may be called',
  );
  return [
    line(title, 'bold'),
    ...section('Instructions', request.instructions),
    ...request.tools.flatMap(({ name, description, parameters }) =>
      section(`Tool ${name}`, `${description}\n${JSON.stringify(parameters)}`),
    ),
    ...request.messages.flatMap((message, index) => [
      ...section(`Message ${index + 1}: ${message.role}`, message.content),
      ...(message.role === 'assistant' ? [] : fileLines(message.files)),
      ...((message.role === 'assistant' && message.calls) || []).map(({ name, args }) =>
        line(`  calls ${name} ${JSON.stringify(args)}`),
      ),
    ]),
  ];
}
