/** Which commands a chat offers to allow for good, and by which prefix. A wrong "no" only means one more question. */
import path from 'node:path';

const setOf = (words: string) => new Set(words.split(' '));

/** Programs, subcommands and options that delete, overwrite or end something. */
const DESTRUCTIVE = setOf(
  'rm rmdir rmi rimraf unlink shred dd truncate mv rsync mkfs wipefs chmod chown chgrp kill pkill killall shutdown ' +
    'reboot dropdb delete destroy drop prune purge remove uninstall unpublish -delete --delete --force --hard',
);
const DESTRUCTIVE_IN_GIT = setOf('clean reset restore checkout push rebase clear expire filter-branch -D -d -f');

/** It looks at every word, so it also finds `sudo rm`, `xargs rm` and `make && rm`. */
export function isDestructive(script: string): boolean {
  const words = script
    .replace(/['"\\]/g, '')
    .split(/[\s;&|()`{}=]+/)
    .map((word) => path.basename(word).replace(/^mkfs\..*/, 'mkfs'));
  return words.some((word) => DESTRUCTIVE.has(word) || (words.includes('git') && DESTRUCTIVE_IN_GIT.has(word)));
}

/** Any other program may have subcommands, and options with values before them. */
const WITHOUT_SUBCOMMANDS = setOf('ls pwd cat head tail wc grep rg diff tree pytest jest vitest tsc eslint mypy');
/** The word after one of these says what is done. */
const LEADS_ON = /^(run|run-script|exec|dlx|x|compose|container|image|volume|pip|node|python[\d.]*|(ba|z)?sh)$/;
/** Their first word names a service, and the second what is done to it. */
const WITH_SERVICES = setOf('aws az gcloud gh glab');

/** The program with its subcommands, as in `npm run build` or `python -m pytest`. Undefined if they are not plain to see. */
export function suggestedPrefix(words: string[]): string[] | undefined {
  const program = path.basename(words[0]!);
  if (WITHOUT_SUBCOMMANDS.has(program)) {
    const operand = words.findIndex((word, index) => index > 0 && !word.startsWith('-'));
    return operand < 0 ? words : words.slice(0, operand + 1);
  }
  const first = /^python[\d.]*$/.test(program) && words[1] === '-m' ? 2 : 1;
  // In `git -C src status`, nothing tells the option's value from the subcommand.
  if (!/^[\w./]/.test(words[first] ?? '') || words[first]!.includes('=')) return undefined;
  const end = words.findIndex((word, index) => index > first && !/^[a-z][\w:-]*$/.test(word));
  const prefix = end < 0 ? words : words.slice(0, end);
  return LEADS_ON.test(prefix.at(-1)!) || (WITH_SERVICES.has(program) && prefix.length < 3) ? undefined : prefix;
}
