/** Reads a shell command, to tell whether its first words say all that it runs. */
import path from 'node:path';
import type { Word, WordPart } from 'unbash' with { 'resolution-mode': 'import' };

/** Each runs or evaluates its arguments, so a compound command could hide in them. */
const LAUNCHERS = new Set(
  (
    'sh bash dash zsh ksh fish busybox eval exec source . command builtin trap let declare typeset ' +
    'env sudo doas su ssh xargs parallel timeout time nice nohup setsid stdbuf flock watch'
  ).split(' '),
);

const isLiteral = (part: WordPart): boolean =>
  part.type === 'Literal' ||
  part.type === 'SingleQuoted' ||
  (part.type === 'DoubleQuoted' && part.parts.every(isLiteral)) ||
  (part.type === 'Glob' && (part.parts ?? []).every(isLiteral));

/**
 * The words of one program with plain arguments, as they are written. Undefined for anything more: a list, a pipe, a
 * redirection, an assignment, an expansion, a background job or a launcher.
 */
export async function plainWords(script: string): Promise<string[] | undefined> {
  const { parse } = await import('unbash');
  const { commands, errors = [] } = parse(script);
  const [statement, ...more] = commands;
  if (!statement || statement.background || more.length > 0 || errors.length > 0) return undefined;
  const { command } = statement;
  if (command.type !== 'Command' || !command.name || command.prefix.length > 0) return undefined;
  if (LAUNCHERS.has(path.basename(command.name.value))) return undefined;

  const nodes = [command.name, ...command.suffix];
  // The shell joins a word that is split over two lines before it reads it, and may then find an expansion there.
  const isPlain = (node: (typeof nodes)[number]): node is Word =>
    node.type === 'Word' && !node.text.includes('\\\n') && (node.parts ?? []).every(isLiteral);
  if (!nodes.every(isPlain)) return undefined;
  // The parser is tolerant. Whatever it has passed over, even a comment, is left to a person.
  const gaps = nodes.map(({ pos }, index) => script.slice(nodes[index - 1]?.end ?? 0, pos));
  const isAllRead = /^([ \t]|\\\n)*\n*$/.test(gaps.join('') + script.slice(nodes.at(-1)!.end));
  return isAllRead ? nodes.map(({ text }) => text) : undefined;
}

export const startsWith = (words: string[], prefix: string[]): boolean =>
  prefix.every((word, index) => words[index] === word);
