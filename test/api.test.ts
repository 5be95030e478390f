// After a deliberate change: npm run build && npm run jest -- test/api.test.ts --updateSnapshot
import { join } from 'node:path';
import ts from 'typescript';
import { exports as exported } from '../package.json';
import { compile, errorsIn } from './support/declarations';

const root = join(__dirname, '..');
const dist = join(root, 'dist');
const entries = Object.entries(exported)
  .filter(([, target]) => target.types)
  .map(([path, { types }]) => [join('holdfast', path), join(root, types)]);

const program = compile(entries.map(([, file]) => file));
const checker = program.getTypeChecker();

const original = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
const isTopLevel = (node) => ts.isVariableDeclaration(node) || (node.parent && ts.isSourceFile(node.parent));
const declarationsOf = (symbol) =>
  (symbol.declarations ?? []).filter((node) => node.getSourceFile().fileName.startsWith(dist) && isTopLevel(node));

function nodesIn(node) {
  const nodes = [node];
  for (const each of nodes) each.forEachChild((child) => void nodes.push(child));
  return nodes;
}

const exportsOf = (file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
const named = new Set(entries.flatMap(([, file]) => exportsOf(file).map(original)));

// A type that no entry point exports is public all the same when an exported one is made of it.
const reached = new Set(named);
for (const symbol of reached) {
  for (const node of declarationsOf(symbol).flatMap(nodesIn).filter(ts.isIdentifier)) {
    const used = checker.getSymbolAtLocation(node);
    if (used && declarationsOf(original(used)).length) reached.add(original(used));
  }
}

const printer = ts.createPrinter({ removeComments: true });
const print = (symbol) =>
  declarationsOf(symbol)
    .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
    .map((node) => printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()))
    .join('\n')
    .replace(/^(export )?(declare )?/gm, '')
    .replace(/^ +private .*\n/gm, '')
    .replace(/import\("\.[^"]*"\)\./g, '');
const byName = (symbols) => [...symbols].sort((a, b) => a.name.localeCompare(b.name, 'en'));

test('the public API is as it was reviewed', () => {
  const lists = entries.map(([name, file]) => {
    const names = byName(exportsOf(file)).map(({ name }) => `  ${name}`);
    return [`// ${name} exports`, ...names].join('\n');
  });
  const unnamed = [...reached].filter((symbol) => !named.has(symbol));
  const parts = [
    ...lists,
    '// Their declarations',
    ...byName(named).map(print),
    '// Not exported, but part of the above',
    ...byName(unnamed).map(print),
  ];
  expect(parts.join('\n\n')).toMatchSnapshot();
});

test('nothing in the public API is `any`, whether written so or left unresolved', () => {
  const isAny = (node) => node.kind === ts.SyntaxKind.AnyKeyword;
  const loose = [...reached].filter((symbol) => declarationsOf(symbol).flatMap(nodesIn).some(isAny));
  expect(loose.map(({ name }) => name)).toEqual([]);
  expect(errorsIn(program, dist)).toEqual([]);
});
