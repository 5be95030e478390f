import fs from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { compile, errorsIn } from './support/declarations';

const root = join(__dirname, '..');
const under = (folder, pattern, recursive = true) =>
  fs
    .readdirSync(join(root, folder), { recursive })
    .filter((name) => pattern.test(name))
    .map((name) => join(root, folder, name));

const pages = [...under('.', /\.md$/, false), ...under('docs', /\.md$/), ...under('examples', /\.md$/)];
const read = (file) => fs.readFileSync(file, 'utf8');

const FENCE = /^ *(`{3,})(\w*).*\n([^]*?)^ *\1$/gm;
const prose = (page) => read(page).replace(FENCE, '');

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

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...prose(page).matchAll(/(`[^`\n]*`)|(?:\]\(|^\[[^\]]+\]: |\b(?:src|href)=")([^\s)"]+)/gm)]
    .map(([, , link]) => link)
    .filter((link) => link && !/^[a-z]+:/.test(link));

test('every TypeScript block in the docs, and every example, compiles against the built package', () => {
  const texts = new Map(pages.flatMap(blocksOf));
  const examples = under('examples', /\.ts$/);
  expect(Math.min(texts.size, examples.length)).toBeGreaterThan(0);
  expect(errorsIn(compile(examples, { texts }), join(root, 'dist'))).toEqual([]);
});

test('every relative link leads to a file, and to a heading if it names one', () => {
  const links = pages.flatMap((page) => linksOf(page).map((link) => ({ page, link })));
  const broken = links.filter(({ page, link }) => {
    const [path, anchor] = decodeURI(link).split('#');
    const target = path ? resolve(dirname(page), path) : page;
    return !fs.existsSync(target) || (anchor && target.endsWith('.md') && !anchorsOf(target).includes(anchor));
  });
  expect(links).not.toEqual([]);
  expect(broken.map(({ page, link }) => `${relative(root, page)}: ${link}`)).toEqual([]);
});

test("the manual's index lists every page", () => {
  const index = join(root, 'docs/README.md');
  const listed = [index, ...linksOf(index).map((link) => resolve(root, 'docs', link))];
  expect(under('docs', /\.md$/).filter((page) => !listed.includes(page))).toEqual([]);
});
