import fs from 'node:fs';
import path from 'node:path';
import { useCli } from '../support/cli';

const folder = useCli();
const CACHE = JSON.stringify(path.join(__dirname, '../../dist/cli/code-cache.js'));

test('cached code never outlives its source, and a damaged cache or an import() does no harm', async () => {
  const home = folder(
    {
      'main.cjs': `require(${CACHE}).cacheCompiledCode(); require('rxjs/later').then(() => console.log(require('rxjs')));`,
      'node_modules/rxjs/index.js': "module.exports = 'old';",
      'node_modules/rxjs/later.js': "module.exports = import('node:os');",
    },
    { XDG_CACHE_HOME: 'cache' },
  );
  const output = async () => (await home.startWith('main.cjs').ended).stdout;
  expect([await output(), await output()]).toEqual(['old\n', 'old\n']);

  fs.writeFileSync(path.join(home.dir, 'node_modules/rxjs/index.js'), "module.exports = 'new';");
  expect(await output()).toBe('new\n');

  const stored = fs.readdirSync(path.join(home.dir, 'cache'), { recursive: true, withFileTypes: true });
  const files = stored.filter((each) => each.isFile()).map(({ parentPath, name }) => path.join(parentPath, name));
  expect(files).not.toEqual([]);
  for (const file of files) fs.writeFileSync(file, fs.readFileSync(file).fill(0xff, 100));
  expect(await output()).toBe('new\n');
});
