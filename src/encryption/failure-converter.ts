/** Moves a failure's message and stack trace into a payload, where a codec reaches them. It runs in the sandbox too. */
import { DefaultFailureConverter } from '@temporalio/common';

export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
