/** What a person can do to a run. */
import { useState } from 'preact/hooks';
import type { RunDetails } from '../../src/http/types';
import { queued } from '../inbox/card';
import { Dialog } from '../ui/dialog';
import { FilePicker, uploadsOf } from '../ui/files';
import { Form, TextField, textOf } from '../ui/form';
import { Notice } from '../ui/states';
import { usePost } from '../use-post';

interface ActionProps {
  run: RunDetails;
  onChange: () => void;
}

export function RunButtons({ run, onChange }: ActionProps) {
  const [asked, setAsked] = useState<'cancel' | 'retry'>();
  const [isCancelling, setCancelling] = useState(false);
  const poster = usePost();
  const close = () => {
    poster.forgetError();
    setAsked(undefined);
  };
  async function send(body: object) {
    if (await poster.send(['runs', run.id, asked!], body)) {
      setCancelling(asked === 'cancel');
      close();
    }
    onChange();
  }
  const undoIn = (form: HTMLFormElement) => ({ undo: new FormData(form).has('undo') });
  return (
    <>
      {!run.endedAt && run.actions.includes('cancel') && (
        <button onClick={() => setAsked('cancel')}>{isCancelling ? 'Cancelling…' : 'Cancel run'}</button>
      )}
      {run.endedAt && run.state !== 'completed' && run.actions.includes('retry') && (
        <button class="primary" onClick={() => setAsked('retry')}>
          Retry
        </button>
      )}
      {asked === 'cancel' && (
        <Dialog title="Cancel this run?" onClose={close}>
          <Form poster={poster} submit="Cancel the run" danger onSubmit={(form) => send(undoIn(form))} onClose={close}>
            <p>An action that has begun finishes first. You can retry the run later.</p>
            <label class="check">
              <input type="checkbox" name="undo" /> Also undo what it has done, where a tool can
            </label>
          </Form>
        </Dialog>
      )}
      {asked === 'retry' && (
        <Dialog title="Retry this run?" onClose={close}>
          <Form poster={poster} submit="Retry the run" onSubmit={() => send({})} onClose={close}>
            <p>It goes on from its last step, with the same limits. What it has done and not undone is kept.</p>
          </Form>
        </Dialog>
      )}
    </>
  );
}

export function Composer({ run, onChange }: ActionProps) {
  const poster = usePost();
  const [status, setStatus] = useState<string>();
  async function send(form: HTMLFormElement) {
    const body = uploadsOf(form).then((files) => ({ text: textOf(form, 'text'), files }));
    const answer = await poster.send<{ status: string }>(['runs', run.id, 'messages'], body);
    setStatus(answer?.status);
    if (answer) form.reset();
    onChange();
  }
  const hint =
    run.approvals.length > 0
      ? 'The agent reads it first. What waits for approval is withdrawn unless the agent asks for it again.'
      : 'The agent reads it before its next step.';
  return (
    <div class="card">
      <Form poster={poster} submit="Send" onSubmit={send}>
        <TextField draft={`message ${run.id}`} name="text" label="Send a message" hint={hint} required />
        <FilePicker />
        {status === 'queued' && <Notice tone="warn">{queued('message').text}</Notice>}
      </Form>
    </div>
  );
}
