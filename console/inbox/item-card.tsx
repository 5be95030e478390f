import type { Approval, Labels } from '../../src/client';
import type { InboxItem } from '../../src/http/types';
import { ApprovalCard } from './approval-card';
import type { ItemProps } from './card';
import { OutcomeCard } from './outcome-card';
import { QuestionCard } from './question-card';
import { useKept } from './use-kept';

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

/** A run's conversation says how each card ended, so a closed card stays only if it holds an answer that did not count. */
export function RunCards({ items, ...rest }: { items: InboxItem[] } & Pick<ItemProps, 'me' | 'onChange'>) {
  return (
    <div class="run-cards">
      {useKept(items).shown.map(({ key, item, gone }) => (
        <div key={key} class={gone ? 'gone' : undefined}>
          <ItemCard item={item} gone={gone} {...rest} />
        </div>
      ))}
    </div>
  );
}

export function itemOfApproval(approval: Approval, labels?: Labels): InboxItem {
  const { id, runId, agent, task, requestedAt } = approval;
  return { type: 'approval', id, runId, agent, task, labels, since: requestedAt, approval };
}
