import type { Me } from '../../src/http/types';
import { words } from '../format';
import { link } from '../route';
import { Dialog } from '../ui/dialog';
import { FilePicker, uploadsOf } from '../ui/files';
import { Form, TextField, textOf } from '../ui/form';
import { usePost } from '../use-post';

export function NewRun({ me, onClose }: { me: Me; onClose: () => void }) {
  const poster = usePost();
  async function start(form: HTMLFormElement) {
    const body = uploadsOf(form).then((files) => ({
      agent: textOf(form, 'agent'),
      input: textOf(form, 'input'),
      files,
    }));
    const run = await poster.send<{ id: string }>(['runs'], body);
    if (!run) return;
    form.reset();
    location.assign(link('runs', run.id));
  }
  return (
    <Dialog title="New run" onClose={onClose}>
      <Form poster={poster} submit="Start" onSubmit={start} onClose={onClose}>
        <AgentField agents={me.agents} required />
        <TextField draft="new run" name="input" label="What should it do?" required />
        <FilePicker />
      </Form>
    </Dialog>
  );
}

/** A choice where the handler names its agents, and free text where it does not. */
export function AgentField({ agents, required }: { agents: string[]; required?: boolean }) {
  return (
    <label class="field">
      <span>Agent</span>
      {agents.length > 0 ? (
        <select name="agent" required={required}>
          {!required && <option value="">Any</option>}
          {agents.map((agent) => (
            <option value={agent}>{words(agent)}</option>
          ))}
        </select>
      ) : (
        <input name="agent" placeholder={required ? undefined : 'Any'} autocapitalize="off" required={required} />
      )}
    </label>
  );
}
