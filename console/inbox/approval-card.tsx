import { useMemo, useState } from 'preact/hooks';
import type { Approval, Decision } from '../../src/client';
import type { ApprovalDetails, Closing } from '../../src/http/types';
import { queuedBehindNotice } from '../../src/protocol/approvals';
import { personOf } from '../../src/protocol/decisions';
import { type DoubtedTarget, doubtedTargets } from '../../src/protocol/doubted-targets';
import { get } from '../api';
import { EditForm } from '../edit/edit-form';
import { revealed, words } from '../format';
import { link } from '../route';
import { Arguments } from '../ui/arguments';
import { Form, TextField, textOf } from '../ui/form';
import { Await, ErrorNotice, Notice } from '../ui/states';
import { SteadyButton } from '../ui/steady-button';
import { Fact, Preview } from '../ui/values';
import { useData } from '../use-data';
import { refusalOf, usePost } from '../use-post';
import { decisionReport, type Report } from '../wording';
import { Card, GONE, type ItemProps, NotAllowed, Origin } from './card';
import { FindingForm, FoundResult } from './finding-form';

const BUTTONS: Record<Decision['type'], string> = {
  approve: 'Approve',
  edit: 'Edit',
  reject: 'Reject',
  happened: 'The earlier one happened',
  not_happened: 'It did not happen',
};

const KINDS: Partial<Record<Approval['why'], string>> = { repeat: 'Possible repeat', untrusted: 'Outside text' };

const CONSEQUENCES = {
  happened: 'You confirm that the earlier attempt went through. This one will not run.',
  not_happened: 'You confirm that the earlier attempt did not go through, and no longer can. This one can then run.',
};

const APPROVED_IN_PART: Report = { tone: 'good', text: 'You have approved. It still needs someone else.' };

