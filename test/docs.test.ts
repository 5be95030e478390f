import fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { compile, errorsIn } from './support/declarations';
import { brokenLinks, FENCE, linksOf } from './support/markdown';

const root = join(__dirname, '..');
const under = (folder, pattern, recursive = true) =>
  fs
    .readdirSync(join(root, folder), { recursive })
    .filter((name) => pattern.test(name))
    .map((name) => join(root, folder, name));

const pages = [...under('.', /\.md$/, false), ...under('docs', /\.md$/), ...under('examples', /\.md$/)];
const read = (file) => fs.readFileSync(file, 'utf8');

/**
 * Each block is a file of its own, padded so that an error has the line number of the page. The tutorial's blocks
 * import each other by the names in their first lines.
 */
const blocksOf = (page) =>
  [...read(page).matchAll(FENCE)]
    .filter(([, , language]) => ['ts', 'typescript'].includes(language))
    .map((match, index) => {
      const padding = '\n'.repeat(match.input.slice(0, match.index).split('\n').length);
      const name = page.endsWith('tutorial.md') ? join(dirname(page), match[3].match(/\S+\.ts/)[0]) : undefined;
      return [name ?? `${page}.${index + 1}.ts`, padding + match[3]];
    });

test('every TypeScript block in the docs, and every example, compiles against the built package', () => {
  const texts = new Map(pages.flatMap(blocksOf));
  const examples = under('examples', /\.ts$/);
  expect(Math.min(texts.size, examples.length)).toBeGreaterThan(0);
  expect(errorsIn(compile(examples, { texts }), join(root, 'dist'))).toEqual([]);
});

test('every relative link leads to a file, and to a heading if it names one', () => {
  expect(pages.flatMap(linksOf)).not.toEqual([]);
  expect(brokenLinks(pages, root)).toEqual([]);
});

test("the manual's index lists every page", () => {
  const index = join(root, 'docs/README.md');
  // The contributors' page is not in the package, so the index names it without a link.
  const listed = [
    index,
    join(root, 'docs/architecture.md'),
    ...linksOf(index).map((link) => resolve(root, 'docs', link)),
  ];
  expect(under('docs', /\.md$/).filter((page) => !listed.includes(page))).toEqual([]);
});
