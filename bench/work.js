// The work that every contender does: read pages one after another, then answer. The peer's workflow bundles this file.

const INSTRUCTIONS = 'Read the pages in order, then say how many you read.';
const TOOL = { name: 'read_page', description: 'Read one page.' };
const PARAMETERS = {
  type: 'object',
  properties: { page: { type: 'number' }, bytes: { type: 'number' } },
  required: ['page', 'bytes'],
  additionalProperties: false,
};
const MODEL = 'instant';
/** Above any scenario, so that no contender's own limit ends a run. */
const MAX_STEPS = 100_000;

const readPage = ({ page, bytes }) => `Page ${page}. `.padEnd(bytes, 'Nothing happened on this day either. ');
const taskOf = ({ id, steps, bytes, remark = '' }) => `Job ${id}: read ${steps} pages of ${bytes} bytes.${remark}`;
const answerOf = ({ steps }) => `I read ${steps} pages.`;

module.exports = { INSTRUCTIONS, TOOL, PARAMETERS, MODEL, MAX_STEPS, readPage, taskOf, answerOf };
