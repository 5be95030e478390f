import type { ComponentChildren } from 'preact';
import type { StepRequest } from '../../src/client';
import { get } from '../api';
import { count, words } from '../format';
import { Dialog } from '../ui/dialog';
import { Await } from '../ui/states';
import { Block, Value } from '../ui/values';
import { useData } from '../use-data';

type Message = StepRequest['messages'][number];

const ROLES: Record<Message['role'], string> = { user: 'Person', assistant: 'Model', tool: 'Tool result' };

function Said({ message }: { message: Message }) {
  const [calls = [], files = []] = message.role === 'assistant' ? [message.calls] : [undefined, message.files];
  const lines = [message.content, ...files.map(({ name }) => `File: ${name}`)];
  return (
    <Part name={ROLES[message.role]} text={lines.filter(Boolean).join('\n')}>
      {calls.map(({ name, args }) => (
        <Value value={{ [`Calls ${words(name)}`]: args }} />
      ))}
    </Part>
  );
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
                    <Part name={words(name)} text={description}>
                      <Value value={parameters.properties} />
                    </Part>
                  ))}
                </div>
              </details>
              {messages.map((message) => (
                <Said message={message} />
              ))}
            </>
          )}
        </Await>
      </div>
    </Dialog>
  );
}

const Part = ({ name, text, children }: { name: string; text: string; children?: ComponentChildren }) => (
  <div class="field">
    <h3>{name}</h3>
    {text && <Block text={text} />}
    {children}
  </div>
);
