/** Tells a person's approval from one that a flag or a rule gave in their name, with nobody reading the call. */
import type { ToolContext } from '../../agent/tool';

/** It is part of `by`, which is all of a decision that reaches the tool, on whichever worker that runs. */
const UNREAD = ' (unread)';

export const unreadBy = (user = ''): string => user + UNREAD;

export const personApproved = ({ approvedBy }: Pick<ToolContext, 'approvedBy'>): boolean =>
  approvedBy !== undefined && !approvedBy.some((by) => by.endsWith(UNREAD.trim()));
