/** Words for a person who edits arguments, in place of zod's. A message that the schema gives itself comes first. */
import type { z } from 'zod';
import { validatorsWording } from '../../agent/schema/mistakes';

const FORMATS: Partial<Record<string, string>> = {
  email: 'an email address',
  url: 'a web address, with https:// in front',
  date: 'a date, such as 2030-12-31',
  time: 'a time, such as 14:30',
  datetime: 'a date and time, such as 2030-12-31T14:30:00Z',
};
const UNITS: Partial<Record<string, string>> = { string: 'character', array: 'row' };

function mustBe(relation: string, bound: number | bigint, origin: string): string {
  const unit = UNITS[origin];
  return unit
    ? `This must have ${relation} ${bound} ${unit}${bound === 1 ? '' : 's'}.`
    : `This must be ${relation} ${bound}.`;
}

export const plainIssue: z.core.$ZodErrorMap = (issue) => {
  if (issue.input == null || issue.input === '') return 'Fill this in.';
  switch (issue.code) {
    case 'too_small':
      return mustBe(issue.inclusive === false ? 'more than' : 'at least', issue.minimum, issue.origin);
    case 'too_big':
      return mustBe(issue.inclusive === false ? 'less than' : 'at most', issue.maximum, issue.origin);
    case 'not_multiple_of':
      return `This must be a multiple of ${issue.divisor}.`;
    case 'invalid_format':
      if (typeof issue.prefix === 'string') return `This must begin with “${issue.prefix}”.`;
      if (typeof issue.suffix === 'string') return `This must end with “${issue.suffix}”.`;
      return `This must be ${FORMATS[issue.format] ?? 'written in the form that the tool asks for'}.`;
    case 'custom':
      return validatorsWording(issue) ?? 'The tool does not accept this.';
    default:
      return 'The tool does not accept this.';
  }
};
