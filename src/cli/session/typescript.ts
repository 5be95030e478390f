/**
 * Has TypeScript's own compiler read each source file by the project's tsconfig.json. jiti then links and runs the
 * JavaScript: its own reading of TypeScript knows no tsconfig.json, and takes every decorator for a legacy one.
 */
import { createRequire, SourceMap, type SourceMapPayload, type SourceMapping } from 'node:module';
import path from 'node:path';
import envPaths from 'env-paths';
import { findTsconfig, parseTsconfig, type TsConfigJson } from 'get-tsconfig';
import { createJiti } from 'jiti';
import type * as TypeScript from 'typescript';
import { hash } from '../../text';
import { explain } from '../exit';
import { say } from '../render/terminal';
import { readText } from './env';

type Jiti = ReturnType<typeof createJiti>;
type JitiOptions = Jiti['options'];
type TransformOptions = Parameters<Jiti['transform']>[0];

interface Project {
  file?: string;
  options: TsConfigJson.CompilerOptions;
  /** Why its tsconfig.json cannot be read. */
  problem?: string;
}

const load = createRequire(__filename);

const COMPILED = /\.([cm]?tsx?|jsx)$/;
const EXTENSIONS = ['.js', '.mjs', '.cjs', '.ts', '.tsx', '.mts', '.cts', '.mtsx', '.ctsx', '.jsx'];
const BEFORE_CLASS_FIELDS = /^es(3|5|6|201\d|202[01])$/i;

/** The options with which jiti reads `filename` and all that it imports. */
export function asTscReads(filename: string): JitiOptions {
  const project = projectOf(filename);
  const versions = ['../../../package.json', 'typescript/package.json'].map(
    (file) => (load(file) as { version: string }).version,
  );
  // jiti's cache goes by the source alone. Its default place is the temporary folder, where anyone could plant code.
  const cache = hash(JSON.stringify([versions, project]));
  return {
    fsCache: path.join(envPaths('holdfast', { suffix: '' }).cache, 'compiled', cache),
    extensions: EXTENSIONS,
    tsconfigPaths: project.file ?? false,
    transform: (source) => ({ code: transform(source, project) }),
  };
}

/** An image may lack the package that a tsconfig.json extends, so a broken one stops only what depends on it. */
function projectOf(filename: string): Project {
  const file = findTsconfig(path.dirname(filename));
  if (!file) return { options: {} };
  try {
    readText(file);
    return { file, options: parseTsconfig(file).compilerOptions ?? {} };
  } catch (error) {
    const problem = `Could not read ${path.relative('.', file)}: ${explain(error)}`;
    say(`${problem} TypeScript's defaults are used in its place.`, 'yellow');
    return { options: {}, problem };
  }
}

function transform(source: TransformOptions, project: Project): string {
  const linker = createJiti(__filename, { fsCache: false });
  if (!COMPILED.test(source.filename!)) return linker.transform(source);
  const { outputText, sourceMapText } = compile(source.filename!, project);
  const map = new SourceMap(JSON.parse(sourceMapText!) as SourceMapPayload);
  return linker.transform({ ...source, source: outputText, ts: false, babel: { plugins: [keepLines(map)] } });
}

function compile(fileName: string, { options, problem }: Project): TypeScript.TranspileOutput {
  // This is slow to load, and is needed only for a file that has changed.
  const ts = load('typescript') as typeof TypeScript;
  const compilerOptions = ts.convertCompilerOptionsFromJson(runnable(options), '.').options;
  const output = ts.transpileModule(readText(fileName), { fileName, compilerOptions, reportDiagnostics: true });
  for (const { file, start = 0, messageText } of output.diagnostics ?? []) {
    if (!file) continue;
    const place = `${fileName}:${file.getLineAndCharacterOfPosition(start).line + 1}`;
    throw new SyntaxError(`${ts.flattenDiagnosticMessageText(messageText, ' ')} (${place})`);
  }
  if (problem && output.outputText.includes('__esDecorate('))
    throw new Error(`${fileName} has decorators, and only tsconfig.json can say of which kind. ${problem}`);
  return output;
}

/** The project's options, except that the output is for this process and not for a bundler or an old runtime. */
const runnable = (options: TsConfigJson.CompilerOptions): TsConfigJson.CompilerOptions => ({
  ...options,
  target: 'es2022',
  useDefineForClassFields: options.useDefineForClassFields ?? !BEFORE_CLASS_FIELDS.test(options.target ?? ''),
  module: 'preserve',
  moduleResolution: 'bundler',
  jsx: ['react', 'react-jsxdev'].includes(options.jsx!) ? options.jsx : 'react-jsx',
  importHelpers: false,
  noEmitHelpers: false,
  emitDeclarationOnly: false,
  rewriteRelativeImportExtensions: false,
  removeComments: true,
  sourceMap: true,
  inlineSourceMap: false,
});

type Position = { line: number; column: number };
type BabelNode = { loc?: { start: Position; end: Position } | null };
interface Babel {
  types: { traverseFast(root: BabelNode, visit: (node: BabelNode) => void): void };
}

/** A Babel plugin that moves each piece of code back to its line in the source, so that stack traces are right. */
const keepLines =
  (map: SourceMap) =>
  ({ types }: Babel) => ({
    pre: ({ ast }: { ast: BabelNode }) =>
      types.traverseFast(ast, (node) => {
        if (!node.loc) return;
        const { line, column } = node.loc.start;
        const { generatedLine, originalLine = 0 } = map.findEntry(line - 1, column) as Partial<SourceMapping>;
        const position = { line: originalLine + 1, column };
        node.loc = generatedLine === line - 1 ? { start: position, end: position } : null;
      }),
  });
