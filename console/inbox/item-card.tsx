import type { Approval, Labels } from '../../src/client';
import type { InboxItem } from '../../src/http/types';
import { ApprovalCard } from './approval-card';
import type { ItemProps } from './card';
import { OutcomeCard } from './outcome-card';
import { QuestionCard } from './question-card';

export function ItemCard({ item, ...rest }: ItemProps) {
  switch (item.type) {
    case 'approval':
      return <ApprovalCard item={item} {...rest} />;
    case 'question':
      return <QuestionCard item={item} {...rest} />;
    case 'outcome':
      return <OutcomeCard item={item} {...rest} />;
  }
}

export function itemOfApproval(approval: Approval, labels?: Labels): InboxItem {
  const { id, runId, agent, task, requestedAt } = approval;
  return { type: 'approval', id, runId, agent, task, labels, since: requestedAt, approval };
}
