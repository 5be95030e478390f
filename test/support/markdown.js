const fs = require('node:fs');
const { dirname, relative, resolve } = require('node:path');

/** A block of code. Its groups are the fence, the language and the code. */
const FENCE = /^ *(`{3,})(\w*).*\n([^]*?)^ *\1$/gm;

const prose = (page) => fs.readFileSync(page, 'utf8').replace(FENCE, '');

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

/** The relative links of a page. */
const linksOf = (page) =>
  [...prose(page).matchAll(/(`[^`\n]*`)|(?:\]\(|^\[[^\]]+\]: |\b(?:src|href)=")([^\s)"]+)/gm)]
    .map(([, , link]) => link)
    .filter((link) => link && !/^[a-z]+:/.test(link));

/** Each relative link that leads to no file under `root`, or to no heading of that file, as "PAGE: LINK". */
function brokenLinks(pages, root) {
  const resolves = (page, link) => {
    const [path, anchor] = decodeURI(link).split('#');
    const target = path ? resolve(dirname(page), path) : page;
    if (relative(root, target).startsWith('..') || !fs.existsSync(target)) return false;
    return !anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor);
  };
  return pages.flatMap((page) =>
    linksOf(page)
      .filter((link) => !resolves(page, link))
      .map((link) => `${relative(root, page)}: ${link}`),
  );
}

module.exports = { FENCE, linksOf, brokenLinks };
