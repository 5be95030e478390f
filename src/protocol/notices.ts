/**
 * How the model tells Holdfast's own words from those of a user, a file or a tool. A transcript says in a field which
 * words are Holdfast's. A request puts a mark before those, and takes the mark out of all other text.
 */
import type { Message } from './messages';

export const NOTICE_MARK = '⟦Holdfast⟧';

const IN_BRACKETS = /[⟦〚]([^⟦〚⟧〛]*)[⟧〛]/g;
const UNSEEN = /[\p{Default_Ignorable_Code_Point}\p{C}\p{M}\p{P}\s]/gu;
/** A letter of another script may look like any of these. */
const LOOKS_LIKE_NAME = new RegExp(`^${[...'holdfast'].map((letter) => `[${letter}\\P{ASCII}]`).join('')}$`, 'u');

/** Also takes out what only looks like the mark. Other text in the same brackets, as in mathematics, stays. */
export const withoutMark = (text: string): string =>
  text.replace(IN_BRACKETS, (whole, inside: string) =>
    LOOKS_LIKE_NAME.test(inside.normalize('NFKD').replace(UNSEEN, '').toLowerCase()) ? '(forged mark)' : whole,
  );

/** A notice may quote others, so it is cleared of the mark too. */
export const marked = (notice: string): string => `${NOTICE_MARK} ${withoutMark(notice)}`;

/** Whether the whole message is Holdfast's. One with an `error` that is no call's result is about an unusable reply. */
export const isNotice = (message: Message): boolean =>
  message.role === 'user' && (message.notice === true || message.error !== undefined);

/** Runs of releases 0.1.0 and 0.2.0 store their notices without the field, since its size would move compaction. */
export const noticeField = ({ marksNotices }: { marksNotices?: boolean }): { notice?: true } =>
  marksNotices ? { notice: true } : {};
