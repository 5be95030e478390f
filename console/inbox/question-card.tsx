import { useState } from 'preact/hooks';
import { revealed, words } from '../format';
import { link } from '../route';
import { FilePicker, uploadsOf } from '../ui/files';
import { Form, TextField, textOf } from '../ui/form';
import { usePost } from '../use-post';
import type { Report } from '../wording';
import { Card, type ItemProps, NotAllowed, Origin } from './card';

const OVER: Report = { tone: 'plain', text: 'It was answered elsewhere, or the agent has stopped waiting.' };

export function QuestionCard({ item, me, gone, onChange }: ItemProps<'question'>) {
  const poster = usePost();
  const [sent, setSent] = useState<Report>();

  async function reply(form: HTMLFormElement) {
    const text = textOf(form, 'answer');
    const body = uploadsOf(form).then((files) => ({ text, files, question: item.id }));
    if (await poster.send(['runs', item.runId, 'messages'], body)) {
      const names = (await body).files?.map(({ name }) => name).join(', ');
      setSent({ tone: 'good', text: `You answered: “${text}”${names ? `, with ${names}` : ''}` });
    }
    onChange();
  }

  return (
    <Card
      item={item}
      kind={{ tone: 'info', text: 'Question' }}
      title={`${words(item.agent)} has a question`}
      href={link('runs', item.runId)}
      until={item.question.until}
      poster={poster}
      taken={sent}
      finished={sent ?? (gone ? OVER : undefined)}
      answer={
        me.actions.includes('send') ? (
          <Form poster={poster} submit="Send answer" onSubmit={reply}>
            <TextField draft={`answer ${item.runId} ${item.id}`} name="answer" label="Your answer" required />
            <FilePicker />
          </Form>
        ) : (
          <NotAllowed />
        )
      }
    >
      <p class="preview text">{revealed(item.question.question)}</p>
      <dl class="facts origin">
        <Origin item={item} />
      </dl>
    </Card>
  );
}