export function ApprovalCard({ item, me, gone, onChange }: ItemProps<'approval'>) {
  const path = ['runs', item.runId, 'approvals', item.id];
  const poster = usePost();
  const [form, setForm] = useState<Exclude<Decision['type'], 'approve'>>();
  const [applied, setApplied] = useState<Decision>();
  const refusal = refusalOf(poster);

  // A listing cuts large arguments, and has neither the tool's schema nor what closed an approval.
  const mayBeClosed = gone || refusal?.code === 'not_pending';
  const needsDetails = item.approval.truncated || form === 'edit' || mayBeClosed;
  const details = useData(needsDetails && String(mayBeClosed), () => get<ApprovalDetails>(path));
  const { args, preview, truncated } = details.data?.approval ?? item.approval;
  const {
    agent,
    tool,
    said,
    from,
    why,
    explanation,
    approvers,
    approvedBy = [],
    queuedBehind,
    expiresAt,
  } = item.approval;

  const others = approvedBy.filter((name) => personOf(name) !== personOf(me.id));
  const hasApproved = applied?.type === 'approve' || others.length < approvedBy.length;
  // As of this user's approval. A later edit replaces the approvers, which must not make it look like the last one.
  const needsMore = useMemo(() => applied?.type === 'approve' && others.length + 1 < (approvers ?? 1), [applied]);
  const closed = details.data?.closed ?? refusal?.closed ?? (needsMore ? undefined : applied);
  // Until the server has said who approved a closed call, only the person who closed it is certain to have seen it.
  const finalApprovers = details.data?.closed && details.data.approval.approvedBy;
  const tally = closed ? finalApprovers : approvedBy;
  const ending = closed ? closingReport(closed, item.approval, finalApprovers) : gone ? GONE : undefined;

  async function decide(decision: Decision) {
    const answer = await poster.send(path, decision);
    onChange();
    if (!answer) return;
    setApplied({ ...decision, by: me.id });
    setForm(undefined);
  }
  function open(next: typeof form) {
    poster.forgetError();
    setForm(next);
  }

  function answer() {
    const common = { poster, onClose: () => open(undefined) };
    if (!me.actions.includes('decide')) return <NotAllowed />;
    switch (form) {
      case 'edit':
        return (
          <Await loaded={details}>
            {({ tool }) => (
              <EditForm
                {...common}
                path={path}
                args={args}
                schema={tool?.schema}
                onSubmit={(args) => decide({ type: 'edit', args })}
              />
            )}
          </Await>
        );
      case 'reject':
        return (
          <Form
            {...common}
            submit="Reject"
            danger
            onSubmit={(form) => decide({ type: 'reject', reason: textOf(form, 'reason') })}
          >
            <TextField
              name="reason"
              draft={`reason ${item.runId} ${item.id}`}
              label="Why do you reject it?"
              hint="The agent is told this, and may pass it on."
              required
              maxLength={2_000}
            />
          </Form>
        );
      case 'happened':
      case 'not_happened':
        return (
          <FindingForm
            draft={`${item.runId} ${item.id}`}
            {...common}
            type={form}
            consequence={CONSEQUENCES[form]}
            onSubmit={decide}
          />
        );
      case undefined:
        return (
          <>
            <ErrorNotice error={poster.error} />
            <div class="buttons actions">{item.approval.decisions.filter(isAllowed).map(button)}</div>
          </>
        );
    }
  }

  function isAllowed(type: Decision['type']) {
    return !(type in CONSEQUENCES) || me.actions.includes('settle');
  }

  function button(type: Decision['type']) {
    if (type !== 'approve') return <button onClick={() => open(type)}>{BUTTONS[type]}</button>;
    const mayRepeat = why === 'unknown_outcome' || why === 'reset' || why === 'repeat';
    // Nobody approves arguments that they have not seen.
    return (
      <SteadyButton
        class={mayRepeat || item.approval.untrusted ? undefined : 'primary'}
        disabled={truncated || hasApproved}
        busy={poster.busy}
        onClick={() => void decide({ type })}
      >
        {mayRepeat ? 'Run it anyway' : BUTTONS.approve}
      </SteadyButton>
    );
  }

  return (
    <Card
      item={item}
      kind={{ tone: 'info', text: from ? 'For the user' : (KINDS[why] ?? 'Approval') }}
      title={`${words(agent)} wants to run “${words(tool)}”`}
      href={link('approvals', item.runId, item.id)}
      until={expiresAt}
      poster={poster}
      taken={applied}
      finished={ending}
      progress={hasApproved ? APPROVED_IN_PART : undefined}
      answer={answer()}
    >
      {(why !== 'policy' || from) && <Notice tone="warn">{revealed(explanation)}</Notice>}
      {closed?.type !== 'edit' && doubtedTargets(item.approval).map((target) => <Doubted {...target} />)}
      {queuedBehind && !ending && <Notice tone="warn">{queuedBehindNotice(queuedBehind)}</Notice>}
      {preview && closed?.type !== 'edit' && <Preview text={preview} />}
      {truncated ? (
        <Await loaded={details}>{() => null}</Await>
      ) : (
        <Arguments call={item.approval} args={closed?.type === 'edit' ? closed.args : args} />
      )}
      <dl class="facts origin">
        <Origin item={item} />
        {said && <Fact name="Its reason">“{revealed(said)}”</Fact>}
        <FoundResult of={closed} />
        {approvers && tally && (
          <Fact name="Approved by">
            {tally.join(', ') || (closed ? 'Nobody' : 'Nobody yet')}{' '}
            <span class="muted">
              ({tally.length} of {approvers} people)
            </span>
          </Fact>
        )}
      </dl>
    </Card>
  );
}

const Doubted = ({ value, notes }: DoubtedTarget) => (
  <div class="text">
    <strong>No trusted origin:</strong> <code>{value}</code>
    {notes.map((note) => (
      <p>{note}</p>
    ))}
  </div>
);

function closingReport(closed: Closing, { approvers }: Approval, approvedBy?: string[]): Report {
  const isOfSeveral = closed.type === 'approve' && approvedBy;
  const report = decisionReport(isOfSeveral ? { ...closed, by: new Intl.ListFormat('en').format(approvedBy) } : closed);
  const isAskedAgain = closed.type === 'edit' && approvers;
  return isAskedAgain ? { ...report, text: `${report.text} The others are asked again, on a new card.` } : report;
}
