import type { StepRequest } from '../../src/client';
import { get } from '../api';
import { count } from '../format';
import { Dialog } from '../ui/dialog';
import { Await } from '../ui/states';
import { Block } from '../ui/values';
import { useData } from '../use-data';

type Message = StepRequest['messages'][number];

const ROLES: Record<Message['role'], string> = { user: 'Person', assistant: 'Model', tool: 'Tool result' };

function linesOf(message: Message): string[] {
  if (message.role !== 'assistant')
    return [message.content, ...(message.files ?? []).map(({ name }) => `File: ${name}`)];
  return [message.content, ...(message.calls ?? []).map(({ name, args }) => `Calls ${name} ${JSON.stringify(args)}`)];
}

export function RequestDialog({ runId, step, onClose }: { runId: string; step: number; onClose: () => void }) {
  const request = useData(runId, () => get<StepRequest>(['runs', runId, 'requests', String(step)]));
  return (
    <Dialog wide title={`What the model saw in step ${step}`} onClose={onClose}>
      <div class="stack">
        <Await loaded={request}>
          {({ model, instructions, tools, messages }) => (
            <>
              <p class="muted">The request to “{model}”, before any middleware.</p>
              <Part name="Instructions" text={instructions} />
              <details>
                <summary>{count(tools.length, 'tool')}</summary>
                <div class="stack">
                  {tools.map(({ name, description, parameters }) => (
                    <Part name={name} text={`${description}\n\n${JSON.stringify(parameters, null, 2)}`} />
                  ))}
                </div>
              </details>
              {messages.map((message) => (
                <Part name={ROLES[message.role]} text={linesOf(message).filter(Boolean).join('\n')} />
              ))}
            </>
          )}
        </Await>
      </div>
    </Dialog>
  );
}

const Part = ({ name, text }: { name: string; text: string }) => (
  <div class="field">
    <h3>{name}</h3>
    <Block text={text} />
  </div>
);
