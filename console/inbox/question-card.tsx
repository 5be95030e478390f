import { useState } from 'preact/hooks';
import { revealed, words } from '../format';
import { link } from '../route';
import { Form, TextField, textOf } from '../ui/form';
import { refusalOf, usePost } from '../use-post';
import type { Report } from '../wording';
import { Card, type ItemProps, NotAllowed, Origin, queued, tooLate } from './card';

const OVER: Report = { tone: 'plain', text: 'It was answered elsewhere, or the agent has stopped waiting.' };

export function QuestionCard({ item, me, gone, onChange }: ItemProps<'question'>) {
  const poster = usePost();
  const [sent, setSent] = useState<Report>();
  const isLate = ['not_pending', 'ended'].includes(refusalOf(poster)?.code ?? '');

  async function reply(form: HTMLFormElement) {
    const text = textOf(form, 'answer');
    const answer = await poster.send<{ status: string }>(['runs', item.runId, 'messages'], { text, question: item.id });
    if (answer)
      setSent(answer.status === 'queued' ? queued('answer') : { tone: 'good', text: `You answered: “${text}”` });
    onChange();
  }

  return (
    <Card
      item={item}
      kind={{ tone: 'info', text: 'Question' }}
      title={`${words(item.agent)} has a question`}
      href={link('runs', item.runId)}
      until={item.question.until}
      finished={sent ?? (isLate ? tooLate(OVER) : gone && !poster.busy ? OVER : undefined)}
      answer={
        me.actions.includes('send') ? (
          <Form poster={poster} submit="Send answer" onSubmit={reply}>
            <TextField draft={`answer ${item.runId} ${item.id}`} name="answer" label="Your answer" required />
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
